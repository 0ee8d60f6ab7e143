// Package personal keeps all of one person's memories on all of their devices,
// through a pool on a relay that one of them hosts.
package personal

import (
	"context"
	"net/netip"
	"slices"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

const (
	poolName    = "personal"
	defaultPort = 7422
)

// Why a command cannot go on.
var (
	ErrOff         = ports.NewError(ports.Conflict, "personal_sync_off", "personal sync is off", "run `tarn personal enable` on the device that is to host it")
	ErrOn          = ports.NewError(ports.Conflict, "personal_sync_on", "personal sync is on already, through another address", "run `tarn personal disable` first")
	ErrNotPersonal = ports.NewError(ports.Invalid, "not_personal", "", "use a code from `tarn personal invite`")
	ErrAddress     = ports.NewError(ports.Invalid, "listen_invalid", "that is no address that other devices can reach", "give one IP address of this machine, like 100.64.0.7 or 100.64.0.7:7422")
)

// A Host runs this device's personal relay.
type Host interface {
	// Address returns where the relay listens, or nothing if there is none.
	Address() (string, error)
	// Tailnet returns this machine's Tailscale address.
	Tailnet(ctx context.Context) (netip.Addr, error)
	// While makes sure that the relay runs during work. A new one listens on
	// address, whose port may be 0.
	While(ctx context.Context, address string, work func() error) error
	// Grant returns the code of a new grant.
	Grant(ctx context.Context) (string, error)
	// Remove stops the relay, and deletes its address and its files.
	Remove(ctx context.Context) error
}

// Sync is this device's part in personal sync.
type Sync struct {
	Device *replica.Device
	Keeper *memory.Keeper
	Host   Host
}

// State is where personal sync stands after a command.
type State struct {
	Pool   replica.Summary
	Shared int // older memories that were new to the pool
}

// Enable makes this device the host. Run again, it finishes what is left to do.
func (s Sync) Enable(ctx context.Context, listen string, allowHTTP bool, deviceName string) (state State, err error) {
	address, err := s.chooseAddress(ctx, listen, allowHTTP)
	if err != nil {
		return state, err
	}
	err = s.Host.While(ctx, address, func() error {
		if address, err = s.Host.Address(); err != nil {
			return err
		}
		pools, err := replica.Pools(ctx, s.Device.Store)
		if err != nil {
			return err
		}
		relay := ports.RelayAddress{URL: "http://" + address, AllowHTTP: allowHTTP}
		if i := slices.IndexFunc(pools, func(p replica.Summary) bool {
			return p.Relay.URL == relay.URL && p.Name == poolName && p.State == ports.ReplicaActive
		}); i >= 0 {
			state.Pool = pools[i]
			return nil
		}
		grant, err := s.Host.Grant(ctx)
		if err == nil {
			state.Pool, err = s.Device.Create(ctx, replica.Founding{Name: poolName, Relay: relay, Grant: grant, DeviceName: deviceName})
		}
		return err
	})
	if err != nil {
		return state, err
	}
	state.Shared, err = s.link(ctx, state.Pool.Pool)
	return state, err
}

func (s Sync) chooseAddress(ctx context.Context, listen string, allowHTTP bool) (string, error) {
	hosted, err := s.Host.Address()
	if err != nil || hosted != "" && listen == "" {
		return hosted, err
	}
	if pool, err := s.pool(ctx); err != nil {
		return "", err
	} else if hosted == "" && pool != ports.Private {
		return "", ErrOn.Withf("personal sync is on already, and another device hosts it")
	}
	address, err := netip.ParseAddrPort(listen)
	if err != nil {
		ip, _ := netip.ParseAddr(listen)
		if listen == "" {
			if ip, err = s.Host.Tailnet(ctx); err != nil {
				return "", err
			}
		}
		address = netip.AddrPortFrom(ip, defaultPort)
	}
	if !address.IsValid() || address.Addr().IsUnspecified() {
		return "", ErrAddress
	}
	if hosted != "" && hosted != address.String() {
		return "", ErrOn.Withf("personal sync is on already, at %s", hosted)
	}
	_, err = s.Device.Dialer.Check(ports.RelayAddress{URL: "http://" + netip.AddrPortFrom(address.Addr(), defaultPort).String(), AllowHTTP: allowHTTP})
	return address.String(), err
}

func (s Sync) pool(ctx context.Context) (ports.PoolID, error) {
	links, err := s.Keeper.Links(ctx)
	return links[ports.AllProjects], err
}

// link comes before the listing, so that no memory falls between the two.
func (s Sync) link(ctx context.Context, pool ports.PoolID) (int, error) {
	if _, _, err := s.Keeper.Link(ctx, ports.AllProjects, pool.String(), nil); err != nil {
		return 0, err
	}
	older, err := s.Keeper.Unshared(ctx, ports.AllProjects, pool.String())
	if err != nil {
		return 0, err
	}
	return s.Keeper.Share(ctx, pool.String(), ports.Map(older, func(m ports.Memory) ports.MemoryID { return m.ID }))
}

// Invite makes a code for another of the person's devices. That one becomes an
// owner, so that it can forget what any of them wrote.
func (s Sync) Invite(ctx context.Context) (invitation replica.Invitation, err error) {
	pool, err := s.pool(ctx)
	if err != nil {
		return invitation, err
	} else if pool == ports.Private {
		return invitation, ErrOff
	}
	invite := func() error {
		invitation, err = s.Device.Invite(ctx, pool.String(), ports.Owner)
		return err
	}
	if address, err := s.Host.Address(); err != nil {
		return invitation, err
	} else if address != "" {
		err = s.Host.While(ctx, address, invite)
		return invitation, err
	}
	err = invite()
	return invitation, err
}

// Join claims an invitation, waits to be let in, and shares all of this device's
// own memories with that pool from then on.
func (s Sync) Join(ctx context.Context, joining replica.Joining, waiting func()) (state State, err error) {
	invitation, err := membership.ParseInvitation(joining.Invitation)
	if err != nil {
		return state, err
	}
	if pool, err := s.pool(ctx); err != nil {
		return state, err
	} else if pool != ports.Private && pool != invitation.Pool {
		return state, ErrOn
	}
	if state.Pool, err = s.Device.Join(ctx, joining); err != nil {
		return state, err
	}
	if state.Pool.State != ports.ReplicaActive {
		waiting()
		if err := s.Device.AwaitAdmission(ctx, invitation.Pool); err != nil {
			return state, err
		}
	}
	// A team's code, pasted here by mistake, must not publish every memory.
	if state.Pool, _, err = replica.Members(ctx, s.Device.Store, invitation.Pool.String()); err != nil {
		return state, err
	} else if state.Pool.Name != poolName || state.Pool.Role != ports.Owner {
		return state, ErrNotPersonal.Withf("this device has joined %q, which is not a personal pool, and shares nothing with it", state.Pool.Name)
	}
	state.Shared, err = s.link(ctx, invitation.Pool)
	return state, err
}

// Disable takes this device out of personal sync, and reports whether it was in.
// Every memory stays.
func (s Sync) Disable(ctx context.Context) (wasOn bool, _ error) {
	pool, err := s.pool(ctx)
	if err != nil {
		return false, err
	}
	if pool != ports.Private {
		if _, err := s.Device.Leave(ctx, pool.String(), true); err != nil {
			return false, err
		}
	}
	return pool != ports.Private, s.Host.Remove(ctx)
}
