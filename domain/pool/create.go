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

// Create makes a pool in three steps: control reserves its ID and the grant, a
// shard gets the pool, and control publishes the route. A retry, or the job
// that the first step leaves, completes one that was interrupted.
func (r *Relay) Create(ctx context.Context, request Request) error {
	ctx, cancel := context.WithTimeout(ctx, 2*route.Patience)
	defer cancel()
	var creation ports.Creation
	c, err := r.admitBearer(ctx, request, maxSmallBody, func(c *call) error {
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
	return r.found(ctx, c, creation)
}

func (r *Relay) found(ctx context.Context, c *call, creation ports.Creation) error {
	shard, err := r.place(ctx, c.pool)
	if err != nil {
		return err
	}
	if err := r.reserve(ctx, creation.Grant, ports.Provision{Pool: c.pool, Shard: shard, Genesis: creation.Genesis}); err != nil {
		return err
	}
	if err := FinishCreation(ctx, r.shards, c.pool); err != nil {
		return err
	}
	r.log.InfoContext(ctx, "pool created", "pool", c.pool, "by", c.Device.DeviceID())
	return nil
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

// reserve does nothing for a pool that has a route or a provision already.
func (r *Relay) reserve(ctx context.Context, key ports.PublicKey, wanted ports.Provision) error {
	return r.shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		if _, err := tx.Routes.Pool(ctx, wanted.Pool); !errors.Is(err, ports.ErrNoRow) {
			return err
		}
		if _, err := tx.Provisions.Get(ctx, wanted.Pool); !errors.Is(err, ports.ErrNoRow) {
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
		if err := tx.Provisions.Put(ctx, wanted); err != nil {
			return err
		}
		return tx.Jobs.Put(ctx, ports.Job{ID: creationJobID(wanted.Pool), RunAt: r.clock.Now().Add(creationHeadStart)})
	})
}
