package replica

import (
	"cmp"
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Founding asks for a new pool.
type Founding struct {
	Name       string
	Relay      ports.RelayAddress
	Grant      string // a code; without one, the operator token is used
	DeviceName string // optional
}

// Create founds a pool. The pool is stored before the relay hears of it, so the
// same call, or a sync, finishes one that was interrupted.
func (d *Device) Create(ctx context.Context, founding Founding) (Summary, error) {
	if err := membership.CheckName(founding.Name); err != nil {
		return Summary{}, err
	}
	if _, isID := ports.ParsePoolID(founding.Name); isID {
		return Summary{}, membership.ErrName.Withf("a pool's name cannot be a pool ID")
	}
	address, err := d.Dialer.Check(founding.Relay)
	if err != nil {
		return Summary{}, err
	}
	grant, err := d.grant(founding.Grant)
	if err != nil {
		return Summary{}, err
	}
	return d.enter(ctx, founding.DeviceName, func(tx ports.LocalTx, held []ports.Replica, self identity, deviceName string) (replica ports.Replica, err error) {
		for _, earlier := range held {
			finished := earlier.State == ports.ReplicaActive && earlier.Voucher == grant.PublicKey() && earlier.Relay.URL == address.URL
			if earlier.Name == founding.Name && (finished || earlier.State == ports.ReplicaCreating) {
				replica = earlier
			}
		}
		if replica.State == "" {
			replica, err = d.found(ctx, tx, self, founding.Name, deviceName)
		}
		creation := grant.Authorize(replica.Pool, nil)
		replica.Relay, replica.Voucher, replica.Request = address, creation.Grant, creation.Proof
		return replica, err
	})
}

func (d *Device) grant(code string) (wire.Grant, error) {
	if code != "" {
		return wire.ParseGrant(code)
	}
	token, err := d.Keys.OperatorToken()
	if errors.Is(err, ports.ErrKeyMissing) {
		return wire.Grant{}, ErrGrantNeeded
	} else if err != nil {
		return wire.Grant{}, err
	}
	grant, err := wire.ParseGrant(token)
	if err != nil {
		return grant, wire.ErrGrantMalformed.Withf("the operator token's file is damaged").WithHint("%s", ErrGrantNeeded.Hint)
	}
	return grant, nil
}

// found stores a new genesis and its recovery key.
func (d *Device) found(ctx context.Context, tx ports.LocalTx, self identity, poolName, deviceName string) (ports.Replica, error) {
	recovery := membership.NewSecret()
	genesis, err := membership.Found(self.Identity, poolName, deviceName, membership.NewIdentity(recovery).Holder(), d.Clock.Now())
	if err != nil {
		return ports.Replica{}, err
	}
	replica := ports.Replica{Pool: genesis.PoolID(), Device: self.Key(), State: ports.ReplicaCreating}
	first, err := newRoster(replica.Pool).extended(self, [][]byte{genesis.Bytes()})
	if err != nil {
		return ports.Replica{}, err
	}
	if err := first.store(ctx, tx, &replica); err != nil {
		return ports.Replica{}, err
	}
	return replica, d.Keys.SaveRecoverySeed(replica.Pool, ports.Seed(recovery))
}

// Joining asks to come into a pool.
type Joining struct {
	Invitation string // a code
	AllowHTTP  bool
	DeviceName string // optional
}

// Join claims an invitation. Until its sponsor accepts the claim, the pool's
// state is joining: [Device.AwaitAdmission], or any later sync, goes on from there.
func (d *Device) Join(ctx context.Context, joining Joining) (Summary, error) {
	invitation, err := membership.ParseInvitation(joining.Invitation)
	if err != nil {
		return Summary{}, err
	}
	address, err := d.Dialer.Check(ports.RelayAddress{URL: invitation.Relay, AllowHTTP: joining.AllowHTTP})
	if err != nil {
		return Summary{}, err
	}
	return d.enter(ctx, joining.DeviceName, func(_ ports.LocalTx, held []ports.Replica, self identity, deviceName string) (ports.Replica, error) {
		for _, earlier := range held {
			if earlier.Pool == invitation.Pool && earlier.State != ports.ReplicaJoining {
				return earlier, nil
			}
		}
		claim, err := invitation.Claim(membership.Newcomer{Holder: self.Holder(), Name: deviceName})
		return ports.Replica{
			Pool: invitation.Pool, Device: self.Key(), Relay: address, State: ports.ReplicaJoining,
			Voucher: invitation.Offer().Locator, Request: claim,
		}, err
	})
}

// AwaitAdmission returns once this device is in the pool that it is joining.
func (d *Device) AwaitAdmission(ctx context.Context, pool ports.PoolID) error {
	s, err := d.reopen(ctx, pool)
	if err != nil {
		return err
	}
	return d.await(ctx, func() (bool, error) {
		err := s.enrollOrAbandon(ctx)
		return s.replica.State == ports.ReplicaActive, err
	})
}

// An entrance returns the replica to store, given those that the device holds.
type entrance func(tx ports.LocalTx, held []ports.Replica, self identity, deviceName string) (ports.Replica, error)

// enter stores a replica and enrolls it. A refusal leaves things as they were.
func (d *Device) enter(ctx context.Context, chosenName string, prepare entrance) (Summary, error) {
	if err := membership.CheckName(chosenName); chosenName != "" && err != nil {
		return Summary{}, err
	}
	self, err := d.identify(ctx)
	if err != nil {
		return Summary{}, err
	}
	usualName, err := d.Keys.DeviceName()
	if err != nil {
		return Summary{}, err
	}
	var replica ports.Replica
	var before *ports.Replica
	err = d.Store.Update(ctx, func(tx ports.LocalTx) error {
		held, err := tx.Replicas().List(ctx)
		if err = cmp.Or(err, self.owns(held)); err != nil {
			return err
		}
		if replica, err = prepare(tx, held, self, cmp.Or(chosenName, usualName)); err != nil {
			return err
		}
		for i := range held {
			if held[i].Pool == replica.Pool {
				before = &held[i]
			}
		}
		return tx.ReplicaWriter().Put(ctx, replica)
	})
	if err != nil {
		return Summary{}, err
	}
	s, err := d.open(ctx, self, replica.Pool)
	if err != nil {
		return Summary{}, err
	}
	if err := s.enrollFirst(ctx); err != nil {
		if kind := ports.Classify(err).Kind; kind.Retryable() || kind == ports.Internal {
			return Summary{}, ports.Classify(err).WithHint("check the network and the relay, then run this command again, or `tarn sync`, to finish")
		}
		if before != nil && before.Voucher == replica.Voucher && voucherRefused(err) {
			before = nil
		}
		return Summary{}, cmp.Or(s.abandon(ctx, before), err)
	}
	if chosenName != "" && (before == nil || before.State != ports.ReplicaActive) {
		if err := d.Keys.SetDeviceName(chosenName); err != nil {
			return Summary{}, err
		}
	}
	return summaryOf(ctx, d.Store, replica.Pool)
}

// enrollFirst spares the invitation of a device that has lost its database, and
// is a member still.
func (s *session) enrollFirst(ctx context.Context) error {
	if s.replica.State == ports.ReplicaJoining {
		if _, err := s.readChain(ctx); !errors.Is(err, wire.ErrNotMember) {
			return err
		}
	}
	return s.enroll(ctx)
}

// enroll presents the replica's grant or claim, and makes it active if the
// relay's chain then has this device.
func (s *session) enroll(ctx context.Context) (refusal error) {
	switch s.replica.State {
	case ports.ReplicaActive:
		return nil
	case ports.ReplicaCreating:
		refusal = s.relay.Create(ctx, ports.Creation{Genesis: s.roster.entries[0].Bytes(), Grant: s.replica.Voucher, Proof: s.replica.Request})
	case ports.ReplicaJoining:
		var offer ports.OfferStatus
		if offer, refusal = s.relay.Claim(ctx, s.pool, s.replica.Voucher, s.replica.Request); refusal == nil && offer.State != ports.OfferAccepted {
			return nil
		}
	}
	if refusal != nil && !voucherRefused(refusal) && !errors.Is(refusal, wire.ErrAlreadyMember) {
		return refusal
	}
	// The voucher may be spent or gone because an earlier attempt succeeded.
	_, err := s.readChain(ctx)
	if errors.Is(err, wire.ErrNotMember) && refusal != nil {
		return refusal
	}
	return err
}

func (s *session) enrollOrAbandon(ctx context.Context) error {
	err := s.enroll(ctx)
	if voucherRefused(err) {
		return cmp.Or(s.abandon(ctx, nil), err)
	}
	return err
}

func voucherRefused(err error) bool {
	return isAny(err, wire.ErrGrantUnknown, wire.ErrGrantUsed, wire.ErrGrantExpired, wire.ErrGrantRevoked,
		wire.ErrInvitationUnknown, wire.ErrInvitationUsed, wire.ErrInvitationExpired, wire.ErrInvitationRevoked)
}

// abandon gives up an enrollment for the one before it, or for nothing, unless
// another process has finished or replaced it.
func (s *session) abandon(ctx context.Context, before *ports.Replica) error {
	deleted := false
	err := s.Store.Update(ctx, func(tx ports.LocalTx) error {
		stored, err := tx.Replicas().Get(ctx, s.pool)
		switch {
		case errors.Is(err, ports.ErrNoRow):
			return nil
		case err != nil, stored.State == ports.ReplicaActive, stored.Voucher != s.replica.Voucher, stored.Relay != s.replica.Relay:
			return err
		case before != nil:
			return tx.ReplicaWriter().Put(ctx, *before)
		}
		deleted = true
		return tx.ReplicaWriter().Delete(ctx, s.pool)
	})
	if err != nil || !deleted || s.replica.State != ports.ReplicaCreating {
		return err
	}
	return s.Keys.DeleteRecoverySeed(s.pool)
}
