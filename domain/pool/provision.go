package pool

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

const (
	// CreationJob finishes the creation of a pool, should its request not.
	CreationJob ports.JobKind = "creation"
	// UprootJob deletes what a dropped creation has left on a shard.
	UprootJob ports.JobKind = "uproot"
)

const (
	firstGeneration ports.Generation = 1
	// The request has this long to itself.
	creationHeadStart = 2 * time.Second
	// By then every runner of a dropped creation has timed out.
	uprootAfter = time.Minute
)

func creationJobID(pool ports.PoolID) ports.JobID { return ports.NewJobID(CreationJob, pool.String()) }

// Handlers lets a relay finish the creations that were interrupted.
func Handlers(shards *route.Shards) job.Handlers {
	// A job's subject is a pool, which an "@" and a shard may follow.
	onPool := func(act func(context.Context, *route.Shards, ports.PoolID, ports.ShardName) error) func(context.Context, ports.Job) error {
		return func(ctx context.Context, job ports.Job) error {
			var pool ports.PoolID
			name, shard, _ := strings.Cut(job.ID.Subject(), "@")
			if err := pool.UnmarshalText([]byte(name)); err != nil {
				return err
			}
			return act(ctx, shards, pool, ports.ShardName(shard))
		}
	}
	finish := func(ctx context.Context, shards *route.Shards, pool ports.PoolID, _ ports.ShardName) error {
		return FinishCreation(ctx, shards, pool)
	}
	return job.Handlers{
		CreationJob: {Parallel: 4, Run: onPool(finish), Abandon: onPool(abandonCreation)},
		UprootJob:   {Parallel: 2, Run: onPool(uproot)},
	}
}

// FinishCreation gives a reserved pool to its shard, and publishes its route.
func FinishCreation(ctx context.Context, shards *route.Shards, pool ports.PoolID) error {
	ctx, cancel := context.WithTimeout(ctx, 2*route.Patience)
	defer cancel()
	var provision ports.Provision
	var pending bool
	err := shards.Control().View(ctx, func(tx ports.ControlTx) (err error) {
		provision, pending, err = findProvision(ctx, tx, pool)
		return err
	})
	if !pending {
		return err
	}
	db, err := shards.Get(ctx, provision.Shard)
	if err != nil {
		return err
	}
	if err := plant(ctx, db.Pools(), provision); err != nil {
		return err
	}
	return shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		if current, pending, err := findProvision(ctx, tx, pool); !pending {
			return err
		} else if current.Shard != provision.Shard {
			return ports.ErrBusy.Withf("the creation of %s was dropped and begun again", pool)
		}
		if err := tx.Routes.PutPool(ctx, pool, ports.Route{Shard: provision.Shard, Generation: firstGeneration}); err != nil {
			return err
		}
		if err := tx.Statistics.Put(ctx, []ports.PoolStatistics{{Pool: pool, Label: provision.Label, Devices: 1}}); err != nil {
			return err
		}
		return endCreation(ctx, tx, pool)
	})
}

// findProvision returns no provision and no error if another runner has published
// the pool.
func findProvision(ctx context.Context, tx ports.ControlTx, pool ports.PoolID) (_ ports.Provision, pending bool, _ error) {
	provision, err := tx.Provisions.Get(ctx, pool)
	if !errors.Is(err, ports.ErrNoRow) {
		return provision, err == nil, err
	}
	_, err = tx.Routes.Pool(ctx, pool)
	return provision, false, orIfMissing(err, ports.ErrBusy.Withf("the creation of %s was dropped", pool))
}

// abandonCreation frees the shard. The grant stays the pool's, so its founder
// can try again.
func abandonCreation(ctx context.Context, shards *route.Shards, pool ports.PoolID, _ ports.ShardName) error {
	return shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		provision, err := tx.Provisions.Get(ctx, pool)
		if err == nil {
			err = tx.Jobs.Put(ctx, ports.Job{ID: uprootJobID(pool, provision.Shard), RunAt: shards.Now().Add(uprootAfter)})
		}
		return errors.Join(orIfMissing(err, nil), endCreation(ctx, tx, pool))
	})
}

func uprootJobID(pool ports.PoolID, shard ports.ShardName) ports.JobID {
	return ports.NewJobID(UprootJob, pool.String()+"@"+string(shard))
}

func uproot(ctx context.Context, shards *route.Shards, pool ports.PoolID, shard ports.ShardName) error {
	err := shards.Control().View(ctx, func(tx ports.ControlTx) error {
		_, err := route.Registered(ctx, tx, shard)
		return err
	})
	if err == nil {
		err = deleteUnwanted(ctx, shards, pool, shard)
	}
	if err != nil && !errors.Is(err, route.ErrShardUnknown) && !errors.Is(err, ports.ErrNoRow) {
		return err
	}
	return shards.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Jobs.Delete(ctx, uprootJobID(pool, shard)) })
}

// deleteUnwanted asks control while it holds the pool's lock, so that a creation
// which begins later plants the pool anew. A row that a move has marked is the move's.
func deleteUnwanted(ctx context.Context, shards *route.Shards, pool ports.PoolID, shard ports.ShardName) error {
	db, err := shards.Get(ctx, shard)
	if err != nil {
		return err
	}
	return db.Pools().Update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) error {
		if wanted, err := isWanted(ctx, shards, pool, shard); err != nil || wanted || state.Mark != (ports.MoveMark{}) {
			return err
		}
		return errors.Join(tx.DeleteMembers(ctx), tx.Delete(ctx))
	})
}

// isWanted reports whether a pool is routed to a shard, or about to be.
func isWanted(ctx context.Context, shards *route.Shards, pool ports.PoolID, shard ports.ShardName) (wanted bool, err error) {
	err = shards.Control().View(ctx, func(tx ports.ControlTx) error {
		at, routeErr := tx.Routes.Pool(ctx, pool)
		provision, provisionErr := tx.Provisions.Get(ctx, pool)
		wanted = at.Shard == shard || provision.Shard == shard
		return errors.Join(orIfMissing(routeErr, nil), orIfMissing(provisionErr, nil))
	})
	return wanted, err
}

func endCreation(ctx context.Context, tx ports.ControlTx, pool ports.PoolID) error {
	return errors.Join(tx.Provisions.Delete(ctx, pool), tx.Jobs.Delete(ctx, creationJobID(pool)))
}

// plant gives the shard the pool. A late runner finds a generation or a mark,
// which stay even after the pool has moved away, and does nothing.
func plant(ctx context.Context, pools ports.PoolStore, provision ports.Provision) error {
	chain, genesis, err := parseGenesis(provision.Genesis)
	if err != nil {
		return err
	}
	if err := pools.Add(ctx, provision.Pool); err != nil {
		return err
	}
	return pools.Update(ctx, provision.Pool, func(state ports.PoolState, tx ports.PoolTx) error {
		if state.Fence.Generation != 0 || state.Mark != (ports.MoveMark{}) {
			return nil
		}
		state.Fence, state.Label = ports.Fence{Serving: true, Generation: firstGeneration}, provision.Label
		return storeEntries(ctx, state, tx, chain, genesis)
	})
}
