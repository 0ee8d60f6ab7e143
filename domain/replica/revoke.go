package replica

import (
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// InvitationID names an invitation without giving its code away.
type InvitationID string

func invitationID(locator ports.PublicKey) InvitationID {
	return InvitationID("inv_" + ports.Base32.EncodeToString(locator[:10]))
}

// OpenInvitation is an offer of this device's that still waits for a newcomer.
type OpenInvitation struct {
	ID        InvitationID     `json:"id"`
	Role      ports.MemberRole `json:"role"`
	ExpiresAt time.Time        `json:"expires_at"`
}

// Invitations lists a pool's open invitations, the first to expire first.
func (d *Device) Invitations(ctx context.Context, pool ports.PoolID) (open []OpenInvitation, err error) {
	err = d.Store.View(ctx, func(view ports.LocalView) error {
		invites, err := d.waitingInvites(ctx, view, pool)
		open = ports.Map(invites, func(invite ports.Invite) OpenInvitation {
			return OpenInvitation{invitationID(invite.Locator), invite.Role, invite.ExpiresAt.Truncate(time.Second)}
		})
		return err
	})
	return open, err
}

func (d *Device) waitingInvites(ctx context.Context, view ports.LocalView, pool ports.PoolID) ([]ports.Invite, error) {
	invites, err := view.Invites().List(ctx, pool)
	return slices.DeleteFunc(invites, func(invite ports.Invite) bool {
		return invite.Role == ports.Removed || !d.Clock.Now().Before(invite.ExpiresAt)
	}), err
}

// Revocation is what became of an invitation.
type Revocation struct {
	ID   InvitationID `json:"id"`
	Pool ports.PoolID `json:"pool"`
	// Told is false while the relay still shows the invitation as open.
	Told bool `json:"relay_told"`
}

// Revoke makes an invitation useless at once, since only this device could accept
// a claim on it. A relay that cannot be told now is told by a later sync.
func (d *Device) Revoke(ctx context.Context, nameOrID, idOrCode string) (Revocation, error) {
	s, err := d.openNamed(ctx, nameOrID)
	if err != nil {
		return Revocation{}, err
	}
	id := InvitationID(idOrCode)
	if invitation, err := membership.ParseInvitation(idOrCode); err == nil {
		id = invitationID(invitation.Offer().Locator)
	}
	locator, err := s.markRevoked(ctx, id)
	if err != nil {
		return Revocation{}, err
	}
	state, err := s.withdraw(ctx, locator)
	if state == ports.OfferAccepted { // by another process, just before
		return Revocation{}, wire.ErrInvitationUsed.WithHint("`tarn pool members %s` shows by whom", s.pool)
	}
	return Revocation{id, s.pool, err == nil}, nil
}

// markRevoked destroys the key without which no claim can be accepted.
func (s *session) markRevoked(ctx context.Context, id InvitationID) (locator ports.PublicKey, err error) {
	err = s.Store.Update(ctx, func(tx ports.LocalTx) error {
		invites, err := s.waitingInvites(ctx, tx, s.pool)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(invites, func(invite ports.Invite) bool { return invitationID(invite.Locator) == id })
		if i < 0 {
			return wire.ErrInvitationUnknown.Withf("the invitation is not this device's, or is used, expired or revoked already").
				WithHint("`tarn pool invitations %s` lists the open ones, and `tarn pool members %[1]s` who has come in", s.pool)
		}
		locator = invites[i].Locator
		if err := tx.InviteWriter().Delete(ctx, s.pool, locator); err != nil {
			return err
		}
		return tx.InviteWriter().Add(ctx, s.pool, ports.Invite{Locator: locator, Role: ports.Removed, ExpiresAt: invites[i].ExpiresAt, SealedKey: []byte{}})
	})
	return locator, err
}

// withdraw has the relay turn an invitation's holder away, then drops the invite.
func (s *session) withdraw(ctx context.Context, locator ports.PublicKey) (ports.OfferState, error) {
	offer, err := s.relay.Revoke(ctx, s.pool, locator)
	// A relay refuses by itself an offer that it has lost, or a former owner's.
	if err != nil && !isAny(err, wire.ErrInvitationUnknown, wire.ErrRole) {
		return "", err
	}
	return offer.State, s.dropInvite(ctx, locator)
}
