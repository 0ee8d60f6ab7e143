package pool

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const firstGeneration ports.Generation = 1

// Create makes a pool in three steps: control reserves its ID and the grant, a
// shard gets the pool, and control publishes the route. A retry or
// [Relay.FinishCreations] completes one that was interrupted.
func (r *Relay) Create(ctx context.Context, request Request) error {
	ctx, cancel := context.WithTimeout(ctx, 2*route.Patience)
	defer cancel()
	var creation ports.Creation
	c, err := r.admitBearer(ctx, request, func(c *call) error {
		if err := json.Unmarshal(c.body, &creation); err != nil {
			return wire.ErrMalformed.Wrap(err)
		}
		_, genesis, err := parseGenesis(creation.Genesis)
		switch c.pool = genesis.PoolID(); {
		case err != nil:
			return err
		case genesis.Signer != c.Device:
			return wire.ErrNotAuthor
		case !wire.Authorizes(creation, c.pool):
			return wire.ErrGrantUnknown
		}
		return r.shards.Control().View(ctx, func(tx ports.ControlTx) error {
			_, err := usableGrant(ctx, tx, creation.Grant, c.pool, r.clock.Now())
			return err
		})
	})
	if err != nil {
		return err
	}
	shard, err := r.place(ctx, c.pool)
	if err != nil {
		return err
	}
	provision, err := r.reserve(ctx, creation.Grant, ports.Provision{Pool: c.pool, Shard: shard, Genesis: creation.Genesis})
	if err != nil || provision == nil {
		return err
	}
	return r.finish(ctx, *provision)
}

func parseGenesis(raw []byte) (*membership.Chain, membership.Entry, error) {
	genesis, err := membership.ParseEntry(raw)
	if err != nil {
		return nil, genesis, err
	}
	chain := membership.NewChain(genesis.PoolID())
	return chain, genesis, chain.Apply(genesis)
}

// place picks the first of a new pool's preferred shards that answers.
func (r *Relay) place(ctx context.Context, pool ports.PoolID) (ports.ShardName, error) {
	shards, err := r.shards.List(ctx)
	if err != nil {
		return "", err
	}
	for _, shard := range route.Prefer(shards, pool) {
		if err = r.shards.Probe(ctx, shard.Name, ports.RolePool); err == nil {
			return shard.Name, nil
		}
	}
	return "", wire.ErrUnavailable.Withf("no shard can take a new pool").Wrap(err)
}

// reserve returns the pool's provision, or nil if the pool has a route already.
func (r *Relay) reserve(ctx context.Context, key ports.PublicKey, wanted ports.Provision) (reserved *ports.Provision, err error) {
	err = r.shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		if _, err := tx.Routes.Pool(ctx, wanted.Pool); !errors.Is(err, ports.ErrNoRow) {
			return err
		}
		if earlier, err := tx.Provisions.Get(ctx, wanted.Pool); !errors.Is(err, ports.ErrNoRow) {
			reserved = &earlier
			return err
		}
		if shard, err := route.Registered(ctx, tx, wanted.Shard); err != nil || shard.Pool != ports.ShardActive {
			return wire.ErrUnavailable.Withf("shard %s has just stopped taking pools", wanted.Shard).Wrap(err)
		}
		grant, err := usableGrant(ctx, tx, key, wanted.Pool, r.clock.Now())
		if err != nil {
			return err
		}
		if !grant.Operator {
			grant.Pool, wanted.Label = &wanted.Pool, grant.Label
			if err := tx.Grants.Put(ctx, grant); err != nil {
				return err
			}
		}
		reserved = &wanted
		return tx.Provisions.Put(ctx, wanted)
	})
	return reserved, err
}

func (r *Relay) finish(ctx context.Context, provision ports.Provision) error {
	db, err := r.shards.Get(ctx, provision.Shard)
	if err != nil {
		return err
	}
	if err := plant(ctx, db.Pools(), provision); err != nil {
		return err
	}
	err = r.shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		if _, err := tx.Provisions.Get(ctx, provision.Pool); err != nil {
			return err
		}
		if err := tx.Routes.PutPool(ctx, provision.Pool, ports.Route{Shard: provision.Shard, Generation: firstGeneration}); err != nil {
			return err
		}
		return tx.Provisions.Delete(ctx, provision.Pool)
	})
	if err == nil {
		r.log.InfoContext(ctx, "pool created", "pool", provision.Pool, "shard", provision.Shard, "label", provision.Label)
	}
	return orIfMissing(err, nil) // another runner has published it
}

// plant gives the shard the pool. A late runner finds a generation, which stays
// even after the pool has moved away, and does nothing.
func plant(ctx context.Context, pools ports.PoolStore, provision ports.Provision) error {
	chain, genesis, err := parseGenesis(provision.Genesis)
	if err != nil {
		return err
	}
	if err := pools.Add(ctx, provision.Pool); err != nil {
		return err
	}
	return pools.Update(ctx, provision.Pool, func(state ports.PoolState, tx ports.PoolTx) error {
		if state.Fence.Generation != 0 {
			return nil
		}
		state.Fence, state.Label = ports.Fence{Serving: true, Generation: firstGeneration}, provision.Label
		return storeEntry(ctx, state, tx, chain, genesis)
	})
}

// FinishCreations completes every creation that was interrupted.
func (r *Relay) FinishCreations(ctx context.Context) error {
	var provisions []ports.Provision
	err := r.shards.Control().View(ctx, func(tx ports.ControlTx) (err error) {
		provisions, err = tx.Provisions.List(ctx)
		return err
	})
	for _, provision := range provisions {
		err = errors.Join(err, r.finish(ctx, provision))
	}
	return err
}
