package pool

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const cachedRosters = 1 << 14

// roster is a pool's devices at one reading of its change counter.
type roster struct {
	changes ports.Change
	chain   ports.ChainHead // a restored counter may come to the same reading again
	devices map[ports.PublicKey]ports.Device
}

// A right says whether a role allows a request.
type right func(ports.MemberRole) bool

var (
	toRead   right = ports.MemberRole.CanRead
	toWrite  right = ports.MemberRole.CanWrite
	toInvite right = func(role ports.MemberRole) bool { return role == ports.Owner }
)

func (r *roster) authorize(key ports.PublicKey, needs right) error {
	switch device := r.devices[key]; {
	case device.Role == "":
		return wire.ErrNotMember
	case device.Role == ports.Removed:
		return wire.ErrRemoved
	case device.Suspended:
		return wire.ErrSuspended
	case !needs(device.Role):
		return wire.ErrRole
	}
	return nil
}

// rosters spares most transactions the reading of their pool's devices.
type rosters struct {
	cache *lru.Cache[ports.PoolID, *roster]
}

func newRosters() *rosters { return &rosters{newCache[ports.PoolID, *roster](cachedRosters)} }

// at returns the roster that goes with state, which read can supply.
func (r *rosters) at(state ports.PoolState, read func(ports.PoolID) ([]ports.Device, error)) (*roster, error) {
	if cached, ok := r.cache.Get(state.ID); ok && cached.changes == state.Changes && cached.chain == state.Heads.Chain {
		return cached, nil
	}
	devices, err := read(state.ID)
	if err != nil {
		return nil, err
	}
	current := &roster{state.Changes, state.Heads.Chain, make(map[ports.PublicKey]ports.Device, len(devices))}
	for _, device := range devices {
		current.devices[device.Key] = device
	}
	r.cache.Add(state.ID, current)
	return current, nil
}

func (r *rosters) read(ctx context.Context, state ports.PoolState, view ports.MemberView) (*roster, error) {
	return r.at(state, func(ports.PoolID) ([]ports.Device, error) { return view.Devices(ctx, 0) })
}

// authorize checks a device against the state that a transaction sees.
func (r *rosters) authorize(ctx context.Context, state ports.PoolState, view ports.MemberView, key ports.PublicKey, needs right) error {
	current, err := r.read(ctx, state, view)
	if err != nil {
		return err
	}
	return current.authorize(key, needs)
}

// knew reports whether the device was a member when the pool was last read.
func (r *rosters) knew(pool ports.PoolID, key ports.PublicKey) bool {
	cached, ok := r.cache.Get(pool)
	return ok && cached.authorize(key, toRead) == nil
}
