package transfer

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

// archive is an open backup.
type archive struct {
	Backup
	*site
	tables tables
}

func (s *session) openArchive(ctx context.Context, file string) (a archive, err error) {
	if a.Bytes, err = s.Files.Check(file); err != nil {
		return a, err
	}
	config := ports.DatabaseConfig{URL: ports.SQLiteURL(file)}
	db, err := s.Opener.Open(ctx, ports.OpenOptions{DatabaseConfig: config, Use: ports.SealedFile})
	if err != nil {
		return a, err
	}
	s.opened = append(s.opened, db)
	ledger, err := db.Schema().Ledger(ctx)
	if err != nil {
		return a, err
	}
	mark := migrate.MarkOf(ledger)
	if err := json.Unmarshal([]byte(mark.Note), &a.Manifest); err != nil || mark.State != migrate.Sealed {
		return a, ports.ErrBackupDamaged.Withf("%s has no manifest", file)
	} else if a.Format > manifestFormat {
		return a, migrate.ErrAhead.Withf("a newer tarn wrote %s", file).WithHint("use that tarn, or a later one")
	}
	target := a.Subject.target(config)
	target.Name, target.Use, a.File = "backup", ports.SealedFile, file
	if a.site, err = s.open(ctx, target); err != nil {
		return a, err
	}
	all, err := tablesAt(s.Opener.Histories, a.versions())
	a.tables = a.Subject.tables(all)
	return a, err
}

// check compares what was read with the manifest, in whatever order that lists it.
func (a archive) check(contents []Table) error {
	for _, found := range slices.Concat(contents, a.Tables) {
		if !slices.Contains(a.Tables, found) || !slices.Contains(contents, found) {
			return ports.ErrBackupDamaged.Withf("table %s of %s does not hold what was backed up", found.Name, a.File)
		}
	}
	return nil
}

// Verify reads all of a backup, and compares it with its seal and its manifest.
func (c Copier) Verify(ctx context.Context, file string, options Options) (Backup, error) {
	return within(c, options, func(s *session) (Backup, error) {
		a, err := s.openArchive(ctx, file)
		if err != nil {
			return Backup{}, err
		}
		found, err := course{tables: a.tables, targets: []*site{a.site}}.readBack(ctx, s.stage(Verifying), Rows(a.Tables))
		if err != nil {
			return Backup{}, err
		}
		return a.Backup, a.check(found.describe(a.tables))
	})
}

// Rows returns the rows of all these tables.
func Rows(tables []Table) (rows int64) {
	for _, t := range tables {
		rows += t.Rows
	}
	return rows
}

// RestoreLocal fills an empty database from an instance's backup.
func (c Copier) RestoreLocal(ctx context.Context, file string, to ports.DatabaseConfig, options Options) (Report, error) {
	return c.restore(ctx, file, Instance, to, options, func(_ *session, a archive, target *site) (filling, error) {
		return filling{course: course{a.tables, a.rows(a.tables), []*site{target}, toFirst}}, nil
	})
}

// RestoreRelay fills empty databases, in any layout, from a relay's backup. They
// take a new incarnation, so no request from before is accepted.
func (c Copier) RestoreRelay(ctx context.Context, file string, to ports.RelayDatabases, options Options) (Report, error) {
	return c.restore(ctx, file, Relay, to.Control, options, func(s *session, a archive, control *site) (filling, error) {
		target, err := s.planLayout(ctx, control, to)
		if err != nil {
			return filling{}, err
		}
		return target.filling(a.tables, a.rows(a.tables)), nil
	})
}

// restore writes an older backup's rows as the tarn of its day would, which every
// later schema accepts.
func (c Copier) restore(
	ctx context.Context, file string, subject Subject, to ports.DatabaseConfig, options Options, plan func(*session, archive, *site) (filling, error),
) (Report, error) {
	return within(c, options, func(s *session) (Report, error) {
		a, err := s.openArchive(ctx, file)
		if err != nil {
			return Report{}, err
		} else if a.Subject != subject {
			return Report{}, ports.ErrUsage.Withf("%s is not a %s backup", file, subject).WithHint("use `tarn restore %s`", a.Subject)
		}
		return s.claimed(ctx, subject.target(to), func(target *site) (Report, error) {
			f, err := plan(s, a, target)
			if err != nil {
				return Report{}, err
			}
			f.origin, f.check = byRestore, a.check
			report, err := s.fill(ctx, f)
			report.TakenAt = a.TakenAt
			return report, err
		})
	})
}
