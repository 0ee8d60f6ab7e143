package app

import (
	"context"
	"slices"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/lineagefile"
	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/adapters/sqlite"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/ports"
)

func databaseModule() fx.Option {
	return fx.Provide(
		driver(sqlite.Driver{}),
		driver(postgres.Driver{}),
		func(home ports.Home) ports.LineageStore { return lineagefile.New(home) },
		newOpener,
		newMigratingOpener,
		openLocal,
		newRelayOpener,
	)
}

func driver(d ports.Driver) fx.Annotated {
	return fx.Annotated{Group: "drivers", Target: func() ports.Driver { return d }}
}

type drivers struct {
	fx.In
	All []ports.Driver `group:"drivers"`
}

// newOpener chooses a driver by each URL's scheme.
func newOpener(drivers drivers, lineages ports.LineageStore, clock ports.Clock) ports.Opener {
	return func(ctx context.Context, options ports.OpenOptions) (ports.Database, error) {
		options.Guard = failover.NewGuard(options.DatabaseConfig, lineages, clock)
		for _, driver := range drivers.All {
			if slices.Contains(driver.Schemes(), options.URL.Scheme()) {
				return driver.Open(ctx, options)
			}
		}
		return nil, ports.ErrConfig.Withf("no storage driver reads %s", options.URL).
			WithHint("write sqlite:///absolute/path.db or postgres://user@host/database")
	}
}
