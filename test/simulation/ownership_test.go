package simulation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// unit is a bucket, or the world's pool.
type unit ports.Bucket

const thePool unit = -1

func (u unit) String() string {
	if u == thePool {
		return "the pool"
	}
	return fmt.Sprint("bucket ", int64(u))
}

// ownership follows the routes and fences from write to write.
type ownership struct {
	w      *world
	units  []unit
	routes map[unit]ports.Route
	fences map[ports.ShardName]map[unit]ports.Fence
	closed contents // of the pool when it was last fenced
}

func newOwnership(w *world) *ownership {
	o := &ownership{w: w, routes: map[unit]ports.Route{}, fences: map[ports.ShardName]map[unit]ports.Fence{}}
	o.units = append(ports.Map(w.buckets, func(b ports.Bucket) unit { return unit(b) }), thePool)
	o.readRoutes()
	for _, shard := range shardNames {
		o.fences[shard] = map[unit]ports.Fence{}
		o.readPool(shard)
		o.readBuckets(shard)
	}
	return o
}

// check requires that only the shard to which a route leads serves, so that there
// are never two owners, and that a pool opens just as it was closed.
func (o *ownership) check(after call) {
	switch store, _, _ := strings.Cut(after.name, "."); store {
	case "Batches":
		return // they write no fence or route, and may run beside a test's own calls
	case "Control":
		o.readRoutes()
	case "Replay":
		o.readBuckets(after.shard)
	case "Pools":
		served := o.fences[after.shard][thePool].Serving
		if o.readPool(after.shard); served && !o.fences[after.shard][thePool].Serving {
			o.closed = o.w.contentsOn(after.shard)
		} else if !served && o.fences[after.shard][thePool].Serving && !reflect.DeepEqual(o.closed, o.w.contentsOn(after.shard)) {
			o.w.t.Errorf("%s opened the pool with other contents than it had when it was closed", after.shard)
		}
	}
	for _, u := range o.units {
		for _, shard := range shardNames {
			if fence := o.fences[shard][u]; fence.Serving && o.routes[u] != (ports.Route{Shard: shard, Generation: fence.Generation}) {
				o.w.t.Errorf("two owners: after %s on %s, %s serves %v at generation %d, and the route is %v", after.name, after.shard, shard, u, fence.Generation, o.routes[u])
			}
		}
	}
}

func (o *ownership) readRoutes() {
	o.w.control(func(ctx context.Context, tx ports.ControlTx) (err error) {
		for _, bucket := range o.w.buckets {
			routes, err := tx.Routes.Buckets(ctx, ports.BucketRange{First: bucket, Last: bucket})
			if err != nil {
				return err
			}
			o.routes[unit(bucket)] = routes[0].Route
		}
		o.routes[thePool], err = tx.Routes.Pool(ctx, o.w.pool.id)
		return err
	})
}

func (o *ownership) readPool(shard ports.ShardName) {
	o.w.viewPool(shard, func(_ context.Context, state ports.PoolState, _ ports.PoolView) error {
		o.fences[shard][thePool] = state.Fence
		return nil
	})
}

func (o *ownership) readBuckets(shard ports.ShardName) {
	states, _, err := o.w.databases[shard].Replay().Read(context.WithoutCancel(o.w.t.Context()), o.w.buckets)
	o.w.must(err)
	for bucket, state := range states {
		o.fences[shard][unit(bucket)] = state.Fence
	}
}

func (o *ownership) serves(u unit) bool { return o.fences[o.routes[u].Shard][u].Serving }

func (o *ownership) down() (units []unit) {
	for _, u := range o.units {
		if !o.serves(u) {
			units = append(units, u)
		}
	}
	return units
}

func (o *ownership) wantServing() {
	o.w.t.Helper()
	if down := o.down(); len(down) > 0 {
		o.w.t.Fatalf("left down: %v", down)
	}
}

func (o *ownership) wantNoCopies() {
	o.w.t.Helper()
	for _, shard := range shardNames {
		left := o.w.contentsOn(shard)
		if rows := len(left.records) + len(left.Entries) + len(left.Devices) + len(left.Offers); rows > 0 && shard != o.routes[thePool].Shard {
			o.w.t.Errorf("%s still has %d rows of the pool", shard, rows)
		}
	}
}

// contents is all of a pool that must be the same on any shard.
type contents struct {
	state   ports.PoolState
	records []ports.Record
	ports.ChangedRows
}

func (w *world) contentsOn(shard ports.ShardName) (all contents) {
	w.viewPool(shard, func(ctx context.Context, state ports.PoolState, view ports.PoolView) (err error) {
		all.state = state
		all.state.Fence, all.state.Mark = ports.Fence{}, ports.MoveMark{}
		if all.ChangedRows, err = view.Changed(ctx, 0, math.MaxInt64); err == nil {
			all.records, err = view.Records(ctx, 0, math.MaxInt64)
		}
		return err
	})
	return all
}

func (w *world) viewPool(shard ports.ShardName, look func(context.Context, ports.PoolState, ports.PoolView) error) {
	ctx := context.WithoutCancel(w.t.Context())
	err := w.databases[shard].Pools().View(ctx, w.pool.id, func(state ports.PoolState, view ports.PoolView) error { return look(ctx, state, view) })
	if !errors.Is(err, ports.ErrNoRow) {
		w.must(err)
	}
}
