package cli

import (
	"context"

	"github.com/tarnmem/tarn/domain/service"
)

type serviceCommand struct {
	Install serviceInstallCommand `cmd:"" help:"Start it now and at each login, or restart it after an upgrade."`
	Remove  serviceRemoveCommand  `cmd:"" help:"Stop it for good. Memories and settings stay."`
	Status  serviceStatusCommand  `cmd:"" help:"Show whether it is installed and running."`
}

type serviceInstallCommand struct {
	Listen string `placeholder:"ADDR" help:"Loopback address for it to listen on (default 127.0.0.1:7421)."`
}

func (c serviceInstallCommand) Run(ctx context.Context, terminal *Terminal, installer service.Installer, definition service.Definition) error {
	if c.Listen != "" {
		if err := checkLoopback(c.Listen); err != nil {
			return err
		}
		definition.Command = append(definition.Command, "--listen", c.Listen)
	}
	if err := installer.Install(ctx, definition); err != nil {
		return err
	}
	return serviceStatusCommand{}.Run(ctx, terminal, installer)
}

type serviceRemoveCommand struct{}

func (serviceRemoveCommand) Run(ctx context.Context, terminal *Terminal, installer service.Installer) error {
	removed, err := installer.Remove(ctx)
	if err != nil {
		return err
	}
	return terminal.print(map[string]bool{"removed": removed}, func(p *page) {
		if removed {
			p.linef("Stopped the service, and removed %s", installer.Manager.File())
		} else {
			p.linef("No service is installed.")
		}
	})
}

type serviceStatusCommand struct{}

func (serviceStatusCommand) Run(ctx context.Context, terminal *Terminal, installer service.Installer) error {
	status, err := installer.Status(ctx)
	if err != nil {
		return err
	}
	return terminal.print(status, func(p *page) {
		if !status.Installed {
			p.linef("No service is installed.")
			p.next("To keep `tarn serve local` running:", "tarn service install")
			return
		}
		if status.Running {
			p.linef("The service is running.")
		} else {
			p.linef("The service is installed, but not running.")
		}
		p.linef("Definition: %s", status.File)
		p.next("Its log:", installer.Manager.Logs())
	})
}
