-- name: StatisticsPut :exec
INSERT INTO pool_statistics (pool, label, records, devices)
VALUES (@pool, @label, @records, @devices)
ON CONFLICT (pool) DO UPDATE SET label = excluded.label, records = excluded.records, devices = excluded.devices;

-- name: StatisticsRouted :many
SELECT pool_routes.pool, pool_statistics.label,
  CAST(coalesce(pool_statistics.records, 0) AS INTEGER) AS records,
  CAST(coalesce(pool_statistics.devices, 0) AS INTEGER) AS devices
FROM pool_routes LEFT JOIN pool_statistics ON pool_statistics.pool = pool_routes.pool
WHERE pool_routes.shard = @shard AND pool_routes.pool > @after
ORDER BY pool_routes.pool LIMIT @most;

-- name: StatisticsList :many
SELECT pool_routes.pool, pool_routes.shard, pool_statistics.label,
  CAST(coalesce(pool_statistics.records, 0) AS INTEGER) AS records,
  CAST(coalesce(pool_statistics.devices, 0) AS INTEGER) AS devices
FROM pool_routes LEFT JOIN pool_statistics ON pool_statistics.pool = pool_routes.pool
WHERE pool_routes.pool > @after
ORDER BY pool_routes.pool LIMIT @most;

-- name: ShardStatisticsPut :exec
INSERT INTO shard_statistics (shard, records, devices, counted_at) VALUES (@shard, @records, @devices, @counted_at)
ON CONFLICT (shard) DO UPDATE SET records = excluded.records, devices = excluded.devices, counted_at = excluded.counted_at;

-- name: ShardStatisticsList :many
SELECT * FROM shard_statistics;
