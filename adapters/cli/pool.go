package cli

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"time"

	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type poolCommand struct {
	Create  poolCreateCommand  `cmd:"" help:"Create a pool on a relay, with this device as its owner."`
	Invite  poolInviteCommand  `cmd:"" help:"Print a code that lets one device join, and wait for it."`
	Join    poolJoinCommand    `cmd:"" help:"Join a pool with an invitation code."`
	Link    poolLinkCommand    `cmd:"" help:"Send this project's new memories to a pool."`
	Unlink  poolUnlinkCommand  `cmd:"" help:"Keep this project's new memories private again."`
	List    poolListCommand    `cmd:"" creates:"no" help:"List this device's pools."`
	Members poolMembersCommand `cmd:"" creates:"no" help:"List a pool's devices, as of the last sync."`

	Invitations poolInvitationsCommand `cmd:"" creates:"no" help:"List this device's open invitations to a pool."`
	Revoke      poolRevokeCommand      `cmd:"" help:"Take an invitation back."`

	Role     poolRoleCommand     `cmd:"" help:"Change a device's role."`
	Remove   poolRemoveCommand   `cmd:"" help:"Remove a device, and give the pool a key that it lacks."`
	Rotate   poolRotateCommand   `cmd:"" help:"Give a pool a new key."`
	Leave    poolLeaveCommand    `cmd:"" help:"Take this device out of a pool for good. Its memories stay."`
	Relocate poolRelocateCommand `cmd:"" help:"Move a pool to another relay, or put it back on one that lost it."`
	Recovery poolRecoveryCommand `cmd:"" help:"Export or use the key that brings back a pool whose owners are lost."`
}

const createExample = "tarn pool create NAME --relay URL"

// entryFlags are shared by the two ways into a pool.
type entryFlags struct {
	DeviceName string `name:"name" placeholder:"DEVICE" help:"The name under which teammates see this device (default: the last one given, or the host name)."`
	AllowHTTP  bool   `name:"allow-http" help:"Allow plain HTTP to this relay outside loopback and tailnet addresses."`
}

type poolCreateCommand struct {
	Pool  string `arg:"" name:"name" help:"The pool's name. The relay cannot read it."`
	Relay string `required:"" placeholder:"URL" help:"The relay's URL."`
	Grant string `placeholder:"CODE" help:"A grant from the relay's operator; - reads it from stdin (default: $$TARN_GRANT, or the operator token)."`
	entryFlags
}

func (c *poolCreateCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	grant, err := terminal.secret(c.Grant, "TARN_GRANT")
	if err != nil {
		return err
	}
	pool, err := device.Create(ctx, replica.Founding{
		Name: c.Pool, Relay: ports.RelayAddress{URL: c.Relay, AllowHTTP: c.AllowHTTP}, Grant: grant, DeviceName: c.DeviceName,
	})
	if err != nil {
		return err
	}
	return terminal.print(poolOf(pool), func(p *page) {
		p.linef("Pool %s (%s) is ready on %s.", pool.Name, pool.Pool, pool.Relay.URL)
		p.next("Invite a teammate:", "tarn pool invite "+pool.Handle)
	})
}

type poolInviteCommand struct {
	Pool   string           `arg:"" help:"The pool's name or ID."`
	Role   ports.MemberRole `enum:"owner,writer,reader" default:"writer" placeholder:"ROLE" help:"The newcomer's role: owner, writer or reader (default writer)."`
	NoWait bool             `help:"Return at once; a later sync of this device lets the newcomer in."`
}

func (c *poolInviteCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	invitation, err := device.Invite(ctx, c.Pool, c.Role)
	if err != nil {
		return err
	}
	shown := struct {
		ID        replica.InvitationID `json:"id"`
		Code      string               `json:"code"`
		Pool      ports.PoolID         `json:"pool"`
		Role      ports.MemberRole     `json:"role"`
		ExpiresAt time.Time            `json:"expires_at"`
	}{invitation.ID, invitation.Code, invitation.Pool.Pool, invitation.Role, invitation.ExpiresAt.UTC().Truncate(time.Second)}
	if err := terminal.print(shown, func(p *page) {
		p.linef("This code lets one device into %s as %s, within 24 hours. Send it privately.", invitation.Pool.Name, invitation.Role)
		if relay, _ := url.Parse(invitation.Pool.Relay.URL); relay != nil && checkLoopback(net.JoinHostPort(relay.Hostname(), "0")) == nil {
			p.linef("It leads to %s, so it works only on this machine. For others, have the relay listen where they reach it,", relay)
			p.linef("run `tarn pool relocate %s URL`, and invite again.", invitation.Pool.Handle)
		}
		p.next("On the other device, run:", invitation.JoinCommand("pool"))
		if c.NoWait {
			p.next("After that, let it in from here:", "tarn sync")
		}
	}); err != nil || c.NoWait {
		return err
	}
	terminal.notef("\nWaiting for the other device. If you stop this, `tarn sync` lets it in later.")
	newcomer, err := device.AwaitNewcomer(ctx, invitation)
	if err != nil {
		return printedResult{stoppedWaiting(ctx, err, "the code stays valid: once it is used, run `tarn sync`; or take it back with `tarn pool revoke "+
			invitation.Pool.Handle+" "+string(invitation.ID)+"`")}
	}
	if terminal.JSON {
		terminal.notef("%s", joined(newcomer, invitation.Pool))
		return nil
	}
	return terminal.print(nil, func(p *page) {
		p.linef("%s", joined(newcomer, invitation.Pool))
		p.next("Share a memory:", shareExample(invitation.Pool))
	})
}

func joined(peer ports.Peer, pool replica.Summary) string {
	return peer.Name + " (" + string(peer.Key.DeviceID()) + ") joined " + pool.Name + " as " + string(peer.Role) + "."
}

func shareExample(pool replica.Summary) string {
	return `tarn remember "TEXT" --pool ` + pool.Handle + " && tarn sync"
}

// stoppedWaiting gives an interrupted wait its own next step.
func stoppedWaiting(ctx context.Context, err error, hint string) error {
	if ctx.Err() != nil {
		return errInterrupted.WithHint("%s", hint)
	}
	return err
}

type poolJoinCommand struct {
	Code   []string `arg:"" optional:"" help:"The invitation; - reads it from stdin (default: $$TARN_INVITATION)."`
	NoWait bool     `help:"Return at once; later syncs finish the joining."`
	entryFlags
}

func (c *poolJoinCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	code, err := terminal.invitation(c.Code)
	if err != nil {
		return err
	}
	pool, err := device.Join(ctx, replica.Joining{Invitation: code, AllowHTTP: c.AllowHTTP, DeviceName: c.DeviceName})
	if err != nil {
		return err
	}
	if c.NoWait {
		return terminal.print(poolOf(pool), func(p *page) {
			if pool.State == ports.ReplicaActive {
				p.linef("This device is in %s as %s.", pool.Name, pool.Role)
			} else {
				p.linef("Asked to join %s. The inviting device lets this one in when it next syncs.", pool.Pool)
			}
			p.next("Then take in the pool's memories:", "tarn sync")
		})
	}
	if pool.State != ports.ReplicaActive {
		terminal.notef("Waiting for the inviting device, which must be in `tarn pool invite` or run `tarn sync`.")
		if err := device.AwaitAdmission(ctx, pool.Pool); err != nil {
			return stoppedWaiting(ctx, err, "the claim stands; `tarn sync` finishes the joining")
		}
	}
	return syncOne(ctx, terminal, device, pool.Pool, func(p *page, result replica.Result) {
		p.linef("This device is in %s as %s, and pulled %d.", result.Name, result.Role, result.Pulled)
		p.next("Ask the pool something:", `tarn recall search "QUESTION"`)
	})
}

// syncOne ends a command with a sync of its pool.
func syncOne(ctx context.Context, terminal *Terminal, device *replica.Device, pool ports.PoolID, describe func(*page, replica.Result)) error {
	results, err := runSync(ctx, terminal, device, pool)
	if err != nil {
		return err
	}
	result := results[0]
	if result.Err != nil {
		return poolFailure(result)
	}
	return terminal.print(syncedPoolOf(result), func(p *page) { describe(p, result) })
}

// poolJSON is a pool as every command shows it.
type poolJSON struct {
	ID          ports.PoolID       `json:"id"`
	Name        string             `json:"name"`
	State       ports.ReplicaState `json:"state"`
	Role        ports.MemberRole   `json:"role"`
	Relay       string             `json:"relay"`
	Members     int                `json:"members"`
	Outbox      int64              `json:"outbox"`
	Quarantined int64              `json:"quarantined"`
	Postponed   int64              `json:"postponed"`
	SyncedAt    time.Time          `json:"synced_at,omitzero"`
	Lag         *int64             `json:"lag_seconds,omitempty"`
}

func poolOf(pool replica.Summary) poolJSON {
	var lag *int64
	if !pool.SyncedAt.IsZero() {
		lag = new(int64(lagOf(pool).Seconds()))
	}
	return poolJSON{
		ID: pool.Pool, Name: pool.Name, State: pool.State, Role: pool.Role, Relay: pool.Relay.URL, Members: pool.Members,
		Outbox: pool.Outbox, Quarantined: pool.Quarantined, Postponed: pool.Postponed, SyncedAt: pool.SyncedAt, Lag: lag,
	}
}

// lagOf is how long ago the pool was last known to be in sync.
func lagOf(pool replica.Summary) time.Duration {
	return max(time.Since(pool.SyncedAt), 0).Truncate(time.Second)
}

// standing is the device's role in a pool, or what it still waits for.
func standing(pool replica.Summary) string {
	if pool.State == ports.ReplicaActive {
		return string(pool.Role)
	}
	return string(pool.State)
}

type poolListCommand struct{}

func (poolListCommand) Run(ctx context.Context, terminal *Terminal, store ports.LocalStore) error {
	pools, err := replica.Pools(ctx, store)
	if err != nil {
		return err
	}
	return terminal.print(map[string][]poolJSON{"pools": ports.Map(pools, poolOf)}, func(p *page) {
		if len(pools) == 0 {
			noPools(p)
			return
		}
		p.row("NAME", "ID", "ROLE", "MEMBERS", "RELAY")
		for _, pool := range pools {
			p.row(cmp.Or(pool.Name, "-"), pool.Pool, standing(pool), pool.Members, pool.Relay.URL)
		}
		p.next("Send and receive memories:", "tarn sync")
	})
}

func noPools(p *page) {
	p.linef("This device is in no pool.")
	p.next("Join one with `tarn pool join CODE`, or create one:", createExample)
}

type poolMembersCommand struct {
	Pool string `arg:"" help:"The pool's name or ID."`
}

func (c *poolMembersCommand) Run(ctx context.Context, terminal *Terminal, store ports.LocalStore) error {
	pool, peers, err := replica.Members(ctx, store, c.Pool)
	if err != nil {
		return err
	}
	type member struct {
		Device ports.DeviceID   `json:"device"`
		Name   string           `json:"name"`
		Role   ports.MemberRole `json:"role"`
		Joined time.Time        `json:"joined"`
		Self   bool             `json:"self"`
	}
	members := make([]member, len(peers))
	for i, peer := range peers {
		members[i] = member{peer.Key.DeviceID(), peer.Name, peer.Role, peer.Joined, peer.Key == pool.Device}
	}
	return terminal.print(map[string][]member{"members": members}, func(p *page) {
		p.row("NAME", "DEVICE", "ROLE", "JOINED")
		for _, m := range members {
			joined := m.Joined.Local().Format(time.DateOnly)
			if m.Self {
				joined += " (this device)"
			}
			p.row(m.Name, m.Device, m.Role, joined)
		}
		if pool.Role == ports.Owner {
			p.next("Add a device:", "tarn pool invite "+pool.Handle)
		} else {
			p.next("Bring this list up to date:", "tarn sync")
		}
	})
}
