-- name: StampGet :one
SELECT relay, shard FROM replay_stamp;
