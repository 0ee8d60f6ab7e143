package move

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/ports"
)

const (
	// One transaction's share of a copy: small, since the destination's other
	// pools may be waiting for it.
	batchRecords = 1000
	batchBytes   = 2 << 20
	batchChanges = 16

	// Catching up ends with a remainder this small, or after so many tries at it.
	closeEnough = 16
	catchUps    = 8
)

// poolCargo moves a pool. Its log only grows, and its other rows carry its change
// counter, so two numbers say how far a copy has come.
type poolCargo struct {
	attempt
	id     ports.PoolID
	copied position
}

func newPoolCargo(move ports.Move) *poolCargo {
	return &poolCargo{attempt: attemptOf(move), id: *move.Pool}
}

type position struct {
	seq     ports.Seq
	changes ports.Change
}

func positionOf(state ports.PoolState) position { return position{state.Heads.Log.Seq, state.Changes} }

// slice is the rows between two positions, from one snapshot.
type slice struct {
	state   ports.PoolState
	to      position
	changed ports.ChangedRows
	records []ports.Record
}

func (s slice) isLast() bool { return s.to == positionOf(s.state) }

// update runs work under the pool's lock and this attempt's mark, then stores
// the state.
func (c *poolCargo) update(ctx context.Context, db ports.Database, phase ports.Phase, work func(context.Context, *ports.PoolState, ports.PoolTx) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	return db.Pools().Update(ctx, c.id, func(state ports.PoolState, tx ports.PoolTx) error {
		if err := fence.Raise(&state.Mark, c.mark(phase)); err != nil {
			return err
		}
		if err := work(ctx, &state, tx); err != nil {
			return err
		}
		return tx.PutState(ctx, state)
	})
}

func (c *poolCargo) view(ctx context.Context, db ports.Database, look func(context.Context, ports.PoolState, ports.PoolView) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	return db.Pools().View(ctx, c.id, func(state ports.PoolState, view ports.PoolView) error { return look(ctx, state, view) })
}

func (c *poolCargo) addRow(ctx context.Context, db ports.Database) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	return db.Pools().Add(ctx, c.id)
}

func (c *poolCargo) setSource(ctx context.Context, source ports.Database, phase ports.Phase, serving bool) error {
	return c.update(ctx, source, phase, func(_ context.Context, state *ports.PoolState, _ ports.PoolTx) error {
		state.Fence.Serving = serving
		return nil
	})
}

func (c *poolCargo) activate(ctx context.Context, destination ports.Database) error {
	return c.update(ctx, destination, phaseServing, func(_ context.Context, state *ports.PoolState, _ ports.PoolTx) error {
		state.Fence = ports.Fence{Serving: true, Generation: c.generation}
		return nil
	})
}

func (c *poolCargo) flip(ctx context.Context, routes ports.RouteTable, to ports.Route) error {
	return routes.PutPool(ctx, c.id, to)
}

// empty deletes a copy from its end, so that its state always says what is left.
// The row stays, to turn stale routes away.
func (c *poolCargo) empty(ctx context.Context, db ports.Database, phase ports.Phase) (err error) {
	err = c.addRow(ctx, db)
	for emptied := false; err == nil && !emptied; {
		err = c.update(ctx, db, phase, func(ctx context.Context, state *ports.PoolState, tx ports.PoolTx) error {
			state.Fence.Serving = false
			if last := state.Heads.Log.Seq; last > batchRecords {
				state.Heads.Log.Seq -= batchRecords
				return tx.DeleteRecords(ctx, last-batchRecords, last)
			}
			*state, emptied = ports.PoolState{ID: state.ID, Fence: state.Fence, Mark: state.Mark}, true
			if err := tx.DeleteRecords(ctx, 0, math.MaxInt64); err != nil {
				return err
			}
			return tx.DeleteMembers(ctx)
		})
	}
	return err
}

func (c *poolCargo) copy(ctx context.Context, source, destination ports.Database, report func(done, total int64) error) error {
	if err := c.prepare(ctx, destination); err != nil {
		return err
	}
	for last := false; !last; {
		part, err := c.copyNext(ctx, source, destination, false)
		if err != nil {
			return err
		}
		if err := report(int64(part.to.seq), int64(part.state.Heads.Log.Seq)); err != nil {
			return err
		}
		last = part.isLast()
	}
	err := c.verify(ctx, source, destination)
	for try, behind := 0, true; err == nil && behind && try < catchUps; try++ {
		before := c.copied.seq
		err = c.finish(ctx, source, destination)
		behind = c.copied.seq-before > closeEnough
	}
	return err
}

// prepare empties the destination, unless what it holds is this move's own work.
func (c *poolCargo) prepare(ctx context.Context, destination ports.Database) error {
	var found ports.MoveMark
	err := c.view(ctx, destination, func(_ context.Context, state ports.PoolState, _ ports.PoolView) error {
		found = state.Mark
		return nil
	})
	if errors.Is(err, ports.ErrNoRow) || err == nil && (found.Generation != c.generation || found.Phase != phaseCopying) {
		err = c.empty(ctx, destination, phaseEmptying)
	}
	if err != nil {
		return err
	}
	return c.update(ctx, destination, phaseCopying, func(_ context.Context, state *ports.PoolState, _ ports.PoolTx) error {
		c.copied = positionOf(*state)
		return nil
	})
}

// finish copies all that the source has, and reads it back.
func (c *poolCargo) finish(ctx context.Context, source, destination ports.Database) error {
	for {
		if part, err := c.copyNext(ctx, source, destination, true); err != nil || part.isLast() {
			return err
		}
	}
}

// copyNext copies the next slice of the source.
func (c *poolCargo) copyNext(ctx context.Context, source, destination ports.Database, readBack bool) (slice, error) {
	from := c.copied
	part, err := c.read(ctx, source, from, position{math.MaxInt64, math.MaxInt64})
	if err != nil {
		return part, err
	}
	err = c.update(ctx, destination, phaseCopying, func(ctx context.Context, state *ports.PoolState, tx ports.PoolTx) error {
		if positionOf(*state) != from {
			return ErrMismatch.Withf("the copy of %s was changed by something else", c.id)
		}
		if err := write(ctx, tx, part); err != nil {
			return err
		}
		head := state.Heads.Log
		if n := len(part.records); n > 0 {
			head = part.records[n-1].Cursor
		}
		if part.isLast() && head != part.state.Heads.Log {
			return ErrMismatch.Withf("the copy of %s does not end in its source's digest", c.id)
		}
		copied := part.state
		copied.Fence, copied.Mark, copied.Heads.Log, copied.Changes = state.Fence, state.Mark, head, part.to.changes
		if *state = copied; !readBack {
			return nil
		}
		return c.compare(ctx, tx, from, part, part.to)
	})
	if err == nil {
		c.copied = part.to
	}
	return part, err
}

// read returns one batch of what lies between two positions.
func (c *poolCargo) read(ctx context.Context, db ports.Database, from, limit position) (part slice, err error) {
	err = c.view(ctx, db, func(ctx context.Context, state ports.PoolState, view ports.PoolView) error {
		if state.Heads.Log.Seq < from.seq || state.Changes < from.changes {
			return ErrMismatch.Withf("the source of %s has less than its copy", c.id)
		}
		to := position{min(from.seq+batchRecords, limit.seq, state.Heads.Log.Seq), min(from.changes+batchChanges, limit.changes, state.Changes)}
		if to.seq > from.seq {
			sizes, err := view.RecordSizes(ctx, from.seq, to.seq)
			if err != nil {
				return err
			} else if len(sizes) != int(to.seq-from.seq) {
				return ErrMismatch.Withf("the source of %s lacks records after %d", c.id, from.seq)
			}
			count, _ := ports.Fit(sizes, batchBytes)
			to.seq = from.seq + ports.Seq(count)
		}
		part, err = readSlice(ctx, view, from, to)
		part.state = state
		return err
	})
	return part, err
}

func readSlice(ctx context.Context, view ports.PoolView, from, to position) (part slice, err error) {
	if part.to = to; to.changes > from.changes {
		if part.changed, err = view.Changed(ctx, from.changes, to.changes); err != nil {
			return part, err
		}
	}
	if to.seq > from.seq {
		part.records, err = view.Records(ctx, from.seq, to.seq)
	}
	return part, err
}

func write(ctx context.Context, tx ports.PoolTx, part slice) (err error) {
	if len(part.records) > 0 {
		err = tx.AddRecords(ctx, part.records)
	}
	rewritten := slices.DeleteFunc(slices.Concat(part.records, part.changed.Records), func(r ports.Record) bool { return r.Changed == 0 })
	putAll(ctx, &err, tx.RewriteRecord, rewritten)
	putAll(ctx, &err, tx.PutEntry, part.changed.Entries)
	putAll(ctx, &err, tx.PutDevice, part.changed.Devices)
	putAll(ctx, &err, tx.PutOffer, part.changed.Offers)
	return err
}

func putAll[Row any](ctx context.Context, err *error, put func(context.Context, Row) error, rows []Row) {
	for i := 0; *err == nil && i < len(rows); i++ {
		*err = put(ctx, rows[i])
	}
}
