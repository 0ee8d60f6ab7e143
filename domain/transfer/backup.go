package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// Subject says what a backup is of.
type Subject string

// The subjects.
const (
	Instance Subject = "local"
	Relay    Subject = "relay"
)

func (s Subject) target(config ports.DatabaseConfig) migrate.Target {
	if s == Instance {
		return migrate.LocalTarget(config)
	}
	return controlOf(ports.RelayDatabases{Control: config})
}

func (s Subject) tables(all tables) tables { return all.of(ofInstance, ofRelay, ofPool) }

const manifestFormat = 1

// Manifest is a backup's account of itself, kept in its mark.
type Manifest struct {
	Format  int       `json:"format"`
	Subject Subject   `json:"of"`
	TakenAt time.Time `json:"taken_at"`
	Tables  []Table   `json:"tables"`
}

// Backup describes a verified file.
type Backup struct {
	Manifest
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// Destination is the file that a backup is to be.
type Destination struct {
	File    string
	Replace bool
}

// A move that is stuck at its fence is ended well within this.
const movePatience = 30 * time.Second

// BackUpLocal copies one snapshot of an instance, and holds nothing up.
func (c Copier) BackUpLocal(ctx context.Context, from ports.DatabaseConfig, to Destination, options Options) (Backup, error) {
	return within(c, options, func(s *session) (Backup, error) {
		source, err := s.openSource(ctx, migrate.LocalTarget(from))
		if err != nil {
			return Backup{}, err
		}
		all, err := tablesAt(c.Opener.Histories, source.versions())
		if err != nil {
			return Backup{}, err
		}
		return s.backUp(ctx, Instance, source.versions(), course{tables: all, source: source.rows(all)}, to)
	})
}

// BackUpRelay copies a relay that may be serving, and notes that in control under
// taker's kind and node. If only that note fails, it returns the backup too.
func (c Copier) BackUpRelay(ctx context.Context, from route.Layout, to Destination, taker ports.Backup, options Options) (Backup, error) {
	return within(c, options, func(s *session) (Backup, error) {
		source, err := s.openRelay(ctx, from)
		if err != nil {
			return Backup{}, err
		}
		source.patience = movePatience
		backup, err := s.backUp(ctx, Relay, source.control.versions(), course{tables: Relay.tables(source.tables), source: source.pools}, to)
		if err != nil || source.control.found.Has(migrate.Pending) { // which may lack the log
			return backup, err
		}
		taker.TakenAt, taker.File, taker.Bytes = backup.TakenAt, backup.File, backup.Bytes
		return backup, source.shards.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Backups.Put(ctx, taker) })
	})
}

// backUp gives the file the source's schema, however old, so that the tarn that
// ran before an upgrade can restore it.
func (s *session) backUp(ctx context.Context, subject Subject, at versions, c course, to Destination) (Backup, error) {
	manifest := Manifest{Format: manifestFormat, Subject: subject, TakenAt: s.Clock.Now().UTC().Truncate(time.Millisecond)}
	older := s.Copier
	older.Opener.Histories = func(dialect ports.Dialect, role ports.Role) ([]ports.Migration, error) {
		history, err := s.Opener.Histories(dialect, role)
		return history[:min(int(at[role]), len(history))], err
	}
	size, err := s.Files.Create(to.File, to.Replace, func(draft ports.DatabaseURL) (err error) {
		manifest, err = within(older, s.Options, func(s *session) (Manifest, error) { return s.writeDraft(ctx, draft, c, manifest) })
		return err
	})
	if err != nil {
		return Backup{}, err
	}
	return Backup{manifest, to.File, size}, nil
}

func (s *session) writeDraft(ctx context.Context, url ports.DatabaseURL, c course, manifest Manifest) (Manifest, error) {
	target := manifest.Subject.target(ports.DatabaseConfig{URL: url})
	target.Name, target.Use = "backup", ports.DraftFile
	draft, err := s.open(ctx, target)
	if err == nil {
		err = draft.begin(ctx, migrate.Mark{State: migrate.Copying})
	}
	if err != nil {
		return manifest, err
	}
	// The source moves on, so it is tallied as it passes.
	live, passed := c.source, tallies{}
	c.targets, c.place = []*site{draft}, toFirst
	c.source = func(ctx context.Context, yield func(*table, ports.Row) error) error {
		var h hasher
		return live(ctx, func(t *table, row ports.Row) error {
			passed.add(slot{0, t}, h.tally(row))
			return yield(t, row)
		})
	}
	if err := c.pour(ctx, nil, cmp.Or(s.Batch, DefaultBatch), s.stage(Copying), -1); err != nil {
		return manifest, err
	}
	if err := s.verify(ctx, c, passed); err != nil {
		return manifest, err
	}
	manifest.Tables = passed.describe(c.tables)
	note, _ := json.Marshal(manifest)
	return manifest, draft.SetMark(ctx, migrate.Mark{State: migrate.Sealed, Note: string(note)})
}
