// Package pool is the relay's service: it admits signed requests, and keeps each
// pool's chain, offers and log.
package pool

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	cachedChains  = 64
	strangerTurns = 2
)

// Relay serves devices from a set of shards. Any number of relays may share one set.
type Relay struct {
	shards *route.Shards
	router *route.Router
	clock  ports.Clock
	log    *slog.Logger
	news   *newsroom

	observe func(Commit)
	pruned  atomic.Int64

	devices   *limiter[ports.PublicKey]
	strangers *limiter[Peer]
	turns     *semaphore.Weighted // of the strangers that have no tokens
	bodies    *budget
	pages     *budget
	grafts    *semaphore.Weighted // strangers' share of bodies
	rosters   *rosters
	chains    *lru.Cache[ports.PoolID, *membership.Chain]

	mu         sync.Mutex
	committers map[ports.ShardName]*committer
}

// NewRelay returns a relay that is ready for requests.
func NewRelay(ctx context.Context, shards *route.Shards, limit ports.RateLimit, clock ports.Clock, log *slog.Logger) (*Relay, error) {
	router, err := route.NewRouter(ctx, shards.Control(), clock)
	if err != nil {
		return nil, err
	}
	return &Relay{
		shards: shards, router: router, clock: clock, log: log, news: newNewsroom(clock), observe: func(Commit) {},
		devices:    newLimiter[ports.PublicKey](limit),
		strangers:  newLimiter[Peer](limit),
		bodies:     newBudget(),
		pages:      newBudget(),
		turns:      semaphore.NewWeighted(strangerTurns),
		grafts:     semaphore.NewWeighted(wire.MaxRequestBytes),
		rosters:    newRosters(),
		chains:     newCache[ports.PoolID, *membership.Chain](cachedChains),
		committers: map[ports.ShardName]*committer{},
	}, nil
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only for a size below 1
	return cache
}

// Incarnation returns the value that requests must sign.
func (r *Relay) Incarnation() ports.Incarnation { return r.shards.Identity.Incarnation }

// Problems names the shards that would acknowledge no write now, and says why.
func (r *Relay) Problems(ctx context.Context) map[ports.ShardName]error {
	ctx, cancel := context.WithTimeout(ctx, route.Patience)
	defer cancel()
	return r.shards.Problems(ctx)
}

// Close commits what is queued. Call it once no request is being served.
func (r *Relay) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.committers {
		c.close()
	}
}

func (r *Relay) committer(ctx context.Context, shard ports.ShardName) (*committer, ports.BatchStore, error) {
	db, err := r.shards.Get(ctx, shard)
	if err != nil {
		return nil, nil, err
	}
	store := db.Batches()
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.committers[shard]
	if c == nil {
		c = newCommitter(shard, store.Lanes(), r.rosters, r.clock, r.observe)
		r.committers[shard] = c
	}
	return c, store, nil
}

// view reads a pool on the shard that serves it.
func (r *Relay) view(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolView) error) error {
	return onPool(ctx, r, pool, ports.PoolStore.View, work)
}

// update writes a pool under its lock, on the shard that serves it.
func (r *Relay) update(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolTx) error) error {
	err := onPool(ctx, r, pool, ports.PoolStore.Update, work)
	if err == nil {
		r.news.announce(pool)
	}
	return err
}

func onPool[Tx ports.PoolView](
	ctx context.Context, r *Relay, pool ports.PoolID,
	transact func(ports.PoolStore, context.Context, ports.PoolID, func(ports.PoolState, Tx) error) error,
	work func(ports.PoolState, Tx) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, route.Patience)
	defer cancel()
	return r.router.OnPool(ctx, pool, func(at ports.Route) error {
		db, err := r.shards.Get(ctx, at.Shard)
		if err != nil {
			return err
		}
		found := false
		err = transact(db.Pools(), ctx, pool, func(state ports.PoolState, tx Tx) error {
			found = true
			if err := fence.Check(state.Fence, at); err != nil {
				return err
			}
			return work(state, tx)
		})
		if !found && errors.Is(err, ports.ErrNoRow) {
			return fence.ErrClosed
		}
		return err
	})
}
