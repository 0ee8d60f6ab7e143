package transfer

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// site is a database at either end of a copy, as it was found.
type site struct {
	migrate.Migrator
	found migrate.Status
}

// A session keeps the databases of one copy open.
type session struct {
	Copier
	Options
	opened []ports.Database
	// shards may still be opening a database.
	shards *route.Shards
}

func (s *session) close() (err error) {
	if s.shards != nil {
		err = s.shards.Close()
	}
	return errors.Join(append(ports.Map(s.opened, ports.Database.Close), err)...)
}

// open changes nothing. It refuses a schema that this binary cannot describe.
func (s *session) open(ctx context.Context, target migrate.Target) (*site, error) {
	migrator, err := s.Opener.Migrator(ctx, target)
	if err != nil {
		return nil, err
	}
	s.opened = append(s.opened, migrator.Database)
	opened := &site{Migrator: migrator}
	return opened, opened.inspect(ctx)
}

func (s *site) inspect(ctx context.Context) (err error) {
	switch s.found, err = s.Status(ctx); {
	case err != nil:
		return err
	case s.found.Damage != nil:
		return s.found.Damage
	case s.found.Has(migrate.Ahead):
		return migrate.ErrAhead.Withf("a newer tarn migrated %s", s).WithHint("use that tarn, or a later one")
	}
	return nil
}

// openSource refuses a database that has nothing to give, or not all of it.
func (s *session) openSource(ctx context.Context, target migrate.Target) (*site, error) {
	source, err := s.open(ctx, target)
	switch {
	case err != nil:
		return nil, err
	case source.found.Withheld != nil:
		return nil, source.found.Withheld
	case source.found.Has(migrate.Empty):
		return nil, errNoSource.Withf("%s is empty, or does not exist", source)
	}
	return source, nil
}

func (s *site) checkCurrent() error {
	if s.found.Has(migrate.Pending) {
		return migrate.ErrPending.Withf("%s has pending migrations", s).WithHint("run `tarn migrate up` with this database configured, then try again")
	}
	return nil
}

// checkWhole refuses a source with tables or columns that a transfer would leave behind.
func (s *site) checkWhole(ctx context.Context) error {
	if err := s.checkCurrent(); err != nil {
		return err
	}
	differences, err := s.Verify(ctx)
	for _, d := range differences {
		if d.Kind == "table" || d.Kind == "column" {
			return migrate.ErrDrift.Withf("%s has a %s %s, %s", s, d.Problem, d.Kind, d.Name).WithHint("undo what `tarn migrate verify` shows, then try again")
		}
	}
	return err
}

func (s *site) versions() versions {
	at := versions{}
	for _, role := range s.found.Roles {
		at[role.Role] = role.Version
	}
	return at
}

func (s *site) has(t *table) bool { return slices.Contains(s.Roles, t.role) }

// A stream yields a source's rows. A source that has not changed yields the same
// ones in the same order. A row is valid only during its call.
type stream func(ctx context.Context, yield func(*table, ports.Row) error) error

// rows streams whole tables from one snapshot.
func (s *site) rows(these tables) stream {
	return func(ctx context.Context, yield func(*table, ports.Row) error) error {
		return s.Database.Copier().Snapshot(ctx, func(scanner ports.Scanner) error { return scan(ctx, scanner, these, nil, yield) })
	}
}

func scan(ctx context.Context, scanner ports.Scanner, these tables, owner []byte, yield func(*table, ports.Row) error) error {
	for _, t := range these {
		if err := scanner.Scan(ctx, ports.Selection{Shape: &t.Shape, Owner: owner}, func(row ports.Row) error { return yield(t, row) }); err != nil {
			return err
		}
	}
	return nil
}

// firstFilled returns the first of these tables that has a row, or nil.
func (s *site) firstFilled(ctx context.Context, these tables) (filled *table, err error) {
	these = these.where(func(t *table) bool { return s.found.Version(t.role) > 0 })
	if len(these) == 0 {
		return nil, nil // and a file that does not exist is not made
	}
	err = s.Database.Copier().Snapshot(ctx, func(scanner ports.Scanner) error {
		for _, t := range these {
			err := scanner.Scan(ctx, ports.Selection{Shape: &t.Shape, First: true}, func(ports.Row) error {
				filled = t
				return nil
			})
			if err != nil || filled != nil {
				return err
			}
		}
		return nil
	})
	return filled, err
}

// frozen runs work while nothing can write to the sites.
func frozen(ctx context.Context, sites []*site, work func() error) error {
	if len(sites) == 0 {
		return work()
	}
	entered := false
	err := sites[0].Database.Copier().Freeze(ctx, func() error {
		entered = true
		return frozen(ctx, sites[1:], work)
	})
	if !entered && errors.Is(err, ports.ErrBusy) {
		return ErrInUse.Withf("another process is writing to %s, or transferring it", sites[0])
	}
	return err
}

// lent is a database that its borrower does not close.
type lent struct{ ports.Database }

func (lent) Close() error { return nil }
