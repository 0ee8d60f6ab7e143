package app

import (
	"context"
	"errors"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
)

// migrators opens each kind of database under its policy.
type migrators struct {
	open ports.Opener
}

func newMigrators(open ports.Opener) migrators { return migrators{open} }

func (m migrators) local(ctx context.Context, config ports.DatabaseConfig) (migrate.Migrator, error) {
	db, err := m.open(ctx, ports.OpenOptions{DatabaseConfig: config, Plaintext: true})
	return migrate.Migrator{
		Name: string(ports.RoleLocal), URL: config.URL, Roles: []ports.Role{ports.RoleLocal},
		Policy: migrate.Automatic, Database: db, Histories: schema.History,
	}, err
}

func (m migrators) relay(ctx context.Context, shard ports.ShardConfig) (migrate.Migrator, error) {
	db, err := m.open(ctx, ports.OpenOptions{DatabaseConfig: shard.DatabaseConfig})
	return migrate.Migrator{
		Name: string(shard.Name), URL: shard.URL, Roles: shard.Roles,
		Policy: migrate.Explicit, Database: db, Histories: schema.History,
	}, err
}

// localDatabase is the instance's database: migrated, and open until the
// command ends.
type localDatabase struct{ ports.Database }

func openLocal(ctx context.Context, lifecycle fx.Lifecycle, migrators migrators, config ports.Config) (localDatabase, error) {
	migrator, err := migrators.local(ctx, config.Database.Local)
	if err != nil {
		return localDatabase{}, err
	}
	db, err := ready(ctx, migrator)
	if err == nil {
		lifecycle.Append(fx.StopHook(db.Close))
	}
	return localDatabase{db}, err
}

func newRelayOpener(migrators migrators) ports.RelayOpener {
	return func(ctx context.Context, shard ports.ShardConfig) (ports.Database, error) {
		migrator, err := migrators.relay(ctx, shard)
		if err != nil {
			return nil, err
		}
		return ready(ctx, migrator)
	}
}

// ready returns migrator's database if it can be used, and closes it if not.
func ready(ctx context.Context, migrator migrate.Migrator) (ports.Database, error) {
	if err := migrator.Ready(ctx); err != nil {
		return nil, errors.Join(err, migrator.Database.Close())
	}
	return migrator.Database, nil
}
