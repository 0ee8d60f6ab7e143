package cli

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/domain/replica"
)

type poolInvitationsCommand struct {
	Pool string `arg:"" help:"The pool's name or ID."`
}

func (c *poolInvitationsCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	pool, _, err := replica.Members(ctx, device.Store, c.Pool)
	if err != nil {
		return err
	}
	open, err := device.Invitations(ctx, pool.Pool)
	if err != nil {
		return err
	}
	return terminal.print(map[string][]replica.OpenInvitation{"invitations": open}, func(p *page) {
		if len(open) == 0 {
			p.linef("No invitation of this device to %s is open.", pool.Name)
			return
		}
		p.row("ID", "ROLE", "EXPIRES")
		for _, invitation := range open {
			p.row(invitation.ID, invitation.Role, invitation.ExpiresAt.Local().Format(time.DateTime))
		}
		p.next("To take one back:", "tarn pool revoke "+pool.Handle+" ID")
	})
}

type poolRevokeCommand struct {
	Pool       string `arg:"" help:"The pool's name or ID."`
	Invitation string `arg:"" help:"Its code, or the ID that tarn pool invitations shows."`
}

func (c *poolRevokeCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device) error {
	revoked, err := device.Revoke(ctx, c.Pool, c.Invitation)
	if err != nil {
		return err
	}
	return terminal.print(revoked, func(p *page) {
		p.linef("Revoked %s. Its code lets nobody in.", revoked.ID)
		if !revoked.Told {
			p.next("The relay could not be told, so a device that uses the code waits until you run:", "tarn sync")
		}
	})
}
