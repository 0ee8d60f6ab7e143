package metrics

import (
	"context"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
)

// Relay collects the process's queues and waits, and asks no database.
func Relay(relay *pool.Relay) Collector {
	return func(_ context.Context, scrape Scrape) error {
		activity := relay.Activity()
		for name, queue := range activity.Queues {
			shard := shardLabel(name)
			scrape.Gauge("tarn_queue_requests", float64(queue.Requests), shard)
			scrape.Gauge("tarn_queue_bytes", float64(queue.Bytes), shard)
			scrape.Gauge("tarn_queue_max_bytes", float64(queue.MaxBytes), shard)
			scrape.Gauge("tarn_queue_locked_pools", float64(queue.LockedPools), shard)
		}
		scrape.Gauge("tarn_upload_bytes", float64(activity.UploadBytes))
		scrape.Gauge("tarn_long_polls", float64(activity.LongPolls))
		scrape.Counter("tarn_nonces_pruned_total", float64(activity.NoncesPruned))
		for kind, holds := range map[string]route.Holds{"pool": activity.PoolHolds, "bucket": activity.BucketHolds} {
			label := Label{"kind", kind}
			scrape.Counter("tarn_fence_holds_total", float64(holds.Count), label)
			scrape.Counter("tarn_fence_hold_seconds_total", holds.Duration.Seconds(), label)
			scrape.Counter("tarn_fence_timeouts_total", float64(holds.TimedOut), label)
		}
		return nil
	}
}
