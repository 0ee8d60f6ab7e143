package app

import (
	"context"
	"errors"
	"path/filepath"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/backupfile"
	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

func transferModule() fx.Option {
	return fx.Provide(
		func(opener migrate.Opener, clock ports.Clock) transfer.Copier {
			return transfer.Copier{Opener: opener, Files: backupfile.Files{}, Clock: clock}
		},
		func(copier transfer.Copier, shards *route.Shards) transfer.Schedule {
			return transfer.Schedule{Copier: copier, Shards: shards}
		},
		func(copier transfer.Copier, config ports.Config, files cli.DefaultDatabases) cli.LeftBehind {
			return func(ctx context.Context) error { return copier.LeftBehind(ctx, config.Database.Local, files.Local) }
		},
		defaultDatabases,
		newWhileNotServing,
	)
}

func defaultDatabases(home ports.Home) cli.DefaultDatabases {
	return cli.DefaultDatabases{
		Local: ports.DatabaseConfig{URL: ports.SQLiteURL(filepath.Join(home.DataDir, "tarn.db"))},
		Relay: ports.DatabaseConfig{URL: ports.SQLiteURL(filepath.Join(home.DataDir, "relay.db"))},
	}
}

func newWhileNotServing(home ports.Home) cli.WhileNotServing {
	return func(work func() error) error {
		lock, err := lockHome(home)
		if errors.Is(err, errServing) {
			return transfer.ErrInUse.Withf("`tarn serve local`, or another transfer or restore, is running for %s", home.DataDir)
		} else if err != nil {
			return err
		}
		return errors.Join(work(), lock.Close())
	}
}
