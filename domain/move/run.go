package move

import (
	"context"
	"errors"
	"time"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/ports"
)

const (
	// fenceDeadline is shorter than a relay holds a request, so that no client
	// notices even a move that gives up.
	fenceDeadline = 1500 * time.Millisecond
	// detachedLimit bounds the steps that bring a fenced pool back, which no
	// interruption may cut short.
	detachedLimit = 10 * time.Second
	reportEvery   = time.Second
)

// ErrGaveUp means that a move cancelled itself, and its source serves.
var ErrGaveUp = ports.NewError(ports.Unavailable, "move_gave_up", "the move cancelled itself, and the source still serves", "start it again")

// runner is the state machine of a move.
type runner struct {
	*Mover
	move     ports.Move
	progress ports.Progress
	fencedAt time.Time // if this runner closed the source
	gaveUp   error
}

// Run takes a move over under a new attempt, and brings it to its end. If it
// fails before the fence, the move stays live and the source serves.
func (m *Mover) Run(ctx context.Context, id ports.MoveID, progress ports.Progress) (ports.Move, error) {
	r := &runner{Mover: m, progress: progress}
	if err := r.claim(ctx, id, func(*ports.Move) error { return nil }); err != nil {
		return r.move, err
	}
	switch err := r.drive(ctx); {
	case err != nil:
		return r.move, err
	case r.gaveUp != nil:
		return r.move, r.gaveUp
	case r.move.State == ports.MoveCancelled:
		return r.move, ErrCancelled.Withf("%s was cancelled", id)
	}
	return r.move, nil
}

// Cancel undoes a move that has not flipped its route. It needs only control and
// the source.
func (m *Mover) Cancel(ctx context.Context, id ports.MoveID) (ports.Move, error) {
	return m.cancel(ctx, id, func(ports.Move) bool { return true })
}

func (m *Mover) cancel(ctx context.Context, id ports.MoveID, wanted func(ports.Move) bool) (ports.Move, error) {
	r := &runner{Mover: m}
	err := r.claim(ctx, id, func(move *ports.Move) error {
		switch {
		case !wanted(*move):
			return fence.ErrOvertaken
		case move.State == ports.MoveFlipped:
			return ErrFlipped.Withf("%s has flipped its route, and cannot be cancelled", id)
		case move.State == ports.MoveDone:
			return ErrFlipped.Withf("%s is done, and cannot be cancelled", id).WithHint("move back instead")
		case move.State != ports.MoveCancelled:
			move.State = ports.MoveCancelling
		}
		return nil
	})
	if err != nil {
		return r.move, err
	}
	// Whoever overtakes a cancel finishes it.
	if err = r.drive(ctx); errors.Is(err, ErrCancelled) {
		err = nil
	}
	return r.move, err
}

// claim takes the next attempt of a live move, which shuts out all before it.
func (r *runner) claim(ctx context.Context, id ports.MoveID, change func(*ports.Move) error) error {
	return r.shards.Control().Update(ctx, func(tx ports.ControlTx) (err error) {
		if r.move, err = get(ctx, tx, id); err != nil {
			return err
		}
		if err := change(&r.move); err != nil || !r.move.State.Live() {
			return err
		}
		r.move.Attempt++
		r.move.UpdatedAt = r.clock.Now()
		return tx.Moves.Put(ctx, r.move)
	})
}

// advance changes the move's row, if the attempt is still this runner's. Flip
// and cancel both go through that row, so only one of them happens.
func (r *runner) advance(ctx context.Context, change func(ports.ControlTx, *ports.Move) error) error {
	var move ports.Move
	err := r.shards.Control().Update(ctx, func(tx ports.ControlTx) (err error) {
		if move, err = get(ctx, tx, r.move.ID); err != nil {
			return err
		}
		if move.Attempt != r.move.Attempt {
			return fence.ErrOvertaken
		}
		if err := change(tx, &move); err != nil {
			return err
		}
		move.UpdatedAt = r.clock.Now()
		return tx.Moves.Put(ctx, move)
	})
	if err == nil {
		r.move = move
	}
	return err
}

func (r *runner) enter(ctx context.Context, state ports.MoveState) error {
	return r.advance(ctx, func(_ ports.ControlTx, move *ports.Move) error {
		move.State = state
		return nil
	})
}

func (r *runner) drive(ctx context.Context) (err error) {
	for err == nil && r.move.State.Live() {
		switch r.move.State {
		case ports.MoveFlipped:
			err = detached(ctx, r.activate)
		case ports.MoveCancelling:
			err = detached(ctx, r.reopen)
		default:
			err = r.carry(ctx)
		}
	}
	if errors.Is(err, fence.ErrOvertaken) {
		if move, getErr := r.Get(ctx, r.move.ID); getErr == nil && (!move.State.Live() || move.State == ports.MoveCancelling) {
			// The other run has settled the outcome; report that.
			if r.move = move; move.State == ports.MoveCancelling {
				return ErrCancelled.Withf("%s was cancelled", move.ID)
			}
			return nil
		}
	}
	return err
}

func detached(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachedLimit)
	defer cancel()
	return step(ctx)
}

// carry copies while the source serves, then cuts over. An earlier attempt may
// have left the source closed; it can no longer flip, so this opens it first.
func (r *runner) carry(ctx context.Context) error {
	load := cargoOf(r.move)
	source, err := r.shards.Get(ctx, r.move.Source)
	if err != nil {
		return err
	}
	if err := load.setSource(ctx, source, phaseCopying, true); err != nil {
		return err
	}
	if r.move.State == ports.MoveFencing {
		if err := r.enter(ctx, ports.MoveCopying); err != nil {
			return err
		}
	}
	destination, err := r.shards.Get(ctx, r.move.Destination)
	if err != nil {
		return err
	}
	err = load.copy(ctx, source, destination, func(done, total int64) error { return r.report(ctx, done, total) })
	if errors.Is(err, ErrMismatch) {
		return r.giveUp(ctx, err)
	} else if err != nil {
		return err
	}
	if err := r.enter(ctx, ports.MoveFencing); err != nil {
		return err
	}
	if err := r.cutOver(ctx, load, source, destination); err != nil {
		return r.giveUp(ctx, err)
	}
	return nil
}

func (r *runner) cutOver(ctx context.Context, load cargo, source, destination ports.Database) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fenceDeadline)
	defer cancel()
	r.fencedAt = r.clock.Now()
	if err := load.setSource(ctx, source, phaseFenced, false); err != nil {
		return err
	}
	if err := load.finish(ctx, source, destination); err != nil {
		return err
	}
	return r.advance(ctx, func(tx ports.ControlTx, move *ports.Move) error {
		// A flip that outlasts its deadline must not follow this attempt's cancel.
		if move.State != ports.MoveFencing {
			return fence.ErrOvertaken
		}
		move.State = ports.MoveFlipped
		if err := setExpiry(ctx, tx, move.ID, time.Time{}); err != nil {
			return err
		}
		return load.flip(ctx, tx.Routes, ports.Route{Shard: move.Destination, Generation: move.Generation})
	})
}

func setExpiry(ctx context.Context, tx ports.ControlTx, id ports.MoveID, at time.Time) error {
	job, err := tx.Jobs.Get(ctx, JobID(MoveJob, id))
	if err != nil {
		return err
	}
	job.ExpiresAt = at
	return tx.Jobs.Put(ctx, job)
}

// giveUp cancels the move, unless a flip whose answer was lost has happened.
func (r *runner) giveUp(ctx context.Context, cause error) error {
	return detached(ctx, func(ctx context.Context) error {
		return r.advance(ctx, func(_ ports.ControlTx, move *ports.Move) error {
			if move.State == ports.MoveFlipped {
				return nil
			}
			if move.State, r.gaveUp = ports.MoveCancelling, ErrGaveUp.Wrap(cause); errors.Is(cause, ErrMismatch) {
				r.gaveUp = cause
			}
			return nil
		})
	})
}

// report shows a pool's progress, and now and then stores it for others to see.
func (r *runner) report(ctx context.Context, done, total int64) error {
	if r.progress(done, total); r.clock.Now().Sub(r.move.UpdatedAt) < reportEvery && done < total {
		return nil
	}
	return r.advance(ctx, func(_ ports.ControlTx, move *ports.Move) error {
		move.Done, move.Total = done, total
		return nil
	})
}

func (r *runner) activate(ctx context.Context) error {
	destination, err := r.shards.Get(ctx, r.move.Destination)
	if err != nil {
		return err
	}
	if err := cargoOf(r.move).activate(ctx, destination); err != nil {
		return err
	}
	var pause time.Duration
	if !r.fencedAt.IsZero() {
		pause = r.clock.Now().Sub(r.fencedAt)
	} else {
		pause = r.clock.Now().Sub(r.move.UpdatedAt)
	}
	err = r.advance(ctx, func(tx ports.ControlTx, move *ports.Move) error {
		move.Pause = max(move.Pause, pause)
		move.Done += move.Buckets.Len()
		if move.Queued.Len() == 0 {
			return r.end(ctx, tx, move, ports.MoveDone, keepCopy)
		}
		routes, err := tx.Routes.Buckets(ctx, ports.AllBuckets)
		if err != nil {
			return err
		}
		nextGroup(move, routes)
		move.State = ports.MoveCopying
		return setExpiry(ctx, tx, move.ID, r.clock.Now().Add(lifetime))
	})
	r.progress(r.move.Done, r.move.Total)
	return err
}

func (r *runner) reopen(ctx context.Context) error {
	source, err := r.shards.Get(ctx, r.move.Source)
	if err != nil {
		return err
	}
	if err := cargoOf(r.move).setSource(ctx, source, phaseServing, true); err != nil {
		return err
	}
	return r.advance(ctx, func(tx ports.ControlTx, move *ports.Move) error { return r.end(ctx, tx, move, ports.MoveCancelled, 0) })
}

// end frees the move's routes, and schedules the removal of the copy that is
// left over. Nonces need none: they are pruned wherever they lie.
func (r *runner) end(ctx context.Context, tx ports.ControlTx, move *ports.Move, state ports.MoveState, cleanAfter time.Duration) error {
	move.State = state
	if move.Pool != nil {
		if err := tx.Jobs.Put(ctx, ports.Job{ID: JobID(CleanupJob, move.ID), RunAt: r.clock.Now().Add(cleanAfter)}); err != nil {
			return err
		}
	}
	return tx.Jobs.Delete(ctx, JobID(MoveJob, move.ID))
}
