package replica

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

func recoveryOf(seed ports.Seed) membership.Identity {
	return membership.NewIdentity(membership.Secret(seed))
}

// nextRecovery returns a recovery key for the next entry, and saves it first. A
// saved one that no entry has brought yet may be in an entry that is under way.
func (s *session) nextRecovery(ctx context.Context) (holder *membership.Holder, err error) {
	err = s.Store.Update(ctx, func(ports.LocalTx) error {
		seed, err := s.Keys.RecoverySeed(s.pool)
		if errors.Is(err, ports.ErrKeyMissing) || err == nil && s.roster.chain.Knows(recoveryOf(seed).Key()) {
			seed = ports.Seed(membership.NewSecret())
			err = s.Keys.SaveRecoverySeed(s.pool, seed)
		}
		holder = new(recoveryOf(seed).Holder())
		return err
	})
	return holder, err
}

// heldRecovery returns the seed of the recovery key in force, or [ErrNoRecovery].
func heldRecovery(keys ports.KeyStore, chain *membership.Chain) (ports.Seed, error) {
	seed, err := keys.RecoverySeed(chain.Pool)
	if key, _ := chain.RecoveryKey(); errors.Is(err, ports.ErrKeyMissing) || err == nil && key != recoveryOf(seed).Key() {
		return seed, ErrNoRecovery
	}
	return seed, err
}

// Unexported reports whether a pool's recovery key is still on this device.
func Unexported(ctx context.Context, store ports.LocalStore, keys ports.KeyStore, pool ports.PoolID) (bool, error) {
	if _, err := keys.RecoverySeed(pool); err != nil {
		return false, nil //nolint:nilerr // a damaged file is for the export to report
	}
	chain := membership.NewChain(pool)
	if err := store.View(ctx, func(view ports.LocalView) error {
		entries, err := view.Rosters().Entries(ctx, pool, 0)
		for i := 0; err == nil && i < len(entries); i++ {
			_, err = chain.Extend(entries[i])
		}
		return err
	}); err != nil {
		return false, err
	}
	_, err := heldRecovery(keys, chain)
	return err == nil, nil
}

// ExportRecovery hands a pool's recovery key to keep, and then deletes it here.
// With renew, a new key first takes the place of the old, wherever that is.
func (d *Device) ExportRecovery(ctx context.Context, pool string, renew bool, keep func(ports.RecoveryKit) error) (Summary, error) {
	if renew {
		if _, err := d.administer(ctx, pool, func(s *session) error {
			if err := s.mustOwn(); err != nil {
				return err
			}
			return s.rotate(ctx, true)
		}); err != nil {
			return Summary{}, err
		}
	}
	s, err := d.openNamed(ctx, pool)
	if err != nil {
		return Summary{}, err
	}
	seed, err := heldRecovery(d.Keys, s.roster.chain)
	if err != nil {
		return Summary{}, err
	}
	if err := keep(ports.RecoveryKit{Pool: s.pool, Relay: s.replica.Relay, Seed: seed}); err != nil {
		return Summary{}, err
	}
	if err := d.Store.Update(ctx, func(ports.LocalTx) error {
		if held, err := d.Keys.RecoverySeed(s.pool); err != nil || held != seed {
			return nil //nolint:nilerr // another process has exported or replaced it
		}
		return d.Keys.DeleteRecoverySeed(s.pool)
	}); err != nil {
		return Summary{}, err
	}
	return summaryOf(ctx, d.Store, s.pool)
}

// Recover makes this device an owner of the kit's pool. A sync then fills it.
func (d *Device) Recover(ctx context.Context, kit ports.RecoveryKit, deviceName string) (err error) {
	if kit.Relay, err = d.Dialer.Check(kit.Relay); err != nil {
		return err
	}
	if deviceName == "" {
		if deviceName, err = d.Keys.DeviceName(); err != nil {
			return err
		}
	}
	self, err := d.identify(ctx)
	if err != nil {
		return err
	}
	for setbacks := 0; ; setbacks++ {
		if err = d.takeOver(ctx, self, kit, deviceName); err == nil {
			break
		} else if !isAny(err, wire.ErrFork, wire.ErrChainMoved) || setbacks == maxSetbacks {
			return err
		}
	}
	return d.Store.Update(ctx, func(tx ports.LocalTx) error {
		replica, err := tx.Replicas().Get(ctx, kit.Pool)
		if errors.Is(err, ports.ErrNoRow) {
			replica = unfilled(kit.Pool, self.Key(), kit.Relay)
		} else if err != nil {
			return err
		}
		replica.Relay, replica.State = kit.Relay, ports.ReplicaActive
		if err := d.mark(replica, nil); err != nil {
			return err
		}
		return tx.ReplicaWriter().Put(ctx, replica)
	})
}

// takeOver has the recovery key make self an owner. Self rotates in the same
// request, with the keys that the recovery key opens, which mends a bad wrap.
func (d *Device) takeOver(ctx context.Context, self identity, kit ports.RecoveryKit, deviceName string) (err error) {
	key := identity{Identity: recoveryOf(kit.Seed)}
	reader := &session{Device: d, self: key, pool: kit.Pool}
	if reader.relay, err = d.Dialer.Dial(kit.Relay, key.Signer); err != nil {
		return err
	}
	seen, _, err := reader.fetchChain(ctx, newRoster(kit.Pool))
	if errors.Is(err, wire.ErrNotMember) {
		return ErrRecoveryVoid
	} else if err != nil {
		return err
	}
	switch seen.role(self.Key()) {
	case ports.Owner:
		return nil
	case ports.Removed:
		return wire.ErrRemoved.WithHint("a removed key never returns: use the recovery file in a new TARN_HOME")
	default:
	}
	chain := seen.chain.Clone()
	crowning, err := chain.Draft(key.Identity, seen.ring, d.Clock.Now(), membership.Change{
		Action: membership.Recover, Subject: membership.Newcomer{Holder: self.Holder(), Name: deviceName}, Role: ports.Owner,
	})
	if err != nil {
		return err
	}
	if err := chain.Apply(crowning); err != nil {
		return err
	}
	rotation, err := chain.Draft(self.Identity, seen.ring, d.Clock.Now(), membership.Change{Action: membership.Rotate})
	if err != nil {
		return err
	}
	relay, err := d.Dialer.Dial(kit.Relay, self.Signer)
	if err != nil {
		return err
	}
	return relay.HealChain(ctx, kit.Pool, ports.Graft{Entries: [][]byte{crowning.Bytes(), rotation.Bytes()}})
}
