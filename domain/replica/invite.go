package replica

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Invitation is an offer that a relay has published.
type Invitation struct {
	ID        InvitationID
	Code      string
	Pool      Summary
	Role      ports.MemberRole
	ExpiresAt time.Time
	locator   ports.PublicKey
}

// Invite publishes an offer of a role in a pool. [Device.AwaitNewcomer], or any
// later sync, accepts the claim on it.
func (d *Device) Invite(ctx context.Context, nameOrID string, role ports.MemberRole) (Invitation, error) {
	var s *session
	pool, err := d.administer(ctx, nameOrID, func(opened *session) error {
		s = opened
		return nil
	})
	if err != nil {
		return Invitation{}, err
	}
	if s.roster.role(s.self.Key()) != ports.Owner {
		return Invitation{}, wire.ErrRole.Withf("only an owner of the pool may invite")
	}
	invitation := membership.NewInvitation(s.replica.Relay.URL, s.pool)
	offer := invitation.Offer()
	// Nobody can claim the offer before this call returns its code.
	if _, err := s.relay.Offer(ctx, s.pool, offer.Locator); err != nil {
		return Invitation{}, s.explain(err)
	}
	invite := ports.Invite{Locator: offer.Locator, Role: role, ExpiresAt: d.Clock.Now().Add(wire.OfferLifetime)}
	invite.SealedKey = s.inviteBox().Seal(offer.NameKey[:], s.terms(invite))
	err = d.Store.Update(ctx, func(tx ports.LocalTx) error { return tx.InviteWriter().Add(ctx, s.pool, invite) })
	return Invitation{ID: invitationID(offer.Locator), Code: invitation.Code(), Pool: pool, Role: role, ExpiresAt: invite.ExpiresAt, locator: offer.Locator}, err
}

// JoinCommand is what the newcomer runs. The group is "pool" or "personal".
func (i Invitation) JoinCommand(group string) string {
	join := "tarn " + group + " join " + i.Code
	if i.Pool.Relay.AllowHTTP {
		join += " --allow-http"
	}
	return join
}

// inviteBox seals an invite's key with its terms, so that whoever can write to
// the database still cannot invite a device or change its role.
func (s *session) inviteBox() envelope.Box {
	return envelope.NewBox(s.self.seed[:], "tarn/v1/stored-invite")
}

func (s *session) terms(invite ports.Invite) []byte {
	expiry := binary.BigEndian.AppendUint64(nil, uint64(invite.ExpiresAt.UnixMilli()))
	return slices.Concat(s.pool[:], invite.Locator[:], expiry, []byte(invite.Role))
}

// AwaitNewcomer accepts the claim on an invitation, and returns who made it.
func (d *Device) AwaitNewcomer(ctx context.Context, invitation Invitation) (ports.Peer, error) {
	s, err := d.reopen(ctx, invitation.Pool.Pool)
	if err != nil {
		return ports.Peer{}, err
	}
	var newcomer ports.Peer
	err = d.await(ctx, func() (bool, error) {
		open, err := s.admit(ctx)
		if err != nil && !errors.Is(err, ErrClaimInvalid) {
			return false, err
		}
		// The entry may be another process's, or one whose answer was lost.
		if _, err := s.readChain(ctx); err != nil {
			return false, err
		}
		var joined bool
		if newcomer, joined = s.roster.newcomer(invitation.locator); joined {
			return true, nil
		}
		if _, waiting := open[invitation.locator]; waiting {
			return false, nil
		}
		return true, cmp.Or(err, error(wire.ErrInvitationExpired.Withf("the invitation has expired, or was revoked").
			WithHint("run `tarn pool invite %s` again", invitation.Pool.Handle)))
	})
	return newcomer, s.explain(err)
}

// admit accepts the valid claims on this device's offers, and returns the
// offers that are still open. An invalid claim stops no other.
func (s *session) admit(ctx context.Context) (map[ports.PublicKey]ports.Invite, error) {
	open, err := s.openInvites(ctx)
	if err != nil || len(open) == 0 {
		return nil, err
	}
	claims, err := s.relay.Claims(ctx, s.pool)
	if err != nil {
		return nil, err
	}
	var invalid error
	for _, claim := range claims {
		invite, ours := open[claim.Locator]
		if !ours {
			continue
		}
		if err := s.accept(ctx, invite, claim.Claim); errors.Is(err, ErrClaimInvalid) {
			invalid = err
		} else if err != nil {
			return nil, err
		}
		delete(open, claim.Locator)
		if err := s.dropInvite(ctx, claim.Locator); err != nil {
			return nil, err
		}
	}
	return open, invalid
}

// openInvites drops the invites that are used, expired or revoked, and returns the rest.
func (s *session) openInvites(ctx context.Context) (map[ports.PublicKey]ports.Invite, error) {
	var invites []ports.Invite
	if err := s.Store.View(ctx, func(view ports.LocalView) (err error) {
		invites, err = view.Invites().List(ctx, s.pool)
		return err
	}); err != nil {
		return nil, err
	}
	open := map[ports.PublicKey]ports.Invite{}
	for _, invite := range invites {
		var err error
		switch {
		case !s.Clock.Now().Before(invite.ExpiresAt) || s.roster.chain.OfferUsed(invite.Locator):
			err = s.dropInvite(ctx, invite.Locator)
		case invite.Role == ports.Removed:
			_, err = s.withdraw(ctx, invite.Locator)
		default:
			open[invite.Locator] = invite
		}
		if err != nil {
			return nil, err
		}
	}
	return open, nil
}

func (s *session) dropInvite(ctx context.Context, locator ports.PublicKey) error {
	return s.Store.Update(ctx, func(tx ports.LocalTx) error { return tx.InviteWriter().Delete(ctx, s.pool, locator) })
}

func (s *session) accept(ctx context.Context, invite ports.Invite, claim []byte) error {
	nameKey, err := s.inviteBox().Open(invite.SealedKey, s.terms(invite))
	if err != nil {
		return ErrClaimInvalid.Withf("an invitation was withdrawn, because its record in the database was altered")
	}
	newcomer, err := membership.Offer{Pool: s.pool, Locator: invite.Locator, NameKey: membership.Secret(nameKey)}.Open(claim)
	if err != nil {
		return ErrClaimInvalid.Withf("an invitation was withdrawn, because the claim on it does not verify")
	}
	change := membership.Change{Action: membership.Add, Subject: newcomer, Role: invite.Role, Offer: invite.Locator}
	err = s.extend(ctx, s.while(func(chain *membership.Chain) bool { return !chain.OfferUsed(invite.Locator) }, change))
	if voucherRefused(err) || isAny(err, membership.ErrEntryRefused, wire.ErrMalformed) {
		return ErrClaimInvalid.Withf("%s: %s", ErrClaimInvalid, err)
	}
	if peer, joined := s.roster.newcomer(invite.Locator); joined {
		s.admitted = append(s.admitted, peer)
	}
	return err
}
