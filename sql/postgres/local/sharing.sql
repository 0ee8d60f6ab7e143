-- name: LinkList :many
SELECT * FROM project_links ORDER BY project;

-- name: LinkPut :exec
INSERT INTO project_links (project, pool) VALUES (@project, @pool)
ON CONFLICT (project) DO UPDATE SET pool = excluded.pool;

-- name: LinkDelete :exec
DELETE FROM project_links WHERE project = @project;

-- name: LinkClear :exec
DELETE FROM project_links WHERE pool = @pool;

-- name: TombstoneList :many
SELECT * FROM replica_tombstones
WHERE pool = @pool AND record = ANY(@ids::bytea[]) ORDER BY record, asker;

-- name: TombstoneAdd :exec
INSERT INTO replica_tombstones (pool, record, asker, by_owner) VALUES (@pool, @record, @asker, @by_owner)
ON CONFLICT (pool, record, asker) DO UPDATE SET by_owner = replica_tombstones.by_owner OR excluded.by_owner;

-- name: TombstoneClear :exec
DELETE FROM replica_tombstones WHERE pool = @pool;

-- This scans a pool's receipts: forgets are too rare to slow each pull by an index.
-- name: TombstoneCarriers :many
SELECT record FROM memory_receipts
WHERE pool = @pool AND operation = ANY(@ids::bytea[]) ORDER BY record;

-- name: TombstoneEnvelope :one
SELECT envelope FROM replica_records WHERE pool = @pool AND id = @id;

-- name: TombstoneBury :exec
UPDATE replica_records SET envelope = @envelope, standing = 'applied', reason = '', build = ''
WHERE pool = @pool AND id = @id AND standing <> 'forged';
