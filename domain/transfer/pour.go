package transfer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
)

// batchBytes ends a batch before its rows do, which bounds memory.
const batchBytes = 4 << 20

// A course says which rows go where.
type course struct {
	tables  tables
	source  stream
	targets []*site
	// place returns the index of a row's target.
	place func(*table, ports.Row) int
}

func toFirst(*table, ports.Row) int { return 0 }

// survey tallies what the targets are to hold, and the first rows of each slot,
// as many as it holds already.
func (c course) survey(ctx context.Context, held tallies, progress ports.Progress) (all, first tallies, err error) {
	all, first = tallies{}, tallies{}
	var h hasher
	tick := ticker(progress, 0, -1)
	err = c.source(ctx, func(t *table, row ports.Row) error {
		at := slot{c.place(t, row), t}
		if all.add(at, h.tally(row)); all[at].rows == held[at].rows {
			first[at] = all[at]
		}
		tick()
		return nil
	})
	return all, first, err
}

// readBack tallies what the targets hold.
func (c course) readBack(ctx context.Context, progress ports.Progress, total int64) (tallies, error) {
	held := tallies{}
	var h hasher
	tick := ticker(progress, 0, total)
	for i, target := range c.targets {
		present := c.tables.where(func(t *table) bool { return target.found.Version(t.role) > 0 })
		if len(present) == 0 {
			continue
		}
		err := target.rows(present)(ctx, func(t *table, row ports.Row) error {
			held.add(slot{i, t}, h.tally(row))
			tick()
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return held, nil
}

// pour writes the rows that follow those held, while it reads the next. Each
// batch is a transaction, so a slot always holds the first of its rows: the
// target is its own checkpoint.
func (c course) pour(ctx context.Context, held tallies, batchRows int, progress ports.Progress, total int64) error {
	group, ctx := errgroup.WithContext(ctx)
	queues := make([]chan []ports.Rows, len(c.targets))
	for i, target := range c.targets {
		queues[i] = make(chan []ports.Rows)
		group.Go(func() error {
			for rows := range queues[i] {
				if err := target.Database.Copier().Insert(ctx, rows); errors.Is(err, ports.ErrRowTaken) {
					return ErrTargetChanged.Withf("something else is writing to %s", target).WithHint("stop it, then run the command again").Wrap(err)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	batches := make([]batch, len(c.targets))
	send := func(target int) error {
		select {
		case queues[target] <- batches[target].rows:
			batches[target] = batch{}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	group.Go(func() error {
		defer func() {
			for _, queue := range queues {
				close(queue)
			}
		}()
		skip, tick := maps.Clone(held), ticker(progress, held.rows(), total)
		err := c.source(ctx, func(t *table, row ports.Row) error {
			at := slot{c.place(t, row), t}
			if skip[at].rows > 0 {
				skip.add(at, tally{rows: -1})
				return nil
			}
			tick()
			next := &batches[at.target]
			if next.add(t, row); next.count < batchRows && next.bytes < batchBytes {
				return nil
			}
			return send(at.target)
		})
		for target := range batches {
			if err == nil && batches[target].count > 0 {
				err = send(target)
			}
		}
		return err
	})
	return group.Wait()
}

type batch struct {
	rows         []ports.Rows
	count, bytes int
}

// add keeps a copy of row.
func (b *batch) add(t *table, row ports.Row) {
	size := 0
	for _, cell := range row {
		size += len(cell.Bytes)
	}
	row, kept := slices.Clone(row), make([]byte, 0, size)
	for i := range row {
		start := len(kept)
		kept = append(kept, row[i].Bytes...)
		row[i].Bytes = kept[start:]
	}
	i := slices.IndexFunc(b.rows, func(rows ports.Rows) bool { return rows.Shape == &t.Shape })
	if i < 0 {
		i, b.rows = len(b.rows), append(b.rows, ports.Rows{Shape: &t.Shape})
	}
	b.rows[i].Rows = append(b.rows[i].Rows, row)
	b.count, b.bytes = b.count+1, b.bytes+size
}

// ticker returns what counts one row, and tells progress now and then.
func ticker(progress ports.Progress, done, total int64) func() {
	return func() {
		if done++; done%1000 == 0 || done == total {
			progress(done, total)
		}
	}
}
