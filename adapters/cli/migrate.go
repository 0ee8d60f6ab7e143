package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

type migrateCommand struct {
	Status migrateStatusCommand `cmd:"" help:"Show each database's versions. Changes nothing."`
	Up     migrateUpCommand     `cmd:"" help:"Apply the pending migrations."`
	Down   migrateDownCommand   `cmd:"" help:"Revert a role's newest migrations, and drop what they added."`
	Force  migrateForceCommand  `cmd:"" help:"Record a role's version after a repair by hand."`
	Verify migrateVerifyCommand `cmd:"" help:"Compare each live schema with its version. Changes nothing."`
}

// databaseChoice picks among the configured databases; by default, all.
type databaseChoice struct {
	Local    bool   `xor:"database" help:"Only the instance's database."`
	Relay    bool   `xor:"database" help:"Only the relay's control database and shards."`
	Database string `xor:"database" placeholder:"NAME" help:"Only this database: local, control, personal-sync or a shard's name."`
}

func (c databaseChoice) targets(config ports.Config) ([]migrate.Target, error) {
	all := migrate.Targets(config.Database)
	chosen := slices.DeleteFunc(slices.Clone(all), func(t migrate.Target) bool {
		return c.Local && !t.IsLocal() || c.Relay && t.Policy == migrate.Automatic || c.Database != "" && c.Database != t.Name
	})
	if len(chosen) == 0 {
		// The name is not repeated: it may be a URL with a password.
		return nil, ports.ErrUsage.Withf("--database names no configured database").WithHint("give one of: %s", namesOf(all))
	}
	return chosen, nil
}

func namesOf(targets []migrate.Target) string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = target.Name
	}
	return strings.Join(names, ", ")
}

// roleChoice picks exactly one role of one database.
type roleChoice struct {
	databaseChoice
	Role ports.Role `placeholder:"ROLE" help:"The role, where the database has several: control, pool or replay."`
}

func (c roleChoice) target(config ports.Config) ([]migrate.Target, ports.Role, error) {
	targets, err := c.targets(config)
	switch {
	case err != nil:
		return nil, "", err
	case len(targets) > 1:
		return nil, "", ports.ErrUsage.Withf("this command changes one database").WithHint("add --database with one of: %s", namesOf(targets))
	case c.Role == "" && len(targets[0].Roles) > 1:
		return nil, "", ports.ErrUsage.Withf("database %s has several roles", targets[0].Name).WithHint("add --role with one of %s", ports.Join(targets[0].Roles))
	}
	return targets, cmp.Or(c.Role, targets[0].Roles[0]), nil
}

type migrateStatusCommand struct{ databaseChoice }

func (c migrateStatusCommand) Run(ctx Diagnosis, terminal *Terminal, config ports.Config, opener migrate.Opener) error {
	targets, err := c.targets(config)
	if err != nil {
		return err
	}
	return visit(ctx, opener, targets, func(migrate.Migrator, *databaseReport) error { return nil }).print(terminal, showStatus)
}

type migrateUpCommand struct{ databaseChoice }

func (c migrateUpCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, opener migrate.Opener) error {
	targets, err := c.targets(config)
	if err != nil {
		return err
	}
	return visit(ctx, opener, targets, func(m migrate.Migrator, report *databaseReport) (err error) {
		report.Steps, err = m.Up(ctx)
		return err
	}).print(terminal, showSteps)
}

type migrateDownCommand struct {
	roleChoice
	Steps int `default:"1" placeholder:"N" help:"How many migrations to revert (default 1)."`
}

func (c migrateDownCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, opener migrate.Opener) error {
	targets, role, err := c.target(config)
	if err != nil {
		return err
	}
	return visit(ctx, opener, targets, func(m migrate.Migrator, report *databaseReport) (err error) {
		report.Steps, err = m.Down(ctx, role, c.Steps)
		return err
	}).print(terminal, showSteps)
}

type migrateForceCommand struct {
	roleChoice
	Version ports.SchemaVersion `arg:"" help:"The version that the role's tables are really at."`
}

func (c migrateForceCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, opener migrate.Opener) error {
	targets, role, err := c.target(config)
	if err != nil {
		return err
	}
	return visit(ctx, opener, targets, func(m migrate.Migrator, report *databaseReport) (err error) {
		report.Steps, err = m.Force(ctx, role, c.Version)
		return err
	}).print(terminal, showSteps)
}

type migrateVerifyCommand struct{ databaseChoice }

func (c migrateVerifyCommand) Run(ctx Diagnosis, terminal *Terminal, config ports.Config, opener migrate.Opener) error {
	targets, err := c.targets(config)
	if err != nil {
		return err
	}
	return visit(ctx, opener, targets, func(m migrate.Migrator, report *databaseReport) (err error) {
		if report.Differences, err = m.Verify(ctx); len(report.Differences) > 0 {
			return migrate.ErrDrift.Withf("the schema of database %s differs from its version", m.Name)
		}
		return err
	}).print(terminal, showDifferences)
}

// visit acts on each target, then reads its status. One that fails does not
// hold up the others.
func visit(ctx context.Context, opener migrate.Opener, targets []migrate.Target, act func(migrate.Migrator, *databaseReport) error) migrateReport {
	var all migrateReport
	for _, target := range targets {
		report := databaseReport{
			Status: migrate.Status{Name: target.Name, URL: target.Config.URL, Policy: target.Policy, Roles: []migrate.RoleStatus{}},
		}
		migrator, err := opener.Migrator(ctx, target)
		if err == nil {
			report.Driver = migrator.Database.Dialect()
			err = errors.Join(report.fill(ctx, migrator, act), migrator.Database.Close())
		}
		all.add(report, err)
	}
	return all
}
