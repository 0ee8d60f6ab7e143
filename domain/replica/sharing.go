package replica

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Sharing implements [ports.Sharing]. It needs neither key nor network.
type Sharing struct{}

// WritablePool implements [ports.Sharing].
func (Sharing) WritablePool(ctx context.Context, view ports.LocalView, nameOrID string) (ports.PoolID, error) {
	replica, err := findActive(ctx, view, nameOrID)
	if err != nil {
		return ports.PoolID{}, err
	}
	return replica.Pool, mayWrite(replica.Role)
}

func mayWrite(role ports.MemberRole) error {
	switch {
	case role.CanWrite():
		return nil
	case role.CanRead():
		return wire.ErrRole.Withf("this device may only read the pool")
	}
	return wire.ErrRemoved
}

// Queue implements [ports.Sharing].
func (Sharing) Queue(ctx context.Context, tx ports.LocalTx, pool ports.PoolID, operations [][]byte) error {
	for _, operation := range operations {
		if len(operation)+envelope.Overhead > wire.MaxRecordBytes {
			return wire.ErrTooLarge.Withf("a shared memory must fit a record of 1 MiB").WithHint("share less at once")
		}
	}
	return tx.OutboxWriter().Add(ctx, pool, operations)
}

// Withdraw implements [ports.Sharing]. An envelope that is already sealed stays:
// the relay may have it, and the next one names it.
func (Sharing) Withdraw(ctx context.Context, tx ports.LocalTx, pool ports.PoolID, unwanted func([]byte) bool, substitute []byte) error {
	const atOnce = 64
	for after := int64(0); ; {
		waiting, err := tx.Outbox().Oldest(ctx, pool, after, atOnce)
		if err != nil || len(waiting) == 0 {
			return err
		}
		for _, item := range waiting {
			if after = item.Position; unwanted(item.Operation) {
				if err := tx.OutboxWriter().Rewrite(ctx, pool, item.Position, substitute); err != nil {
					return err
				}
			}
		}
	}
}

// Pool implements [ports.Sharing].
func (Sharing) Pool(ctx context.Context, view ports.LocalView, nameOrID string) (ports.PoolID, ports.MemberRole, error) {
	replica, err := findActive(ctx, view, nameOrID)
	return replica.Pool, replica.Role, err
}

// DeviceNames implements [ports.Sharing].
func (Sharing) DeviceNames(ctx context.Context, view ports.LocalView) (map[ports.PublicKey]string, error) {
	replicas, err := view.Replicas().List(ctx)
	if err != nil {
		return nil, err
	}
	names := map[ports.PublicKey]string{}
	for _, replica := range replicas {
		peers, err := view.Rosters().Peers(ctx, replica.Pool)
		if err != nil {
			return nil, err
		}
		for _, peer := range peers {
			names[peer.Key] = cmp.Or(names[peer.Key], peer.Name)
		}
	}
	return names, nil
}

// findActive returns the pool that an ID or a name stands for. IDs come first,
// so that no pool's name can pass for another's ID.
func findActive(ctx context.Context, view ports.LocalView, nameOrID string) (ports.Replica, error) {
	id, isID := ports.ParsePoolID(nameOrID)
	if isID {
		if replica, err := view.Replicas().Get(ctx, id); !errors.Is(err, ports.ErrNoRow) && (err != nil || replica.State == ports.ReplicaActive) {
			return replica, err
		}
	}
	replicas, err := view.Replicas().List(ctx)
	if err != nil {
		return ports.Replica{}, err
	}
	var found ports.Replica
	var active []string
	joining := false
	for _, replica := range replicas {
		joining = joining || replica.State == ports.ReplicaJoining
		switch named := !isID && replica.Name != "" && replica.Name == nameOrID; {
		case !named && (!isID || replica.Pool != id):
		case replica.State == ports.ReplicaActive:
			found, active = replica, append(active, replica.Pool.String())
		case len(active) == 0:
			found = replica
		}
	}
	unknown := ErrPoolUnknown.Withf("this device is in no pool %.200q", nameOrID)
	switch {
	case len(active) == 1:
		return found, nil
	case len(active) > 1:
		return ports.Replica{}, ErrPoolAmbiguous.Withf("%d pools are named %q", len(active), nameOrID).WithHint("give one of their IDs: %s", strings.Join(active, ", "))
	case found.State != "":
		return ports.Replica{}, ErrPoolPending.Withf("this device is still %s pool %q", found.State, nameOrID)
	case joining:
		return ports.Replica{}, unknown.WithHint("a pool that it is joining has no name yet; run `tarn sync`")
	}
	return ports.Replica{}, unknown
}
