-- A table's OID is a lock key that no other schema shares.
-- name: ControlLock :exec
SELECT pg_advisory_xact_lock('relay'::regclass::oid::bigint);

-- name: RelayGet :one
SELECT id, incarnation FROM relay;

-- name: RelayPut :exec
INSERT INTO relay (singleton, id, incarnation) VALUES (1, @id, @incarnation)
ON CONFLICT (singleton) DO UPDATE SET id = excluded.id, incarnation = excluded.incarnation;

-- name: ShardList :many
SELECT name, id, pool_state, replay_state FROM shards ORDER BY name COLLATE "C";

-- name: ShardPut :exec
INSERT INTO shards (name, id, pool_state, replay_state) VALUES (@name, @id, @pool_state, @replay_state)
ON CONFLICT (name) DO UPDATE SET id = excluded.id, pool_state = excluded.pool_state, replay_state = excluded.replay_state;

-- name: ShardDelete :exec
DELETE FROM shards WHERE name = @name;
