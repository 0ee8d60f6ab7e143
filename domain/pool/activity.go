package pool

import (
	"errors"
	"time"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// Commit is one finished transaction of a group commit.
type Commit struct {
	Shard    ports.ShardName
	Requests int
	Duration time.Duration
	// Err is why it was not confirmed. The counts below are then zero.
	Err     error
	Nonces  int // spent
	Records int // new ones, without duplicates
}

// OutcomeUnknown reports whether the transaction may be stored though it failed.
func (c Commit) OutcomeUnknown() bool { return errors.Is(c.Err, ports.ErrOutcomeUnknown) }

// ObserveCommits has observe called after each commit and before its answers, so
// it must be quick. Call it before the first request.
func (r *Relay) ObserveCommits(observe func(Commit)) { r.observe = observe }

// Queue is the work that waits for one database.
type Queue struct {
	Requests        int
	Bytes, MaxBytes int
	LockedPools     int // each has a transaction of its own, which waits for the lock
}

// Activity is what one relay process holds now, and has counted so far.
type Activity struct {
	Queues                 map[ports.ShardName]Queue // of the shards that it has written to
	UploadBytes            int64
	LongPolls              int64
	NoncesPruned           int64
	PoolHolds, BucketHolds route.Holds
}

// Activity asks no database.
func (r *Relay) Activity() Activity {
	activity := Activity{
		Queues: map[ports.ShardName]Queue{}, UploadBytes: r.bodies.held(), LongPolls: r.news.waiting.Load(), NoncesPruned: r.pruned.Load(),
	}
	activity.PoolHolds, activity.BucketHolds = r.router.Holds()
	r.mu.Lock()
	defer r.mu.Unlock()
	for shard, c := range r.committers {
		activity.Queues[shard] = c.queue()
	}
	return activity
}

func (c *committer) queue() Queue {
	c.mu.Lock()
	defer c.mu.Unlock()
	queue := Queue{Bytes: c.queued, MaxBytes: maxQueuedBytes, LockedPools: len(c.waiting)}
	for _, l := range c.lanes {
		queue.Requests += len(l.queue)
	}
	for _, l := range c.waiting {
		queue.Requests += len(l.queue)
	}
	return queue
}

func (b *budget) held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}
