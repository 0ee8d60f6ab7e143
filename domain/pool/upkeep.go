package pool

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/ports"
)

const (
	upkeepEvery = time.Minute
	reloadEvery = 2 * time.Second
)

// Maintain does the relay's background work until ctx ends. All of it is safe
// to do in every process at once.
func (r *Relay) Maintain(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { r.repeat(ctx, "pruning nonces", upkeepEvery, r.PruneNonces) })
	tasks.Go(func() { r.repeat(ctx, "finishing pool creations", upkeepEvery, r.FinishCreations) })
	tasks.Go(func() {
		r.repeat(ctx, "reloading the configuration", reloadEvery, func(context.Context) error { return r.shards.Reload() })
	})
	tasks.Wait()
}

// repeat logs a failure once, and again only when it changes.
func (r *Relay) repeat(ctx context.Context, task string, every time.Duration, work func(context.Context) error) {
	for logged := ""; ctx.Err() == nil; _ = r.clock.Sleep(ctx, every) {
		round, cancel := context.WithTimeout(ctx, upkeepEvery)
		err := work(round)
		cancel()
		if err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			r.log.WarnContext(ctx, "background work failed", "task", task, "error", err)
		}
	}
}

// PruneNonces prunes all replay shards side by side, so that none waits for a
// hung one.
func (r *Relay) PruneNonces(ctx context.Context) error {
	shards, err := r.shards.List(ctx)
	failures := make([]error, len(shards))
	var pruners sync.WaitGroup
	for i, shard := range shards {
		if shard.Replay == ports.ShardNone {
			continue
		}
		pruners.Go(func() {
			db, err := r.shards.Get(ctx, shard.Name)
			if err == nil {
				_, err = nonce.Prune(ctx, db.Replay(), r.clock.Now())
			}
			failures[i] = err
		})
	}
	pruners.Wait()
	return errors.Join(append(failures, err)...)
}
