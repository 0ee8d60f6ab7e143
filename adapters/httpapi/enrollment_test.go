package httpapi_test

import (
	"testing"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

func expectClaim(t *testing.T, device *relaytest.Device, invitation membership.Invitation, want ports.OfferState) {
	t.Helper()
	if status, err := device.Claim(t.Context(), invitation); err != nil || status.State != want {
		t.Fatalf("got %+v, %v; want %s", status, err, want)
	}
}

func expectClaims(t *testing.T, sponsor *relaytest.Device, want int) []ports.PendingClaim {
	t.Helper()
	claims, err := sponsor.Claims(t.Context())
	if err != nil || len(claims) != want {
		t.Fatalf("got %d claims, %v; want %d", len(claims), err, want)
	}
	return claims
}

func TestAnInvitationLetsOneDeviceIn(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		coOwner := s.owner.Enroll(t, ports.Owner)
		invitation, joiner, second := s.owner.Invite(t), s.owner.Stranger(), s.owner.Stranger()
		expect(t, errorOf(coOwner.Claim(t.Context(), invitation)), wire.ErrAlreadyMember)
		expectClaim(t, joiner, invitation, ports.OfferClaimed)
		expectClaim(t, joiner, invitation, ports.OfferClaimed)
		expect(t, errorOf(second.Claim(t.Context(), invitation)), wire.ErrInvitationUsed)
		expect(t, errorOf(joiner.PullAll(t.Context())), wire.ErrNotMember)

		expectClaims(t, coOwner, 0)
		newcomer, err := invitation.Offer().Open(expectClaims(t, s.owner, 1)[0].Claim)
		expect(t, err, nil)
		s.owner.Change(t, membership.Change{Action: membership.Add, Subject: newcomer, Role: ports.Reader, Offer: invitation.Offer().Locator})
		expectClaims(t, s.owner, 0)

		s.Clock.Advance(wire.OfferLifetime)
		expectClaim(t, joiner, invitation, ports.OfferAccepted)
		expect(t, errorOf(second.Claim(t.Context(), invitation)), wire.ErrInvitationUsed)
		expectLog(t, joiner)
	})
}

func TestOneOfRivalClaimsIsTaken(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		invitation, results := s.owner.Invite(t), make(chan error)
		const rivals = 8
		for range rivals {
			go func() { results <- errorOf(s.owner.Stranger().Claim(t.Context(), invitation)) }()
		}
		taken := 0
		for range rivals {
			if err := <-results; err == nil {
				taken++
			} else {
				expect(t, err, wire.ErrInvitationUsed)
			}
		}
		if taken != 1 {
			t.Errorf("%d claims were taken", taken)
		}
	})
}

func TestAWrongInvitationWritesNothing(t *testing.T) {
	s := onSQLite(t)
	invitation, joiner := s.owner.Invite(t), s.owner.Stranger()
	nonces, guessed := s.count("nonces"), membership.NewInvitation(s.URL, s.owner.Pool)
	expect(t, errorOf(joiner.Claim(t.Context(), guessed)), wire.ErrInvitationUnknown)
	expect(t, errorOf(joiner.Claim(t.Context(), membership.NewInvitation(s.URL, ports.PoolID{1}))), wire.ErrInvitationUnknown)

	target := wire.ClaimTarget(s.owner.Pool, invitation.Offer().Locator)
	withoutSecret, err := guessed.Claim(joiner.Newcomer())
	expect(t, err, nil)
	expect(t, send(t, joiner.Sign(target, withoutSecret)), wire.ErrInvitationUnknown)
	forAnother, err := invitation.Claim(joiner.Stranger().Newcomer())
	expect(t, err, nil)
	expect(t, send(t, joiner.Sign(target, forAnother)), wire.ErrNotAuthor)

	if s.count("nonces") != nonces {
		t.Error("a stranger's nonce was stored")
	}
	expectClaim(t, joiner, invitation, ports.OfferClaimed)
}

func TestAnInvitationExpires(t *testing.T) {
	s := onSQLite(t)
	open, claimed, joiner := s.owner.Invite(t), s.owner.Invite(t), s.owner.Stranger()
	expectClaim(t, joiner, claimed, ports.OfferClaimed)
	s.Clock.Advance(wire.OfferLifetime)
	expect(t, send(t, s.owner.Sign(wire.OfferTarget(s.owner.Pool, open.Offer().Locator), nil)), nil) // publishing again renews nothing
	expect(t, errorOf(joiner.Claim(t.Context(), open)), wire.ErrInvitationExpired)
	expect(t, errorOf(joiner.Claim(t.Context(), claimed)), wire.ErrInvitationExpired)
	expectClaims(t, s.owner, 0)
}

func TestAnInvitationEndsWithItsSponsorsOwnership(t *testing.T) {
	s := onSQLite(t)
	sponsor, joiner := s.owner.Enroll(t, ports.Owner), s.owner.Stranger()
	invitation := sponsor.Invite(t)
	expectClaim(t, joiner, invitation, ports.OfferClaimed)
	for _, change := range []membership.Change{{Action: membership.ChangeRole, Subject: sponsor.Newcomer(), Role: ports.Writer}, removal(sponsor)} {
		s.owner.Change(t, change)
		expect(t, errorOf(joiner.Claim(t.Context(), invitation)), wire.ErrInvitationExpired)
	}
	expect(t, errorOf(sponsor.Claim(t.Context(), s.owner.Invite(t))), wire.ErrRemoved)
}
