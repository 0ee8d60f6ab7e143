// Package transfer copies an instance or a relay between any two engines and
// layouts, into a backup, and out of one. Every copy is read back and compared.
package transfer

import (
	"context"
	"errors"
	"time"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

const startOver = "start over with an empty database; the source is as it was"

// Why a copy is refused.
var (
	ErrInUse         = ports.NewError(ports.Busy, "database_in_use", "", "stop it, then run the command again")
	ErrNotEmpty      = ports.NewError(ports.Conflict, "target_not_empty", "", "give an empty database, or a SQLite file that does not exist yet")
	ErrSourceChanged = ports.NewError(ports.Conflict, "source_changed", "", startOver)
	ErrTargetChanged = ports.NewError(ports.Conflict, "target_changed", "", startOver)
	ErrUnfinished    = ports.NewError(ports.Conflict, "source_unfinished", "", "run `tarn serve remote` on the source until `tarn job list` shows no move or creation")
	errNoSource      = ports.NewError(ports.NotFound, "source_empty", "", "check the URL")
)

// Copier makes every kind of copy.
type Copier struct {
	Opener migrate.Opener
	Files  ports.BackupFiles
	Clock  ports.Clock
}

// DefaultBatch is the number of rows in one transaction.
const DefaultBatch = 5000

// Options may all be left zero.
type Options struct {
	Batch int
	// Watch is called as each stage begins.
	Watch func(Stage) ports.Progress
}

// Stage is one pass over the rows.
type Stage string

// The stages.
const (
	Resuming  Stage = "Checking what was copied"
	Reading   Stage = "Reading"
	Copying   Stage = "Copying"
	Verifying Stage = "Verifying"
)

func (o Options) stage(stage Stage) ports.Progress {
	if o.Watch == nil {
		return func(int64, int64) {}
	}
	return o.Watch(stage)
}

// Report describes a verified copy.
type Report struct {
	Rows int64 `json:"rows"`
	// Resumed counts the rows that an earlier run had copied.
	Resumed int64 `json:"resumed"`
	// Repeated is set if an earlier run had done all.
	Repeated  bool       `json:"already_verified"`
	Tables    []Table    `json:"tables"`
	Databases []Database `json:"databases"`
	// TakenAt is the time of the backup that was restored.
	TakenAt time.Time `json:"taken_at,omitzero"`
}

// Database is what one target received.
type Database struct {
	Name   string            `json:"name"`
	URL    ports.DatabaseURL `json:"url"`
	Tables []Table           `json:"tables"`
}

// within runs work in a session.
func within[Result any](c Copier, options Options, work func(*session) (Result, error)) (Result, error) {
	s := &session{Copier: c, Options: options}
	result, err := work(s)
	return result, errors.Join(err, s.close())
}

// Local transfers an instance's database.
func (c Copier) Local(ctx context.Context, from, to ports.DatabaseConfig, options Options) (Report, error) {
	return within(c, options, func(s *session) (Report, error) {
		source, err := s.openSource(ctx, migrate.LocalTarget(from))
		if err != nil {
			return Report{}, err
		}
		all, err := tablesAt(c.Opener.Histories, source.versions())
		if err != nil {
			return Report{}, err
		}
		return s.transfer(ctx, []*site{source}, migrate.LocalTarget(to), func(target *site) (filling, error) {
			return filling{course: course{all, source.rows(all), []*site{target}, toFirst}}, nil
		})
	})
}

// Relay transfers all that a stopped relay holds into another layout.
func (c Copier) Relay(ctx context.Context, from, to ports.RelayDatabases, options Options) (Report, error) {
	return withinStopped(ctx, c, from, options, func(s *session, source *relay) (Report, error) {
		sites, err := source.sites(ctx)
		if err != nil {
			return Report{}, err
		}
		return s.transfer(ctx, sites, controlOf(to), func(control *site) (filling, error) {
			if err := source.checkFinished(ctx); err != nil {
				return filling{}, err
			}
			target, err := s.planLayout(ctx, control, to)
			if err != nil {
				return filling{}, err
			}
			// With its nonces, the relay can stay the one that its devices know.
			target.incarnation, target.pruned = source.shards.Identity.Incarnation, &source.pruned
			return target.filling(source.tables.of(ofRelay, ofPool, ofBucket), source.everything), nil
		})
	})
}

// Control transfers only the control database of a stopped relay, whose shards
// serve all pools and buckets.
func (c Copier) Control(ctx context.Context, from ports.RelayDatabases, to ports.DatabaseConfig, options Options) (Report, error) {
	return withinStopped(ctx, c, from, options, func(s *session, source *relay) (Report, error) {
		return s.transfer(ctx, []*site{source.control}, controlOf(ports.RelayDatabases{Control: to}), func(target *site) (filling, error) {
			// Fence rows turn stale routes away. What lies behind them is served elsewhere.
			kept := append(source.tables.of(ofRelay, ofLayout), source.tables.named(poolsTable))
			err := errors.Join(source.checkFinished(ctx), source.checkControlServesNothing(ctx))
			return filling{course: course{kept, source.control.rows(kept), []*site{target}, toFirst}}, err
		})
	})
}

func controlOf(databases ports.RelayDatabases) migrate.Target {
	return migrate.RelayTarget(databases.All()[0])
}

func withinStopped(ctx context.Context, c Copier, from ports.RelayDatabases, options Options, work func(*session, *relay) (Report, error)) (Report, error) {
	return within(c, options, func(s *session) (Report, error) {
		source, err := s.openRelay(ctx, route.Fixed(from))
		if err == nil {
			err = source.control.checkCurrent()
		}
		if err == nil {
			err = checkStopped(ctx, source.control)
		}
		if err != nil {
			return Report{}, err
		}
		return work(s, source)
	})
}

// transfer plans and fills the target while nothing can write to the sources.
func (s *session) transfer(ctx context.Context, sources []*site, to migrate.Target, plan func(*site) (filling, error)) (report Report, err error) {
	for _, source := range sources {
		if err := source.checkWhole(ctx); err != nil {
			return report, err
		}
	}
	err = frozen(ctx, sources, func() error {
		report, err = s.claimed(ctx, to, func(target *site) (Report, error) {
			f, err := plan(target)
			if err != nil {
				return Report{}, err
			}
			f.origin = byTransfer
			return s.fill(ctx, f)
		})
		return err
	})
	return report, err
}
