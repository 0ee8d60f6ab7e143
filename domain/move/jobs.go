package move

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/ports"
)

// A runner that is alive gives up at the fence long before this.
const stuckAfter = 5 * time.Second

// Why a copy is not removed.
var (
	ErrNotEnded  = ports.NewError(ports.Conflict, "move_not_ended", "", "finish it with `tarn move resume ID`, or cancel it")
	ErrMovedBack = ports.NewError(ports.Conflict, "move_superseded", "", "there is nothing to do")
)

// holderOf returns the shard on which an ended move has left a copy.
func holderOf(move ports.Move) ports.ShardName {
	if move.State == ports.MoveDone {
		return move.Source
	}
	return move.Destination
}

// Cleanup removes the copy that an ended move of a pool left behind.
func (m *Mover) Cleanup(ctx context.Context, id ports.MoveID) (ports.Move, error) {
	move, err := m.Get(ctx, id)
	if err == nil && move.State.Live() {
		err = ErrNotEnded.Withf("%s is %s", id, move.State)
	}
	if err != nil || move.Pool == nil {
		return move, err
	}
	holder, err := m.shards.Get(ctx, holderOf(move))
	if err != nil {
		return move, err
	}
	err = newPoolCargo(move).empty(ctx, holder, phaseDiscarded)
	if errors.Is(err, fence.ErrOvertaken) {
		err = ErrMovedBack.Withf("a later move has taken over the copy of %s on %s", move.Pool, holderOf(move))
	} else if err != nil {
		return move, err
	}
	return move, errors.Join(err, m.shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		return tx.Jobs.Delete(ctx, JobID(CleanupJob, id))
	}))
}

// Handlers lets a relay finish moves and clean up after them.
func (m *Mover) Handlers() job.Handlers {
	run := func(ctx context.Context, id ports.MoveID) (ports.Move, error) {
		return m.Run(ctx, id, func(int64, int64) {})
	}
	return job.Handlers{
		MoveJob:    {Parallel: 8, Run: onMove(run, ErrCancelled), Abandon: onMove(m.Cancel, nil)},
		CleanupJob: {Parallel: 2, Run: onMove(m.Cleanup, ErrMovedBack)},
	}
}

// onMove runs act on a job's move, and counts one outcome as a success.
func onMove(act func(context.Context, ports.MoveID) (ports.Move, error), harmless error) func(context.Context, ports.Job) error {
	return func(ctx context.Context, job ports.Job) error {
		var id ports.MoveID
		if err := id.UnmarshalText([]byte(job.ID.Subject())); err != nil {
			return err
		}
		switch move, err := act(ctx, id); {
		case move.State.Live() && err == nil:
			return ErrNotEnded.Withf("%s is %s", id, move.State) // so it keeps its job
		case move.State.Live() || !errors.Is(err, harmless):
			return err
		}
		return nil
	}
}

// Duties keeps a pool from staying down behind a runner that has frozen.
func (m *Mover) Duties() []job.Duty {
	return []job.Duty{{Name: "ending moves that are stuck at the fence", Every: time.Second, Run: m.unstickAll}}
}

// unstickAll gives each stuck move a goroutine, and looks for more while any is
// at work, so that a shard which does not answer delays no other's pools.
func (m *Mover) unstickAll(ctx context.Context) (failures error) {
	type ending struct {
		id  ports.MoveID
		err error
	}
	ended, busy := make(chan ending), map[ports.MoveID]bool{}
	for {
		stuck, err := m.Stuck(ctx)
		failures = cmp.Or(failures, err)
		for _, move := range stuck {
			if !busy[move.ID] {
				busy[move.ID] = true
				go func() { ended <- ending{move.ID, m.Unstick(ctx, move)} }()
			}
		}
		round, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		for len(busy) > 0 && round.Err() == nil {
			select {
			case e := <-ended:
				delete(busy, e.id)
				failures = cmp.Or(failures, e.err)
			case <-round.Done():
			}
		}
		if cancel(); len(busy) == 0 {
			return failures
		}
	}
}

func (m *Mover) isStuck(move ports.Move) bool {
	closed := move.State == ports.MoveFencing || move.State == ports.MoveCancelling || move.State == ports.MoveFlipped
	return closed && m.clock.Now().Sub(move.UpdatedAt) > stuckAfter
}

// Stuck lists the moves that have kept a fence closed past any deadline.
func (m *Mover) Stuck(ctx context.Context) ([]ports.Move, error) {
	live, err := m.Live(ctx)
	return slices.DeleteFunc(live, func(move ports.Move) bool { return !m.isStuck(move) }), err
}

// Unstick finishes a stuck move if it has flipped, and otherwise cancels it.
func (m *Mover) Unstick(ctx context.Context, move ports.Move) (err error) {
	if move.State == ports.MoveFlipped {
		_, err = m.Run(ctx, move.ID, func(int64, int64) {})
	} else {
		_, err = m.cancel(ctx, move.ID, func(now ports.Move) bool { return m.isStuck(now) && now.State != ports.MoveFlipped })
	}
	if errors.Is(err, fence.ErrOvertaken) {
		return nil
	}
	return err
}
