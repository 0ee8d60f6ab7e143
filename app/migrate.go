package app

import (
	"context"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
)

func newMigratingOpener(open ports.Opener) migrate.Opener {
	return migrate.Opener{Open: open, Histories: schema.History}
}

// localDatabase is the instance's database: migrated, and open until the
// command ends.
type localDatabase struct{ ports.Database }

func openLocal(ctx context.Context, lifecycle fx.Lifecycle, opener migrate.Opener, config ports.Config) (localDatabase, error) {
	db, err := opener.Ready(ctx, migrate.LocalTarget(config.Database.Local))
	if err == nil {
		lifecycle.Append(fx.StopHook(db.Close))
	}
	return localDatabase{db}, err
}

func newRelayOpener(opener migrate.Opener) ports.RelayOpener {
	return func(ctx context.Context, shard ports.ShardConfig) (ports.Database, error) {
		return opener.Ready(ctx, migrate.RelayTarget(shard))
	}
}
