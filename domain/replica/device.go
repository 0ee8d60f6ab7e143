// Package replica is a device's side of its pools: creating, inviting, joining
// and syncing. It trusts a relay for nothing but delivery.
//
// Every step is a transaction that may be repeated, so any number of processes
// may work on one database, and any of them may die at any moment.
package replica

import (
	"context"
	"errors"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Device is one instance, as a member of pools.
type Device struct {
	Store   ports.LocalStore
	Keys    ports.KeyStore
	Dialer  ports.RelayDialer
	Applier ports.Applier
	Clock   ports.Clock
	Build   ports.Build
}

func (d *Device) identify(ctx context.Context) (identity, error) {
	replicas, err := listReplicas(ctx, d.Store)
	if err != nil {
		return identity{}, err
	}
	return identify(d.Keys, replicas)
}

// session is one command's dealings with one pool's relay.
type session struct {
	*Device
	self  identity
	pool  ports.PoolID
	relay ports.Relay

	replica ports.Replica // as last read or written
	roster  *roster
	// drained is the epoch that was current when the last whole pull began. An
	// envelope of an earlier epoch that is still in the outbox never got in.
	drained ports.Hash
	// sent holds the last batch, whose signatures need no check on their return.
	sent map[ports.RecordID][]byte
	// drafts holds the next batch, by position.
	drafts map[int64]draft

	// survey is set while the log is read for healing.
	survey *survey

	meter          *meter
	healed         bool
	pushed, pulled int64
	admitted       []ports.Peer
}

func (d *Device) open(ctx context.Context, self identity, pool ports.PoolID) (*session, error) {
	s := &session{Device: d, self: self, pool: pool, meter: &meter{}}
	err := d.Store.View(ctx, func(view ports.LocalView) (err error) {
		if s.replica, err = getReplica(ctx, view, pool); err == nil {
			s.roster, err = s.storedRoster(ctx, view, newRoster(pool))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.relay, err = d.Dialer.Dial(s.replica.Relay, self.Signer)
	return s, err
}

// reopen opens a pool that a command has already dealt with.
func (d *Device) reopen(ctx context.Context, pool ports.PoolID) (*session, error) {
	self, err := d.identify(ctx)
	if err != nil {
		return nil, err
	}
	return d.open(ctx, self, pool)
}

func getReplica(ctx context.Context, view ports.LocalView, pool ports.PoolID) (ports.Replica, error) {
	replica, err := view.Replicas().Get(ctx, pool)
	if errors.Is(err, ports.ErrNoRow) {
		return replica, ErrPoolUnknown.Withf("this device is not in pool %s", pool)
	}
	return replica, err
}

// update runs change on the replica as it is stored now, and stores the result.
func (d *Device) update(ctx context.Context, pool ports.PoolID, change func(ports.LocalTx, *ports.Replica) error) (replica ports.Replica, err error) {
	err = d.Store.Update(ctx, func(tx ports.LocalTx) error {
		if replica, err = getReplica(ctx, tx, pool); err != nil {
			return err
		}
		if err := change(tx, &replica); err != nil {
			return err
		}
		return tx.ReplicaWriter().Put(ctx, replica)
	})
	return replica, err
}

// explain names a rollback where a relay's refusal contradicts what the device
// has seen of it.
func (s *session) explain(err error) error {
	switch {
	case s.replica.State == ports.ReplicaActive && errors.Is(err, wire.ErrNotMember):
		return ErrRolledBack.Withf("the relay was rolled back or replaced: it no longer knows this device as a member")
	case errors.Is(err, wire.ErrLogMismatch):
		return errLogRolledBack
	}
	return err
}

var errLogRolledBack = ErrRolledBack.Withf("the relay was rolled back or replaced: its records are not those that this device has read")

const (
	firstPause = 500 * time.Millisecond
	lastPause  = 2 * time.Second
)

// await calls step, ever less often, until it is done. It outlasts a relay that
// is away.
func (d *Device) await(ctx context.Context, step func() (done bool, err error)) error {
	for pause := firstPause; ; pause = min(pause+pause/20, lastPause) {
		if err := d.Clock.Sleep(ctx, pause); err != nil {
			return err
		}
		if done, err := step(); done || err != nil && !ports.Classify(err).Kind.Retryable() {
			return err
		}
	}
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
