package cli

import (
	"context"

	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type memberArguments struct {
	Pool   string `arg:"" help:"The pool's name or ID."`
	Device string `arg:"" help:"The device's name or ID."`
}

type poolRoleCommand struct {
	memberArguments
	Role ports.MemberRole `arg:"" enum:"owner,writer,reader" help:"The new role: owner, writer or reader."`
}

func (c *poolRoleCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	return c.setRole(ctx, terminal, device, c.Role)
}

type poolRemoveCommand struct{ memberArguments }

func (c *poolRemoveCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	return c.setRole(ctx, terminal, device, ports.Removed)
}

func (a memberArguments) setRole(ctx context.Context, terminal *Terminal, device *replica.Device, role ports.MemberRole) error {
	pool, subject, err := device.SetRole(ctx, a.Pool, a.Device, role)
	if err != nil {
		return err
	}
	shown := struct {
		Pool   ports.PoolID     `json:"pool"`
		Device ports.DeviceID   `json:"device"`
		Name   string           `json:"name"`
		Role   ports.MemberRole `json:"role"`
	}{pool.Pool, subject.Key.DeviceID(), subject.Name, subject.Role}
	return printChange(ctx, terminal, device, pool, shown, func(p *page) {
		if role == ports.Removed {
			p.linef("%s (%s) is removed from %s. It keeps what it has read, and gets nothing new.", shown.Name, shown.Device, pool.Name)
		} else {
			p.linef("%s (%s) is in %s as %s.", shown.Name, shown.Device, pool.Name, role)
		}
	})
}

// printChange reports a change to a pool's chain, which may have brought a new
// recovery key.
func printChange(ctx context.Context, terminal *Terminal, device *replica.Device, pool replica.Summary, shown any, describe func(*page)) error {
	unexported, err := replica.Unexported(ctx, device.Store, device.Keys, pool.Pool)
	if err != nil {
		return err
	}
	return terminal.print(shown, func(p *page) {
		if describe(p); unexported {
			p.next("The pool's recovery key is on this device only; any file that you exported before no longer works. Export it:", pool.ExportCommand())
		} else {
			p.next("See who is in the pool:", "tarn pool members "+pool.Handle)
		}
	})
}

type poolRotateCommand struct {
	Pool string `arg:"" help:"The pool's name or ID."`
}

func (c *poolRotateCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	pool, err := device.Rotate(ctx, c.Pool)
	if err != nil {
		return err
	}
	return printChange(ctx, terminal, device, pool, poolOf(pool), func(p *page) {
		p.linef("Pool %s has a new key. Its members get it when they next sync.", pool.Name)
	})
}

type poolLeaveCommand struct {
	Pool  string `arg:"" help:"The pool's name or ID."`
	Local bool   `help:"Only drop the pool from this device, without telling its relay."`
}

func (c *poolLeaveCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	pool, err := device.Leave(ctx, c.Pool, c.Local)
	if err != nil {
		return err
	}
	if pool.Outbox > 0 {
		terminal.notef("warning: %d changes never reached the pool; they stay on this device", pool.Outbox)
	}
	pool.Role = ports.Removed
	return terminal.print(poolOf(pool), func(p *page) {
		p.linef("This device has left %s, and keeps its memories.", pool.Handle)
		p.next("See the pools that remain:", "tarn pool list")
	})
}

type poolRelocateCommand struct {
	Pool      string `arg:"" help:"The pool's name or ID."`
	Relay     string `arg:"" name:"url" help:"The relay's URL, which may be the present one."`
	Grant     string `placeholder:"CODE" help:"A grant, if the relay lacks the pool; - reads it from stdin (default: $$TARN_GRANT, or the operator token)."`
	Replace   bool   `help:"As an owner with a grant, replace a list of members that contradicts this device's."`
	AllowHTTP bool   `name:"allow-http" help:"Allow plain HTTP to this relay outside loopback and tailnet addresses."`
}

func (c *poolRelocateCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	grant, err := terminal.secret(c.Grant, "TARN_GRANT")
	if err != nil {
		return err
	}
	pool, err := device.Relocate(ctx, replica.Relocation{
		Pool: c.Pool, Relay: ports.RelayAddress{URL: c.Relay, AllowHTTP: c.AllowHTTP}, Grant: grant, Replace: c.Replace,
	})
	if err != nil {
		return err
	}
	return syncOne(ctx, terminal, device, pool, func(p *page, result replica.Result) {
		p.linef("Pool %s is on %s, with every record that this device has.", result.Name, result.Relay.URL)
		if c.Replace {
			p.next("Each device that reports membership_fork runs:", "tarn repair")
		} else {
			p.next("If the URL is new, every other member runs:", "tarn pool relocate "+result.Pool.String()+" "+result.Relay.URL)
		}
	})
}
