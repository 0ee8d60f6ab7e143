package pool

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/ports"
)

// Duties returns the relay's recurring work.
func (r *Relay) Duties() []job.Duty {
	return []job.Duty{
		{Name: "pruning nonces", Every: time.Minute, LeaderOnly: true, Run: r.PruneNonces},
		{Name: "scrubbing forgotten records", Every: time.Minute, LeaderOnly: true, Limit: time.Hour, Run: r.Scrub},
		{Name: "collecting statistics", Every: time.Minute, LeaderOnly: true, Run: r.shards.CollectStatistics},
		{Name: "reloading the configuration", Every: time.Second, Run: r.shards.Refresh},
	}
}

// PruneNonces deletes the expired nonces of every replay shard.
func (r *Relay) PruneNonces(ctx context.Context) error {
	return r.shards.Each(ctx, ports.RoleReplay, func(_ ports.ShardName, db ports.Database) error {
		pruned, err := nonce.Prune(ctx, db.Replay(), r.clock.Now())
		r.pruned.Add(pruned)
		return err
	})
}

// Scrub clears every pool shard's files of the bodies that were dropped.
func (r *Relay) Scrub(ctx context.Context) error {
	return r.shards.Each(ctx, ports.RolePool, func(_ ports.ShardName, db ports.Database) error { return db.Scrubber().Scrub(ctx) })
}
