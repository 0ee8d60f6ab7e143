package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// A Target is a configured database that is not open yet.
type Target struct {
	Name   string // what --database calls it
	Config ports.DatabaseConfig
	Roles  []ports.Role
	Policy Policy
	Use    ports.FileUse
	// Existing has [Opener.Ready] return [ErrEmpty] where it would initialize the database.
	Existing bool
}

// LocalTarget is an instance's database, which migrates itself.
func LocalTarget(config ports.DatabaseConfig) Target {
	return Target{Name: string(ports.RoleLocal), Config: config, Roles: []ports.Role{ports.RoleLocal}, Policy: Automatic}
}

// RelayTarget is one of a relay's databases, which wait for their operator.
func RelayTarget(shard ports.ShardConfig) Target {
	return Target{Name: string(shard.Name), Config: shard.DatabaseConfig, Roles: shard.Roles, Policy: Explicit}
}

// PersonalTarget is the database of a personal relay, which has no operator.
func PersonalTarget(config ports.DatabaseConfig) Target {
	target := RelayTarget(ports.RelayDatabases{Control: config}.All()[0])
	target.Name, target.Policy = "personal-sync", Automatic
	return target
}

// Targets lists every configured database: the instance's, control, the shards,
// then a personal relay's.
func Targets(config ports.Databases) []Target {
	targets := []Target{LocalTarget(config.Local)}
	for _, shard := range config.Relay.All() {
		targets = append(targets, RelayTarget(shard))
	}
	if !config.Personal.URL.IsZero() {
		targets = append(targets, PersonalTarget(config.Personal))
	}
	return targets
}

// IsLocal reports whether the target is an instance's database.
func (t Target) IsLocal() bool { return slices.Contains(t.Roles, ports.RoleLocal) }

// An Opener opens targets.
type Opener struct {
	Open      ports.Opener
	Histories ports.Histories
}

// Migrator opens target in whatever state it is. The caller closes its database.
func (o Opener) Migrator(ctx context.Context, target Target) (Migrator, error) {
	db, err := o.Open(ctx, ports.OpenOptions{DatabaseConfig: target.Config, Plaintext: target.IsLocal(), Use: target.Use})
	return o.MigratorOf(target, db), err
}

// MigratorOf is [Opener.Migrator] for a target that is open already.
func (o Opener) MigratorOf(target Target, db ports.Database) Migrator {
	return Migrator{
		Name: target.Name, URL: target.Config.URL, Roles: target.Roles, Policy: target.Policy,
		Database: db, Histories: o.Histories, existing: target.Existing,
	}
}

// Ready opens target for use, or not at all. The caller closes the database.
func (o Opener) Ready(ctx context.Context, target Target) (ports.Database, error) {
	migrator, err := o.Migrator(ctx, target)
	if err != nil {
		return nil, err
	}
	if err := migrator.Ready(ctx); err != nil {
		return nil, errors.Join(err, migrator.Database.Close())
	}
	return migrator.Database, nil
}
