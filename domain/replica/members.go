package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// openNamed opens the active pool that a name or ID stands for.
func (d *Device) openNamed(ctx context.Context, nameOrID string) (*session, error) {
	if _, err := d.restore(ctx); err != nil {
		return nil, err
	}
	pool, _, err := Members(ctx, d.Store, nameOrID)
	if err != nil {
		return nil, err
	}
	return d.reopen(ctx, pool.Pool)
}

// administer runs a command on a pool's latest chain, and heals the relay on the way.
func (d *Device) administer(ctx context.Context, nameOrID string, command func(*session) error) (Summary, error) {
	s, err := d.openNamed(ctx, nameOrID)
	if err != nil {
		return Summary{}, err
	}
	if err := s.healing(ctx, func() error {
		if _, err := s.readChain(ctx); err != nil {
			return ifPassing(err, "check the network and the relay, then run this command again")
		}
		return command(s)
	}); err != nil {
		return Summary{}, err
	}
	return summaryOf(ctx, d.Store, s.pool)
}

// ifPassing gives its next step to an error that waiting may mend.
func ifPassing(err error, hint string) error {
	if known := ports.Classify(err); known.Kind.Retryable() {
		return known.WithHint("%s", hint)
	}
	return err
}

func (s *session) mustOwn() error {
	if s.roster.role(s.self.Key()) != ports.Owner {
		return wire.ErrRole.Withf("only an owner of the pool may do that")
	}
	return nil
}

// find returns the member that an ID or a name stands for. IDs come first, and
// a removed device only when no other is meant, so that a command can be repeated.
func (r *roster) find(nameOrID string) (ports.Peer, error) {
	var named []ports.Peer
	for _, member := range r.chain.Members() {
		if peer := r.peer(member); string(peer.Key.DeviceID()) == nameOrID {
			return peer, nil
		} else if peer.Name == nameOrID && nameOrID != "" {
			named = append(named, peer)
		}
	}
	switch current := slices.DeleteFunc(slices.Clone(named), func(p ports.Peer) bool { return !p.Role.CanRead() }); {
	case len(named) == 0:
		return ports.Peer{}, ErrDeviceUnknown.Withf("the pool has no device %.200q", nameOrID)
	case len(current) > 1:
		ids := ports.Map(current, func(p ports.Peer) string { return string(p.Key.DeviceID()) })
		return ports.Peer{}, ErrDeviceAmbiguous.Withf("%d devices are named %q", len(ids), nameOrID).WithHint("give one of their IDs: %s", strings.Join(ids, ", "))
	default:
		return append(current, named...)[0], nil
	}
}

// SetRole gives a device another role, or removes it. Once it has begun, a sync
// finishes it. Giving a device the role that it has lifts its suspension.
func (d *Device) SetRole(ctx context.Context, pool, device string, role ports.MemberRole) (summary Summary, subject ports.Peer, err error) {
	summary, err = d.administer(ctx, pool, func(s *session) error {
		if subject, err = s.roster.find(device); err != nil {
			return err
		}
		switch own := subject.Key == s.self.Key(); {
		case own && role == ports.Removed:
			return ports.ErrUsage.Withf("that is this device").WithHint("run `tarn pool leave POOL`")
		case subject.Role == ports.Removed && role != ports.Removed:
			return ErrDeviceUnknown.Withf("%s was removed from the pool", subject.Key.DeviceID())
		case s.mustOwn() != nil:
			return s.mustOwn()
		case own:
			return s.stepDown(ctx, role)
		}
		if err := s.editPending(ctx, func(pending map[ports.PublicKey]ports.MemberRole) { pending[subject.Key] = role }); err != nil {
			return err
		}
		return ifPassing(s.finish(ctx, subject.Key, role), "run `tarn sync` to finish")
	})
	subject.Role = role
	return summary, subject, err
}

func (s *session) editPending(ctx context.Context, edit func(map[ports.PublicKey]ports.MemberRole)) error {
	_, err := s.update(ctx, s.pool, func(_ ports.LocalTx, replica *ports.Replica) error { return s.mark(*replica, edit) })
	return err
}

// finishPending makes the changes of role that were interrupted.
func (s *session) finishPending(ctx context.Context) error {
	bookmark, err := s.bookmark(s.pool)
	for device, role := range bookmark.Pending {
		if err := s.finish(ctx, device, role); err != nil && !errors.Is(err, wire.ErrRole) {
			return err
		}
	}
	return err
}

// finish gives another device a pending role. The order stays pending unless it
// is carried out, or no longer can be.
func (s *session) finish(ctx context.Context, device ports.PublicKey, role ports.MemberRole) error {
	err := s.extend(ctx, func() (*membership.Change, error) {
		held := s.roster.role(device)
		switch {
		case !held.CanRead():
			return nil, nil
		case s.mustOwn() != nil:
			return nil, s.mustOwn()
		case held == role:
			return nil, s.relay.Suspend(ctx, s.pool, device, false)
		case membership.NeedsManifest(held, role):
			if err := s.relay.Suspend(ctx, s.pool, device, true); err != nil {
				return nil, err
			}
		}
		return s.roleChange(ctx, device, role)
	})
	if err != nil && !isAny(err, wire.ErrRole, membership.ErrEntryRefused) {
		return err
	}
	return cmp.Or(err, s.editPending(ctx, func(pending map[ports.PublicKey]ports.MemberRole) {
		if pending[device] == role {
			delete(pending, device)
		}
	}))
}

// roleChange describes the entry for a device that no longer writes.
func (s *session) roleChange(ctx context.Context, device ports.PublicKey, role ports.MemberRole) (_ *membership.Change, err error) {
	change := membership.Change{Action: membership.ChangeRole, Role: role}
	if change.Subject.Key = device; role == ports.Removed {
		change.Action = membership.Remove
	}
	if !membership.NeedsManifest(s.roster.role(device), role) {
		return &change, nil
	}
	if _, err := s.pull(ctx); err != nil {
		return nil, err
	}
	if change.Manifest, err = s.manifestOf(ctx, device); err == nil && device != s.self.Key() && s.roster.chain.IsKeeper(device) {
		change.Recovery, err = s.nextRecovery(ctx)
	}
	return &change, err
}

// stepDown delivers the outbox, then lowers this device's own role.
func (s *session) stepDown(ctx context.Context, role ports.MemberRole) error {
	own := s.self.Key()
	return s.extend(ctx, func() (*membership.Change, error) {
		held := s.roster.role(own)
		otherOwner := func(m membership.Member) bool { return m.Role == ports.Owner && m.Key != own }
		switch {
		case held == role:
			return nil, nil
		case !slices.ContainsFunc(s.roster.chain.Members(), otherOwner):
			return nil, ErrLastOwner
		case held.CanWrite():
			if err := s.push(ctx); err != nil {
				return nil, err
			}
		}
		return s.roleChange(ctx, own, role)
	})
}

// Rotate gives a pool a new key. An owner also gives it a recovery key, if it has none.
func (d *Device) Rotate(ctx context.Context, pool string) (Summary, error) {
	return d.administer(ctx, pool, func(s *session) error {
		_, recoverable := s.roster.chain.RecoveryKey()
		return s.rotate(ctx, !recoverable && s.mustOwn() == nil)
	})
}

func (s *session) rotate(ctx context.Context, withRecovery bool) error {
	before := s.roster.chain.Head.Length
	return s.extend(ctx, func() (_ *membership.Change, err error) {
		ours := func(e membership.Entry) bool { return e.Action == membership.Rotate && e.Signer == s.self.Key() }
		if slices.ContainsFunc(s.roster.entries[min(before, s.roster.chain.Head.Length):], ours) {
			return nil, nil
		}
		change := membership.Change{Action: membership.Rotate}
		if err = mayWrite(s.roster.role(s.self.Key())); err == nil && withRecovery {
			change.Recovery, err = s.nextRecovery(ctx)
		}
		return &change, err
	})
}

// Leave takes this device out of a pool for good, and drops its copy of the
// pool's records. Its memories stay. With quietly, the pool is not told.
func (d *Device) Leave(ctx context.Context, pool string, quietly bool) (Summary, error) {
	s, err := d.openNamed(ctx, pool)
	if err != nil {
		return Summary{}, err
	}
	if !quietly {
		err := s.healing(ctx, func() error { return s.stepDown(ctx, ports.Removed) })
		if err != nil && !errors.Is(err, wire.ErrRemoved) {
			return Summary{}, ifPassing(err, "check the network and the relay, then run this command again")
		}
	}
	summary, err := summaryOf(ctx, d.Store, s.pool)
	if err != nil {
		return Summary{}, err
	}
	return summary, d.Store.Update(ctx, func(tx ports.LocalTx) error {
		if err := d.Keys.DeleteBookmark(s.pool); err != nil {
			return err
		}
		return tx.ReplicaWriter().Delete(ctx, s.pool)
	})
}
