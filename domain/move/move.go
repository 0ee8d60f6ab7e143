// Package move takes pools and buckets from one shard to another while they are
// served. At no moment do two shards accept writes for one of them.
package move

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

const (
	// A move that has not flipped by then is cancelled.
	lifetime = 24 * time.Hour
	// The source's copy stays this long after a move.
	keepCopy = 24 * time.Hour
	// Buckets that are fenced together, which bounds both pause and memory.
	groupSize = 256
)

// The kinds of job that moves make.
const (
	MoveJob    ports.JobKind = "move"
	CleanupJob ports.JobKind = "cleanup"
)

// Why a move is refused.
var (
	ErrUnknown     = ports.NewError(ports.NotFound, "move_unknown", "", "`tarn move status` lists the live moves")
	ErrPoolUnknown = ports.NewError(ports.NotFound, "pool_unknown", "", "`tarn shard pools NAME` lists a shard's pools")
	ErrSameShard   = ports.NewError(ports.Conflict, "move_same_shard", "", "")
	ErrInProgress  = ports.NewError(ports.Conflict, "move_in_progress", "", "wait for that move, or cancel it")
	ErrDestination = ports.NewError(ports.Conflict, "shard_not_active", "", "`tarn shard register NAME` activates a shard for its configured roles")
	ErrFlipped     = ports.NewError(ports.Conflict, "move_flipped", "", "finish it with `tarn move resume ID`, then move back")
	ErrCancelled   = ports.NewError(ports.Conflict, "move_cancelled", "", "")
)

// Mover starts, runs and ends moves.
type Mover struct {
	shards *route.Shards
	clock  ports.Clock
}

// NewMover returns the mover of these shards.
func NewMover(shards *route.Shards, clock ports.Clock) *Mover { return &Mover{shards, clock} }

// Order asks for one pool, or else a set of buckets, to be on a shard.
type Order struct {
	Pool        *ports.PoolID
	Buckets     ports.BucketSet
	Destination ports.ShardName
}

func roleOf(pool *ports.PoolID) ports.Role {
	if pool != nil {
		return ports.RolePool
	}
	return ports.RoleReplay
}

// JobID returns the ID of a move's job of this kind.
func JobID(kind ports.JobKind, id ports.MoveID) ports.JobID { return ports.NewJobID(kind, id.String()) }

// Start records a move as a job of owner. It touches no shard.
func (m *Mover) Start(ctx context.Context, order Order, owner ports.NodeName) (move ports.Move, err error) {
	err = m.shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		role := roleOf(order.Pool)
		if shard, err := route.Registered(ctx, tx, order.Destination); err != nil {
			return err
		} else if state := shard.State(role); state == ports.ShardNone {
			return ErrDestination.Withf("shard %s does not have the %s role", shard.Name, role)
		} else if state == ports.ShardDraining {
			return ErrDestination.Withf("shard %s is draining", shard.Name)
		}
		last, err := tx.Moves.Last(ctx)
		if err != nil && !errors.Is(err, ports.ErrNoRow) {
			return err
		}
		now := m.clock.Now()
		move = ports.Move{
			ID: last.ID + 1, Pool: order.Pool, Destination: order.Destination,
			Generation: last.Generation + 1, State: ports.MoveCopying, UpdatedAt: now,
		}
		if err := readRoutes(ctx, tx, &move, order); err != nil {
			return err
		}
		if err := checkFree(ctx, tx, order); err != nil {
			return err
		}
		if err := tx.Moves.Put(ctx, move); err != nil {
			return err
		}
		return tx.Jobs.Put(ctx, ports.Job{ID: JobID(MoveJob, move.ID), Node: owner, RunAt: now, ExpiresAt: now.Add(lifetime)})
	})
	return move, err
}

// readRoutes gives a move its source, and a generation above its routes'.
func readRoutes(ctx context.Context, tx ports.ControlTx, move *ports.Move, order Order) error {
	if move.Pool != nil {
		at, err := tx.Routes.Pool(ctx, *move.Pool)
		if errors.Is(err, ports.ErrNoRow) {
			return ErrPoolUnknown.Withf("this relay has no pool %s", move.Pool)
		} else if err == nil && at.Shard == move.Destination {
			return ErrSameShard.Withf("%s is on %s already", move.Pool, at.Shard)
		}
		move.Source, move.Generation = at.Shard, max(move.Generation, at.Generation+1)
		return err
	}
	routes, err := tx.Routes.Buckets(ctx, ports.AllBuckets)
	if err != nil {
		return err
	}
	for _, at := range routes {
		if order.Buckets.Has(at.Bucket) && at.Shard != move.Destination {
			move.Queued.Add(at.Bucket)
			move.Generation = max(move.Generation, at.Generation+1)
		}
	}
	if move.Total = move.Queued.Len(); move.Total == 0 {
		return ErrSameShard.Withf("every bucket named is on %s already", move.Destination)
	}
	nextGroup(move, routes)
	return nil
}

// nextGroup takes the first queued buckets that share a source.
func nextGroup(move *ports.Move, routes []ports.BucketRoute) {
	move.Buckets, move.Source = ports.BucketSet{}, ""
	for size := 0; len(routes) > 0 && size < groupSize; routes = routes[1:] {
		if at := routes[0]; move.Queued.Has(at.Bucket) && (size == 0 || at.Shard == move.Source) {
			move.Queued.Remove(at.Bucket)
			move.Buckets.Add(at.Bucket)
			move.Source = at.Shard
			size++
		}
	}
}

// checkFree keeps a route to one live move.
func checkFree(ctx context.Context, tx ports.ControlTx, order Order) error {
	live, err := tx.Moves.Live(ctx)
	for _, other := range live {
		if order.Pool != nil && other.Pool != nil && *other.Pool == *order.Pool {
			return ErrInProgress.Withf("%s is being moved by %s", order.Pool, other.ID)
		}
		held := slices.Concat(slices.Collect(other.Buckets.All()), slices.Collect(other.Queued.All()))
		if i := slices.IndexFunc(held, order.Buckets.Has); i >= 0 {
			return ErrInProgress.Withf("bucket %d is being moved by %s", held[i], other.ID)
		}
	}
	return err
}

// Get returns a move, live or ended.
func (m *Mover) Get(ctx context.Context, id ports.MoveID) (move ports.Move, err error) {
	err = m.shards.Control().View(ctx, func(tx ports.ControlTx) error {
		move, err = get(ctx, tx, id)
		return err
	})
	return move, err
}

func get(ctx context.Context, tx ports.ControlTx, id ports.MoveID) (ports.Move, error) {
	move, err := tx.Moves.Get(ctx, id)
	if errors.Is(err, ports.ErrNoRow) {
		return move, ErrUnknown.Withf("there is no move %s", id)
	}
	return move, err
}

// Live returns the moves that have not ended.
func (m *Mover) Live(ctx context.Context) (moves []ports.Move, err error) {
	err = m.shards.Control().View(ctx, func(tx ports.ControlTx) error {
		moves, err = tx.Moves.Live(ctx)
		return err
	})
	return moves, err
}
