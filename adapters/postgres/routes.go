package postgres

import (
	"context"

	"github.com/tarnmem/tarn/adapters/postgres/controldb"
	"github.com/tarnmem/tarn/ports"
)

type routeTable controlTable

func routeOf(shard string, generation int64) ports.Route {
	return ports.Route{Shard: ports.ShardName(shard), Generation: ports.Generation(generation)}
}

func (t routeTable) Pool(ctx context.Context, pool ports.PoolID) (ports.Route, error) {
	row, err := t.q.PoolRouteGet(ctx, pool[:])
	return routeOf(row.Shard, row.Generation), t.db.translate(err)
}

func (t routeTable) PutPool(ctx context.Context, pool ports.PoolID, route ports.Route) error {
	return t.q.PoolRoutePut(ctx, controldb.PoolRoutePutParams{Pool: pool[:], Shard: string(route.Shard), Generation: int64(route.Generation)})
}

func (t routeTable) Buckets(ctx context.Context, buckets ports.BucketRange) ([]ports.BucketRoute, error) {
	rows, err := t.q.BucketRouteList(ctx, controldb.BucketRouteListParams{First: int64(buckets.First), Last: int64(buckets.Last)})
	return ports.Map(rows, func(row controldb.BucketRoute) ports.BucketRoute {
		return ports.BucketRoute{Bucket: ports.Bucket(row.Bucket), Route: routeOf(row.Shard, row.Generation)}
	}), err
}

func (t routeTable) PutBuckets(ctx context.Context, routes []ports.BucketRoute) error {
	var columns controldb.BucketRoutePutParams
	for _, route := range routes {
		columns.Buckets = append(columns.Buckets, int64(route.Bucket))
		columns.Shards = append(columns.Shards, string(route.Shard))
		columns.Generations = append(columns.Generations, int64(route.Generation))
	}
	return t.q.BucketRoutePut(ctx, columns)
}

func (t routeTable) Counts(ctx context.Context) (map[ports.ShardName]ports.RouteCount, error) {
	rows, err := t.q.RouteCount(ctx)
	counts := map[ports.ShardName]ports.RouteCount{}
	for _, row := range rows {
		counts[ports.ShardName(row.Name)] = ports.RouteCount{Pools: row.Pools, Buckets: row.Buckets}
	}
	return counts, err
}
