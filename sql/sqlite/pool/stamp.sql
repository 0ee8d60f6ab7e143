-- name: StampGet :one
SELECT relay, shard FROM pool_stamp;
