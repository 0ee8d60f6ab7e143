// Package migrate decides when, and how far, a database's schema changes.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// Policy says who applies pending migrations. An empty database, or an empty
// role of a shard, initializes itself under either.
type Policy string

// The policies.
const (
	Automatic Policy = "automatic" // whoever opens the database
	Explicit  Policy = "explicit"  // only `migrate up`
)

// A Migrator looks after the schema of one database.
type Migrator struct {
	Name      string // what --database calls it
	URL       ports.DatabaseURL
	Roles     []ports.Role
	Policy    Policy
	Database  ports.Database
	Histories ports.Histories

	existing bool
}

// ErrEmpty means that nothing has used a database yet.
var ErrEmpty = ports.NewError(ports.NotFound, "database_empty", "", "")

func (m Migrator) String() string { return fmt.Sprintf("database %s (%s)", m.Name, m.URL) }

// Direction says what a [Step] did.
type Direction string

// The directions.
const (
	Applied  Direction = "applied"
	Reverted Direction = "reverted"
	Forced   Direction = "forced"
)

// A Step is one change to a role's version.
type Step struct {
	Direction Direction           `json:"action"`
	Role      ports.Role          `json:"role"`
	Version   ports.SchemaVersion `json:"version"`
	Name      string              `json:"name"`
}

// Status describes the database, and changes nothing.
func (m Migrator) Status(ctx context.Context) (Status, error) {
	standings, mark, err := m.inspect(ctx, m.Database.Schema())
	if err != nil {
		return Status{}, err
	}
	return m.status(standings, mark), nil
}

// Ready returns nil once the database can be used, migrating it as far as its
// policy allows.
func (m Migrator) Ready(ctx context.Context) error {
	_, err := m.change(ctx, func(standings []standing) ([]move, error) {
		moves, err := planUp(standings)
		if err == nil && m.Policy == Explicit && anyIs(standings, Pending) {
			return nil, ErrPending.Withf("%s has pending migrations", m).WithHint(upHint)
		}
		if err == nil && m.existing && !slices.ContainsFunc(standings, func(s standing) bool { return s.State != Empty }) {
			return nil, ErrEmpty.Withf("%s is empty, or does not exist", m)
		}
		return moves, err
	})
	return err
}

// Up applies every pending migration of every role, or none.
func (m Migrator) Up(ctx context.Context) ([]Step, error) { return m.change(ctx, planUp) }

func planUp(standings []standing) ([]move, error) {
	if refusal := firstRefusal(standings); refusal != nil {
		return nil, refusal
	}
	var moves []move
	for _, s := range standings {
		if s.Pending > 0 {
			moves = append(moves, move{s, Applied, s.history[s.Version:], s.Latest})
		}
	}
	return moves, nil
}

// Down reverts the newest count migrations of role, or none. It never reverts
// the baseline.
func (m Migrator) Down(ctx context.Context, role ports.Role, count int) ([]Step, error) {
	return m.change(ctx, func(standings []standing) ([]move, error) {
		s, err := m.adjustable(standings, role)
		if err != nil {
			return nil, err
		}
		switch target := s.Version - ports.SchemaVersion(count); {
		case s.Dirty:
			return nil, s.refusal
		case count < 1:
			return nil, ports.ErrUsage.Withf("--steps must be 1 or more").WithHint("leave it out to revert one migration")
		case s.Version == 1:
			return nil, ErrBaseline.Withf("role %s of database %s is at its baseline, so there is nothing to revert", role, m.Name)
		case target < 1:
			return nil, ErrBaseline.Withf("%d steps would revert the baseline of role %s of database %s", count, role, m.Name).
				WithHint("give --steps %d at most", s.Version-1)
		default:
			newestFirst := slices.Clone(s.history[target:s.Version])
			slices.Reverse(newestFirst)
			return []move{{s, Reverted, newestFirst, target}}, nil
		}
	})
}

// Force records that role is cleanly at version, and runs no migration.
func (m Migrator) Force(ctx context.Context, role ports.Role, version ports.SchemaVersion) ([]Step, error) {
	return m.change(ctx, func(standings []standing) ([]move, error) {
		s, err := m.adjustable(standings, role)
		if err != nil {
			return nil, err
		}
		if version < 1 || version > s.Latest {
			return nil, ports.ErrUsage.Withf("role %s has no version %d", role, version).WithHint("give a version from 1 to %d", s.Latest)
		}
		return []move{{s, Forced, s.history[version-1 : version], version}}, nil
	})
}

// adjustable returns role's standing if this binary may revert or force it.
func (m Migrator) adjustable(standings []standing, role ports.Role) (standing, error) {
	i := slices.Index(m.Roles, role)
	if i < 0 {
		return standing{}, ports.ErrUsage.Withf("database %s has no such role", m.Name).WithHint("give --role one of %s", ports.Join(m.Roles))
	}
	for _, s := range standings {
		if s.State == Foreign {
			return standing{}, s.refusal
		}
	}
	switch s := standings[i]; {
	case s.Version > s.Latest:
		return s, ErrAhead.Withf("role %s of %s is at version %d, and this tarn knows only %d", role, m, s.Version, s.Latest)
	case s.State == Empty:
		return s, ErrPending.Withf("role %s of %s is not initialized", role, m).WithHint("run `tarn migrate up --database %s`", m.Name)
	default:
		return s, nil
	}
}

// A move takes one role through migrations to the target version.
type move struct {
	standing
	direction  Direction
	migrations []ports.Migration
	target     ports.SchemaVersion
}

// change plans without the lock, so that a refusal or an empty plan takes
// none, and again under it, since another process may have got there first.
func (m Migrator) change(ctx context.Context, plan func([]standing) ([]move, error)) ([]Step, error) {
	planOn := func(source ledgerSource) ([]move, error) {
		standings, mark, err := m.inspect(ctx, source)
		if err != nil {
			return nil, err
		} else if refusal := m.markRefusal(mark); refusal != nil {
			return nil, refusal
		}
		return plan(standings)
	}
	moves, err := planOn(m.Database.Schema())
	if err != nil || len(moves) == 0 {
		return nil, err
	}
	err = m.Database.Schema().Migrate(ctx, func(tx ports.SchemaTx) (err error) {
		if moves, err = planOn(tx); err != nil {
			return err
		}
		for _, move := range moves {
			if err := m.run(ctx, tx, move); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var steps []Step
	for _, move := range moves {
		for _, migration := range move.migrations {
			steps = append(steps, Step{move.direction, move.Role, migration.Version, migration.Name})
		}
	}
	return steps, nil
}

type ledgerSource interface {
	Ledger(ctx context.Context) (ports.Ledger, error)
}

func (m Migrator) inspect(ctx context.Context, source ledgerSource) ([]standing, Mark, error) {
	ledger, err := source.Ledger(ctx)
	if err != nil {
		return nil, Mark{}, err
	}
	standings, err := m.assess(ledger, m.Roles)
	return standings, MarkOf(ledger), err
}

// ErrFailed reports a migration that the database rejected.
var ErrFailed = ports.NewError(ports.Internal, "migration_failed", "", "")

func (m Migrator) run(ctx context.Context, tx ports.SchemaTx, move move) error {
	for _, migration := range move.migrations {
		var err error
		switch {
		case move.direction == Applied:
			err = tx.Exec(ctx, migration.Up)
		case move.direction == Reverted && migration.Down == "":
			err = errors.New("it has no down file")
		case move.direction == Reverted:
			err = tx.Exec(ctx, migration.Down)
		}
		if err != nil {
			return m.failure(move.Role, migration, err)
		}
	}
	entries := make([]ports.LedgerEntry, move.target)
	for i, migration := range move.history[:move.target] {
		entries[i] = ports.LedgerEntry{Role: move.Role, Version: migration.Version, Name: migration.Name, Checksum: migration.Checksum}
	}
	return tx.SetLedger(ctx, move.Role, entries)
}

// failure keeps the kind and hint of a cause that is not the script's own.
func (m Migrator) failure(role ports.Role, migration ports.Migration, cause error) error {
	failed := ports.Classify(cause)
	if errors.Is(failed, ports.ErrInternal) || errors.Is(failed, ports.ErrRowTaken) {
		failed = ErrFailed.WithHint("`tarn migrate verify --database %s` shows whether its schema was changed by hand", m.Name)
	}
	return failed.Withf("%s migration %d (%s) failed, and database %s is unchanged", role, migration.Version, migration.Name, m.Name).Wrap(cause)
}
