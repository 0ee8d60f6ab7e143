package route

import (
	"context"
	"errors"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	// A request that meets a fence waits this long for its route to change.
	holdLimit = 2 * time.Second
	// It looks again after a share of what it has waited, within these bounds:
	// a move's pause lasts milliseconds, and a long one must cost little.
	shortestPoll = 250 * time.Microsecond
	longestPoll  = 50 * time.Millisecond

	cachedPools = 1 << 16
)

// Router sends work to the shard that serves a pool or a bucket. It caches
// routes, and trusts the shards' fences to say when one is stale.
type Router struct {
	pools   *table[ports.PoolID]
	buckets *table[ports.Bucket]
}

// NewRouter returns a router that knows the present routes of all buckets.
func NewRouter(ctx context.Context, control ports.ControlStore, clock ports.Clock) (*Router, error) {
	r := &Router{
		pools: newTable(control, clock, cachedPools, func(ctx context.Context, routes ports.RouteTable, pool ports.PoolID) (ports.Route, error) {
			return routes.Pool(ctx, pool)
		}),
		buckets: newTable(control, clock, ports.BucketCount, readBucket),
	}
	return r, control.View(ctx, func(tx ports.ControlTx) error {
		routes, err := tx.Routes.Buckets(ctx, ports.AllBuckets)
		for _, route := range routes {
			r.buckets.cache.Add(route.Bucket, route.Route)
		}
		return err
	})
}

func readBucket(ctx context.Context, table ports.RouteTable, bucket ports.Bucket) (ports.Route, error) {
	routes, err := table.Buckets(ctx, ports.BucketRange{First: bucket, Last: bucket})
	if err != nil || len(routes) == 0 {
		return ports.Route{}, ports.ErrDatabase.Withf("the route of bucket %d cannot be read", bucket).Wrap(err)
	}
	return routes[0].Route, nil
}

// OnPool calls work with the pool's route, and again while work returns
// [fence.ErrClosed]. For a pool with no route it returns [ports.ErrNoRow].
func (r *Router) OnPool(ctx context.Context, pool ports.PoolID, work func(ports.Route) error) error {
	return r.pools.hold(ctx, pool, work)
}

// OnBucket is [Router.OnPool] for a bucket.
func (r *Router) OnBucket(ctx context.Context, bucket ports.Bucket, work func(ports.Route) error) error {
	return r.buckets.hold(ctx, bucket, work)
}

// table caches one kind of route.
type table[K comparable] struct {
	control ports.ControlStore
	clock   ports.Clock
	read    func(context.Context, ports.RouteTable, K) (ports.Route, error)
	cache   *lru.Cache[K, ports.Route]
	reads   singleflight.Group
	holds   holdCounters
}

func newTable[K comparable](
	control ports.ControlStore, clock ports.Clock, size int, read func(context.Context, ports.RouteTable, K) (ports.Route, error),
) *table[K] {
	cache, _ := lru.New[K, ports.Route](size) // fails only for a size below 1
	return &table[K]{control: control, clock: clock, read: read, cache: cache}
}

func (t *table[K]) hold(ctx context.Context, key K, work func(ports.Route) error) (err error) {
	route, cached := t.cache.Get(key)
	if !cached {
		if route, err = t.refresh(ctx, key, 0); err != nil {
			return err
		}
	}
	var since time.Time
	metFence := false
	defer func() {
		if metFence {
			t.holds.add(t.clock.Now().Sub(since))
		}
	}()
	for {
		failure := work(route)
		if failure == nil || ports.Classify(failure).Kind != ports.Unavailable {
			return failure
		}
		// A shard that is down may have lost the route as well as one that is fenced.
		fenced := errors.Is(failure, fence.ErrClosed)
		metFence = metFence || fenced
		var pause time.Duration
		if since.IsZero() {
			since = t.clock.Now()
		} else if held := t.clock.Now().Sub(since); held >= holdLimit {
			if metFence {
				t.holds.timedOut.Add(1)
			}
			return wire.ErrUnavailable.Withf("%v is moving between shards", key)
		} else if fenced {
			pause = min(max(held/8, shortestPoll), longestPoll)
		}
		current, err := t.refresh(ctx, key, pause)
		if !fenced && (err != nil || current == route) {
			return failure
		} else if err != nil {
			return err
		}
		route = current
	}
}

// refresh reads a route after a pause. All who wait for one route share both.
func (t *table[K]) refresh(ctx context.Context, key K, pause time.Duration) (ports.Route, error) {
	read := t.reads.DoChan(fmt.Sprint(key), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
		defer cancel()
		if pause > 0 {
			_ = t.clock.Sleep(ctx, pause) // if ctx ends, the read says so
		}
		var route ports.Route
		err := t.control.View(ctx, func(tx ports.ControlTx) (err error) {
			route, err = t.read(ctx, tx.Routes, key)
			return err
		})
		if err == nil {
			t.cache.Add(key, route)
		}
		return route, err
	})
	select {
	case result := <-read:
		route, _ := result.Val.(ports.Route)
		return route, result.Err
	case <-ctx.Done():
		return ports.Route{}, wire.ErrUnavailable.Wrap(ctx.Err())
	}
}
