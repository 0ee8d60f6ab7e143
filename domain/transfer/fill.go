package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

// A filling is a transfer or a restore: a course into empty databases, which
// nothing else may use until they are verified.
type filling struct {
	course
	// origin tells a transfer from a restore of the same rows.
	origin string
	// layout stands for all that place depends on.
	layout ports.Hash
	// check may refuse the source once it has been read.
	check func([]Table) error
	// prepare runs before the rows, and finish after they are verified. Each may
	// run again after a crash, or be nil.
	prepare, finish func(context.Context) error
}

const (
	byTransfer = "transfer"
	byRestore  = "restore"
)

// fingerprint is the note in a target's mark.
type fingerprint struct {
	Source ports.Hash `json:"source"`
	Layout ports.Hash `json:"layout"`
}

func (f filling) fingerprint(contents []Table) fingerprint {
	spelled, _ := json.Marshal(contents)
	return fingerprint{ports.HashOf("tarn/v1/copy/"+f.origin, spelled), f.layout}
}

// claimed runs work on a target that no other copy is filling.
func (s *session) claimed(ctx context.Context, target migrate.Target, work func(*site) (Report, error)) (report Report, err error) {
	first, err := s.open(ctx, target)
	if err != nil {
		return report, err
	}
	entered := false
	err = first.Database.Copier().Claim(ctx, func() error {
		entered = true
		if err := first.inspect(ctx); err != nil { // another copy may have just ended
			return err
		}
		report, err = work(first)
		return err
	})
	if !entered && errors.Is(err, ports.ErrBusy) {
		err = ErrInUse.Withf("another transfer or restore is filling %s", first).WithHint("wait for it to end")
	}
	return report, err
}

// fill writes nothing until it has read both ends and found no reason to refuse.
func (s *session) fill(ctx context.Context, f filling) (Report, error) {
	mark := f.targets[0].found.Mark
	if f.origin == byRestore && mark.State == migrate.Verified {
		mark = migrate.Mark{} // it has been in use since, so a rerun would not restore it
	}
	held, err := s.checkTargets(ctx, f, mark.State)
	if err != nil {
		return Report{}, err
	}
	wanted, first, err := f.survey(ctx, held, s.stage(Reading))
	if err != nil {
		return Report{}, err
	}
	contents := wanted.describe(f.tables)
	if f.check != nil {
		if err := f.check(contents); err != nil {
			return Report{}, err
		}
	}
	report, now := f.report(wanted), f.fingerprint(contents)
	var before fingerprint
	_ = json.Unmarshal([]byte(mark.Note), &before) // one that does not parse matches nothing
	switch at, differs := firstDifference(held, first); {
	case mark.State == migrate.Verified && before.Source != now.Source:
		return Report{}, ErrSourceChanged.Withf("%s was filled from another source, or this one has been written since", f.targets[0]).
			WithHint("the target is whole as of its transfer; to take the source as it is now, transfer it into an empty database")
	case mark.State == migrate.Verified:
		report.Repeated = true
		return report, nil
	case mark.State == "":
		// Reading took a while, and until its mark the target is open to anyone.
		if err := f.checkEmpty(ctx); err != nil {
			return Report{}, err
		}
	case before.Source != now.Source:
		return Report{}, ErrSourceChanged.Withf("%s holds part of another source, or this one has been written since the first run", f.targets[0])
	case before.Layout != now.Layout:
		return Report{}, ErrTargetChanged.Withf("the target's shards have changed since the first run")
	case differs:
		return Report{}, f.mismatch(at)
	}
	report.Resumed = held.rows()
	return report, s.write(ctx, f, now, held, wanted)
}

// checkTargets returns what an earlier run has left in them.
func (s *session) checkTargets(ctx context.Context, f filling, state migrate.MarkState) (tallies, error) {
	if state == migrate.Verified {
		return nil, nil
	}
	for _, target := range f.targets {
		if target.found.Mark.State == migrate.Sealed {
			return nil, ErrNotEmpty.Withf("%s is a backup", target)
		} else if err := target.checkCurrent(); err != nil {
			return nil, err
		}
	}
	if state != "" {
		return f.readBack(ctx, s.stage(Resuming), -1)
	}
	return nil, f.checkEmpty(ctx)
}

func (c course) checkEmpty(ctx context.Context) error {
	for _, target := range c.targets {
		if err := target.inspect(ctx); err != nil { // any command may have given it its tables
			return err
		}
		if filled, err := target.firstFilled(ctx, c.tables); err != nil {
			return err
		} else if filled != nil {
			return ErrNotEmpty.Withf("%s is not empty: it has rows in %s", target, filled.Table)
		}
	}
	return nil
}

// write marks the first target first and frees it last, since every command
// opens that one.
func (s *session) write(ctx context.Context, f filling, of fingerprint, held, wanted tallies) error {
	note, _ := json.Marshal(of)
	for _, target := range f.targets {
		if err := target.begin(ctx, migrate.Mark{State: migrate.Copying, Note: string(note)}); err != nil {
			return err
		}
	}
	if err := runIfSet(ctx, f.prepare); err != nil {
		return err
	}
	if err := f.pour(ctx, held, cmp.Or(s.Batch, DefaultBatch), s.stage(Copying), wanted.rows()); err != nil {
		return err
	}
	if err := s.verify(ctx, f.course, wanted); err != nil {
		return err
	}
	if err := runIfSet(ctx, f.finish); err != nil {
		return err
	}
	for _, target := range slices.Backward(f.targets) {
		if err := target.Database.Copier().Analyze(ctx); err != nil {
			return err
		}
		if err := target.SetMark(ctx, migrate.Mark{State: migrate.Verified, Note: string(note)}); err != nil {
			return err
		}
	}
	return nil
}

func runIfSet(ctx context.Context, step func(context.Context) error) error {
	if step == nil {
		return nil
	}
	return step(ctx)
}

// begin gives a target its tables and its mark.
func (s *site) begin(ctx context.Context, mark migrate.Mark) error {
	if s.found.Has(migrate.Empty) {
		if _, err := s.Up(ctx); err != nil {
			return err
		}
	}
	if err := s.SetMark(ctx, mark); err != nil {
		return err
	}
	return s.inspect(ctx)
}

func (s *session) verify(ctx context.Context, c course, wanted tallies) error {
	held, err := c.readBack(ctx, s.stage(Verifying), wanted.rows())
	if at, differs := firstDifference(held, wanted); err == nil && differs {
		return c.mismatch(at)
	}
	return err
}

func (c course) mismatch(at slot) error {
	return ErrTargetChanged.Withf("table %s of %s does not hold what was copied to it; something else has written there", at.table.Table, c.targets[at.target])
}

func (c course) report(copied tallies) Report {
	report := Report{Rows: copied.rows(), Tables: copied.describe(c.tables)}
	for i, target := range c.targets {
		report.Databases = append(report.Databases, Database{target.Name, target.URL, copied.describe(c.tables.where(target.has), i)})
	}
	return report
}
