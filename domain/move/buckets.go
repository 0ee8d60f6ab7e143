package move

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/ports"
)

const batchNonces = 2000

// bucketCargo moves a group of buckets. Nonces are merged, never emptied: one
// too many only refuses a request that was seen before.
type bucketCargo struct {
	attempt
	buckets []ports.Bucket
	copied  map[ports.Nonce]struct{}
}

func newBucketCargo(move ports.Move) *bucketCargo {
	return &bucketCargo{attempt: attemptOf(move), buckets: slices.Collect(move.Buckets.All()), copied: map[ports.Nonce]struct{}{}}
}

// update changes each bucket's row under this attempt's mark, then runs work.
func (c *bucketCargo) update(
	ctx context.Context, db ports.Database, phase ports.Phase,
	change func(*ports.BucketState), work func(context.Context, ports.ReplayTx) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	return db.Replay().Update(ctx, c.buckets, func(found map[ports.Bucket]ports.BucketState, tx ports.ReplayTx) error {
		states := make([]ports.BucketState, len(c.buckets))
		for i, bucket := range c.buckets {
			states[i] = found[bucket]
			states[i].Bucket = bucket
			if err := fence.Raise(&states[i].Mark, c.mark(phase)); err != nil {
				return err
			}
			change(&states[i])
		}
		if err := tx.PutBuckets(ctx, states); err != nil || work == nil {
			return err
		}
		return work(ctx, tx)
	})
}

func (c *bucketCargo) setSource(ctx context.Context, source ports.Database, phase ports.Phase, serving bool) error {
	return c.update(ctx, source, phase, func(state *ports.BucketState) { state.Fence.Serving = serving },
		func(ctx context.Context, tx ports.ReplayTx) error {
			if serving {
				return nil
			}
			return tx.Drain(ctx)
		})
}

func (c *bucketCargo) copy(ctx context.Context, source, destination ports.Database, _ func(done, total int64) error) error {
	// The second round leaves the fence only what arrived during a short one.
	if err := c.finish(ctx, source, destination); err != nil || len(c.copied) < batchNonces {
		return err
	}
	return c.finish(ctx, source, destination)
}

// finish merges the nonces not yet copied, and reads them back. The source's
// pruning marks come along, from the snapshot that lacks what they stand for.
func (c *bucketCargo) finish(ctx context.Context, source, destination ports.Database) error {
	reading, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	states, nonces, err := source.Replay().Read(reading, c.buckets)
	if err != nil {
		return err
	}
	nonces = slices.DeleteFunc(nonces, func(n ports.Nonce) bool {
		_, copied := c.copied[n]
		return copied
	})
	slices.SortFunc(nonces, ports.Nonce.Compare)
	carryMark := func(state *ports.BucketState) {
		state.Fence.Serving, state.Pruned = false, max(state.Pruned, states[state.Bucket].Pruned)
	}
	for first := true; first || len(nonces) > 0; first = false {
		batch := nonces[:min(batchNonces, len(nonces))]
		nonces = nonces[len(batch):]
		err := c.update(ctx, destination, phaseCopying, carryMark, func(ctx context.Context, tx ports.ReplayTx) error {
			return merge(ctx, tx, batch)
		})
		if err != nil {
			return err
		}
		for _, nonce := range batch {
			c.copied[nonce] = struct{}{}
		}
	}
	return nil
}

func merge(ctx context.Context, tx ports.ReplayTx, nonces []ports.Nonce) error {
	if len(nonces) == 0 {
		return nil
	}
	if err := tx.AddNonces(ctx, nonces); err != nil {
		return err
	}
	stored, err := tx.CountNonces(ctx, nonces)
	if err == nil && stored != int64(len(nonces)) {
		return ErrMismatch.Withf("the destination holds %d of %d nonces that it was given", stored, len(nonces))
	}
	return err
}

func (c *bucketCargo) flip(ctx context.Context, routes ports.RouteTable, to ports.Route) error {
	return routes.PutBuckets(ctx, ports.Map(c.buckets, func(b ports.Bucket) ports.BucketRoute { return ports.BucketRoute{Bucket: b, Route: to} }))
}

func (c *bucketCargo) activate(ctx context.Context, destination ports.Database) error {
	return c.update(ctx, destination, phaseServing, func(state *ports.BucketState) {
		state.Fence = ports.Fence{Serving: true, Generation: c.generation}
	}, nil)
}
