-- name: PoolRouteGet :one
SELECT shard, generation FROM pool_routes WHERE pool = @pool;

-- name: PoolRoutePut :exec
INSERT INTO pool_routes (pool, shard, generation) VALUES (@pool, @shard, @generation)
ON CONFLICT (pool) DO UPDATE SET shard = excluded.shard, generation = excluded.generation;

-- name: BucketRouteList :many
SELECT bucket, shard, generation FROM bucket_routes WHERE bucket >= @first AND bucket <= @last ORDER BY bucket;

-- name: BucketRoutePut :exec
INSERT INTO bucket_routes (bucket, shard, generation)
SELECT unnest(@buckets::bigint[]), unnest(@shards::text[]), unnest(@generations::bigint[])
ON CONFLICT (bucket) DO UPDATE SET shard = excluded.shard, generation = excluded.generation;

-- name: RouteCount :many
SELECT shards.name,
  (SELECT count(*) FROM pool_routes WHERE pool_routes.shard = shards.name) AS pools,
  (SELECT count(*) FROM bucket_routes WHERE bucket_routes.shard = shards.name) AS buckets
FROM shards;
