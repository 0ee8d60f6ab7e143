-- name: StampGet :one
SELECT relay, shard FROM replay_stamp;

-- name: StampAdd :exec
INSERT INTO replay_stamp (singleton, relay, shard) VALUES (1, @relay, @shard) ON CONFLICT DO NOTHING;
