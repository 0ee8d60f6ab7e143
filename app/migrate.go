package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"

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
	target := migrate.LocalTarget(config.Database.Local)
	target.Existing = createsNothing(ctx)
	db, err := opener.Ready(ctx, target)
	if errors.Is(err, migrate.ErrEmpty) {
		db, err = openBlank(ctx, lifecycle, opener)
	}
	if err == nil {
		lifecycle.Append(fx.StopHook(db.Close))
	}
	return localDatabase{db}, err
}

// openBlank stands in for an instance that has stored nothing yet.
func openBlank(ctx context.Context, lifecycle fx.Lifecycle, opener migrate.Opener) (ports.Database, error) {
	folder, err := os.MkdirTemp("", "tarn-blank-")
	if err != nil {
		return nil, err
	}
	remove := func() error { return os.RemoveAll(folder) }
	db, err := opener.Ready(ctx, migrate.LocalTarget(ports.DatabaseConfig{URL: ports.SQLiteURL(filepath.Join(folder, "tarn.db"))}))
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	lifecycle.Append(fx.StopHook(remove))
	return db, nil
}

var errNoRelay = ports.NewError(ports.NotFound, "no_relay", "",
	"`tarn serve remote` starts one; for a relay that runs already, use its TARN_HOME or TARN_RELAY_DATABASE_URL")

func newRelayOpener(command context.Context, opener migrate.Opener) ports.RelayOpener {
	return func(ctx context.Context, shard ports.ShardConfig) (ports.Database, error) {
		target := migrate.RelayTarget(shard)
		target.Existing = createsNothing(command) && shard.Name == ports.ControlShard
		db, err := opener.Ready(ctx, target)
		if errors.Is(err, migrate.ErrEmpty) {
			return nil, errNoRelay.Withf("there is no relay in %s", shard.URL)
		}
		return db, err
	}
}
