package pool

import (
	"context"
	"errors"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Offer publishes an owner's invitation.
func (r *Relay) Offer(ctx context.Context, pool ports.PoolID, locator ports.PublicKey, request Request) (ports.OfferStatus, error) {
	var offer ports.Offer
	err := r.asMember(ctx, pool, request, 0, func(c *call) error {
		return r.update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) (err error) {
			if err := r.rosters.authorize(ctx, state, tx, c.Device, toInvite); err != nil {
				return err
			}
			if offer, err = tx.Offer(ctx, locator); !errors.Is(err, ports.ErrNoRow) {
				return err
			}
			now := r.clock.Now()
			if live, err := tx.LiveOffers(ctx, now); err != nil {
				return err
			} else if len(live) >= wire.MaxDevices {
				return wire.ErrTooLarge.Withf("the pool has %d open invitations", len(live)).WithHint("wait until some are used or expire")
			}
			expiry := now.Add(wire.OfferLifetime).Truncate(time.Millisecond).UTC()
			offer = ports.Offer{Locator: locator, Sponsor: c.Device, ExpiresAt: expiry, State: ports.OfferOpen}
			return putOffer(ctx, state, tx, offer)
		})
	})
	return statusOf(offer), err
}

// Revoke ends an invitation for an owner, unless it was accepted.
func (r *Relay) Revoke(ctx context.Context, pool ports.PoolID, locator ports.PublicKey, request Request) (ports.OfferStatus, error) {
	var offer ports.Offer
	err := r.asMember(ctx, pool, request, 0, func(c *call) error {
		return r.update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) (err error) {
			if err := r.rosters.authorize(ctx, state, tx, c.Device, toInvite); err != nil {
				return err
			}
			if offer, err = tx.Offer(ctx, locator); err != nil || offer.State == ports.OfferAccepted || offer.State == ports.OfferRevoked {
				return orIfMissing(err, wire.ErrInvitationUnknown)
			}
			// Expired by any clock, so that it is never listed as live.
			offer.State, offer.ExpiresAt, offer.Claim = ports.OfferRevoked, time.UnixMilli(0).UTC(), nil
			return putOffer(ctx, state, tx, offer)
		})
	})
	return statusOf(offer), err
}

// refuseRevoked stops a process that read a claim just before another revoked it.
func refuseRevoked(ctx context.Context, view ports.MemberView, entry membership.Entry) error {
	if entry.Action != membership.Add {
		return nil
	}
	offer, err := view.Offer(ctx, entry.Offer)
	if err == nil && offer.State == ports.OfferRevoked {
		return wire.ErrInvitationRevoked
	}
	return orIfMissing(err, nil)
}

// Claim takes an invitation for a newcomer, or reports on the one that it took.
func (r *Relay) Claim(ctx context.Context, pool ports.PoolID, locator ports.PublicKey, request Request) (ports.OfferStatus, error) {
	var offer ports.Offer
	c, err := r.admitBearer(ctx, request, maxSmallBody, func(c *call) error {
		c.pool = pool
		if claimant, err := (membership.Offer{Pool: pool, Locator: locator}).Claimant(c.body); err != nil {
			return err
		} else if claimant != c.Device {
			return wire.ErrNotAuthor
		}
		err := r.view(ctx, pool, func(state ports.PoolState, view ports.PoolView) (err error) {
			offer, err = r.claimable(ctx, state, view, locator, c.Device)
			return err
		})
		return orIfMissing(err, wire.ErrInvitationUnknown)
	})
	if err != nil || offer.State != ports.OfferOpen {
		return statusOf(offer), err
	}
	err = r.update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) error {
		if offer, err = r.claimable(ctx, state, tx, locator, c.Device); err != nil || offer.State != ports.OfferOpen {
			return err
		}
		offer.State, offer.Claimant, offer.Claim = ports.OfferClaimed, c.Device, c.body
		return putOffer(ctx, state, tx, offer)
	})
	return statusOf(offer), err
}

// claimable returns the offer if it is open to this device, or is this device's.
func (r *Relay) claimable(ctx context.Context, state ports.PoolState, view ports.MemberView, locator, device ports.PublicKey) (ports.Offer, error) {
	offer, err := view.Offer(ctx, locator)
	switch {
	case err != nil:
		return offer, err
	case offer.State == ports.OfferRevoked:
		return offer, wire.ErrInvitationRevoked
	case offer.State != ports.OfferOpen && offer.Claimant != device:
		return offer, wire.ErrInvitationUsed
	case offer.State == ports.OfferAccepted:
		return offer, nil
	case !r.clock.Now().Before(offer.ExpiresAt):
		return offer, wire.ErrInvitationExpired
	}
	// Only its sponsor can finish an invitation, so nobody should wait for a former owner.
	if err := r.rosters.authorize(ctx, state, view, offer.Sponsor, toInvite); errors.Is(err, wire.ErrRemoved) || errors.Is(err, wire.ErrRole) {
		return offer, wire.ErrInvitationExpired.Withf("the invitation has expired: its sponsor no longer owns the pool")
	} else if err != nil && !errors.Is(err, wire.ErrSuspended) {
		return offer, err
	}
	// The chain would refuse a key that it knows, so that must not use up the offer.
	switch err := r.rosters.authorize(ctx, state, view, device, toRead); {
	case err == nil:
		return offer, wire.ErrAlreadyMember
	case !errors.Is(err, wire.ErrNotMember):
		return offer, err
	}
	return offer, nil
}

// Claims lists the claims that wait for the calling owner.
func (r *Relay) Claims(ctx context.Context, pool ports.PoolID, request Request) ([]ports.PendingClaim, error) {
	claims := []ports.PendingClaim{}
	err := r.asMember(ctx, pool, request, 0, func(c *call) error {
		return r.view(ctx, pool, func(state ports.PoolState, view ports.PoolView) error {
			if err := r.rosters.authorize(ctx, state, view, c.Device, toInvite); err != nil {
				return err
			}
			live, err := view.LiveOffers(ctx, r.clock.Now())
			for _, offer := range live {
				if waitsFor(offer, c.Device) {
					claims = append(claims, ports.PendingClaim{Locator: offer.Locator, Claim: offer.Claim})
				}
			}
			return err
		})
	})
	return claims, err
}

func putOffer(ctx context.Context, state ports.PoolState, tx ports.PoolTx, offer ports.Offer) error {
	state.Changes++
	offer.Changed = state.Changes
	if err := tx.PutOffer(ctx, offer); err != nil {
		return err
	}
	return tx.PutState(ctx, state)
}

func statusOf(offer ports.Offer) ports.OfferStatus {
	return ports.OfferStatus{State: offer.State, ExpiresAt: offer.ExpiresAt}
}
