package move

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// Watch is told of each move as it begins, and returns where its progress goes.
type Watch func(ports.Move) ports.Progress

// Carry starts and runs moves as jobs of node, one after another, and returns
// those that it began. Should node die, a relay finishes what is started: all
// moves of buckets, and the move of the pool under way.
func (m *Mover) Carry(ctx context.Context, node *job.Node, orders []Order, watch Watch) ([]ports.Move, error) {
	var moves []ports.Move
	for done := range orders {
		for next := len(moves); next == done || next < len(orders) && orders[next].Pool == nil; next++ {
			// A destination that is down is refused before there is a move to cancel.
			if err := m.probe(ctx, orders[next]); err != nil {
				return moves, err
			}
			move, err := m.Start(ctx, orders[next], node.Name)
			if err != nil {
				return moves, err
			}
			moves = append(moves, move)
		}
		var err error
		if moves[done], err = m.Resume(ctx, node, moves[done].ID, watch); err != nil {
			return moves, err
		}
	}
	return moves, nil
}

// Queue starts a move for whichever relay process takes it first.
func (m *Mover) Queue(ctx context.Context, order Order) (ports.Move, error) {
	if err := m.probe(ctx, order); err != nil {
		return ports.Move{}, err
	}
	return m.Start(ctx, order, "")
}

func (m *Mover) probe(ctx context.Context, order Order) error {
	shards, err := m.shards.List(ctx)
	role := roleOf(order.Pool)
	if err != nil || !slices.ContainsFunc(shards, func(s ports.Shard) bool { return s.Name == order.Destination && s.State(role) == ports.ShardActive }) {
		return err // Start says what is wrong with the name
	}
	return m.shards.Probe(ctx, order.Destination, role)
}

// Resume runs a move as a job of node.
func (m *Mover) Resume(ctx context.Context, node *job.Node, id ports.MoveID, watch Watch) (ports.Move, error) {
	move, err := m.Get(ctx, id)
	if err != nil {
		return move, err
	}
	progress := watch(move)
	err = node.Do(ctx, JobID(MoveJob, id), func(ctx context.Context) error {
		ran, err := m.Run(ctx, id, progress)
		if ran.ID == id {
			move = ran
		}
		return err
	})
	if err != nil && move.State.Live() && !errors.Is(err, context.Canceled) {
		hint := "%s is %s: a running relay will retry it, or run `tarn move resume %[1]s`"
		if move.State != ports.MoveFlipped {
			hint += " or `tarn move cancel %[1]s`"
		}
		return move, ports.Classify(err).WithHint(hint, id, move.State)
	}
	return move, err
}

// RemoveShard unregisters a shard that nothing is routed to. The copies that
// moves left there are removed first, if it answers.
func (m *Mover) RemoveShard(ctx context.Context, name ports.ShardName) error {
	var leftovers []ports.MoveID
	find := func(tx ports.ControlTx) (err error) {
		if err = route.CheckRemovable(ctx, tx, name); err == nil {
			leftovers, err = copiesOn(ctx, tx, name)
		}
		return err
	}
	if err := m.shards.Control().View(ctx, find); err != nil {
		return err
	}
	for _, id := range leftovers {
		if _, err := m.Cleanup(ctx, id); err != nil && !errors.Is(err, ErrMovedBack) {
			break
		}
	}
	return m.shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		err := find(tx)
		putAll(ctx, &err, tx.Jobs.Delete, ports.Map(leftovers, func(id ports.MoveID) ports.JobID { return JobID(CleanupJob, id) }))
		if err != nil {
			return err
		}
		return tx.Registry.DeleteShard(ctx, name)
	})
}

func copiesOn(ctx context.Context, tx ports.ControlTx, name ports.ShardName) (ids []ports.MoveID, err error) {
	jobs, err := tx.Jobs.List(ctx)
	for _, job := range jobs {
		var id ports.MoveID
		if job.ID.Kind() != CleanupJob || id.UnmarshalText([]byte(job.ID.Subject())) != nil {
			continue
		}
		move, err := get(ctx, tx, id)
		if err != nil {
			return nil, err
		}
		if holderOf(move) == name {
			ids = append(ids, id)
		}
	}
	return ids, err
}
