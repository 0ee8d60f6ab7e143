package cli

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

type haAcceptCommand struct {
	Database string `required:"" placeholder:"NAME" help:"The database: local, control or a shard's name."`
}

type acceptedJSON struct {
	Database string     `json:"database"`
	Primary  ports.Host `json:"primary"`
	ports.Lineage
	Changed bool `json:"changed"`
}

func (c *haAcceptCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, opener migrate.Opener, store ports.LineageStore) error {
	targets, err := databaseChoice{Database: c.Database}.targets(config)
	if err != nil {
		return err
	}
	target := targets[0]
	migrator, err := opener.Migrator(ctx, target)
	if err != nil {
		return err
	}
	health := migrator.Database.Health(ctx)
	if err := migrator.Database.Close(); err != nil || health.Server == nil && health.Problem != nil {
		return errors.Join(health.Problem, err)
	}
	if health.Server == nil {
		return ports.ErrUsage.Withf("database %s is a file, which has no timeline to accept", target.Name).
			WithHint("give the name of a PostgreSQL database")
	}
	shown := acceptedJSON{Database: target.Name, Primary: health.Server.Primary, Lineage: health.Server.Lineage}
	if shown.Changed, err = failover.Accept(store, *health.Server); err != nil {
		return err
	}
	return terminal.print(shown, func(p *page) {
		if !shown.Changed {
			p.linef("Nothing to accept: %s is on timeline %d of system %s, as expected.", shown.Primary, shown.Timeline, shown.System)
			return
		}
		p.linef("Accepted timeline %d of system %s on %s.", shown.Timeline, shown.System, shown.Primary)
		p.linef("This machine's processes write to it again. Run this on every other machine that uses it.")
	})
}
