-- name: StampGet :one
SELECT relay, shard FROM pool_stamp;

-- name: StampAdd :exec
INSERT INTO pool_stamp (singleton, relay, shard) VALUES (1, @relay, @shard) ON CONFLICT DO NOTHING;
