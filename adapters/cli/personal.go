package cli

import (
	"context"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/personal"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type personalCommand struct {
	Enable  personalEnableCommand  `cmd:"" help:"Host a relay for your own devices, inside tarn serve local."`
	Invite  personalInviteCommand  `cmd:"" help:"Print a code for another of your devices."`
	Join    personalJoinCommand    `cmd:"" help:"Share all memories with the device that made a code."`
	Disable personalDisableCommand `cmd:"" help:"Take this device out of personal sync. Its memories stay."`
}

type personalJSON struct {
	poolJSON
	Shared int `json:"shared"`
}

type personalEnableCommand struct {
	Listen string `placeholder:"ADDR" help:"The IP address to listen on, with or without a port (default: what tailscale ip prints, port 7422)."`
	entryFlags
}

func (c personalEnableCommand) Run(ctx context.Context, terminal *Terminal, sync personal.Sync) error {
	state, err := sync.Enable(ctx, c.Listen, c.AllowHTTP, c.DeviceName)
	if err != nil {
		return err
	}
	return terminal.print(personalJSON{poolOf(state.Pool), state.Shared}, func(p *page) {
		p.linef("Personal sync is on, at %s. Older memories shared: %d.", state.Pool.Relay.URL, state.Shared)
		p.next("Keep this running, since the relay is inside it:", "tarn serve local")
		p.next("Then add another of your devices:", "tarn personal invite")
	})
}

type personalInviteCommand struct{}

func (personalInviteCommand) Run(ctx context.Context, terminal *Terminal, sync personal.Sync) error {
	invitation, err := sync.Invite(ctx)
	if err != nil {
		return err
	}
	shown := struct {
		Code      string    `json:"code"`
		ExpiresAt time.Time `json:"expires_at"`
	}{invitation.Code, invitation.ExpiresAt.UTC().Truncate(time.Second)}
	return terminal.print(shown, func(p *page) {
		p.linef("This code gives one device all of your memories, within 24 hours. Send it privately.")
		p.next("While `tarn serve local` runs here, run on the other device:", invitation.JoinCommand("personal"))
	})
}

type personalJoinCommand struct {
	Code []string `arg:"" optional:"" help:"The invitation; - reads it from stdin (default: $$TARN_INVITATION)."`
	entryFlags
}

func (c personalJoinCommand) Run(ctx context.Context, terminal *Terminal, sync personal.Sync) error {
	code, err := terminal.invitation(c.Code)
	if err != nil {
		return err
	}
	state, err := sync.Join(ctx, replica.Joining{Invitation: code, AllowHTTP: c.AllowHTTP, DeviceName: c.DeviceName}, func() {
		terminal.notef("Waiting for the inviting device, where `tarn serve local` must be running.")
	})
	if err != nil {
		return stoppedWaiting(ctx, err, "run this command again to finish")
	}
	return syncOne(ctx, terminal, sync.Device, state.Pool.Pool, func(p *page, result replica.Result) {
		p.linef("Personal sync is on: pushed %d, pulled %d.", result.Pushed, result.Pulled)
		p.next("Hooks sync from now on. To sync at once, keep this running:", "tarn serve local")
	})
}

type personalDisableCommand struct{}

func (personalDisableCommand) Run(ctx context.Context, terminal *Terminal, sync personal.Sync) error {
	wasOn, err := sync.Disable(ctx)
	if err != nil {
		return err
	}
	return terminal.print(map[string]bool{"changed": wasOn}, func(p *page) {
		if wasOn {
			p.linef("Personal sync is off on this device. Its memories stay.")
		} else {
			p.linef("Personal sync was not on.")
		}
	})
}

// invitation takes a code that pasting has split into several arguments.
func (t *Terminal) invitation(pieces []string) (string, error) {
	code, err := t.secret(strings.Join(pieces, ""), "TARN_INVITATION")
	if err == nil && code == "" {
		err = ports.ErrUsage.Withf("no invitation was given").WithHint("give the code as an argument, in TARN_INVITATION, or on stdin with - in its place")
	}
	return code, err
}
