-- name: OutboxCount :one
SELECT count(*) FROM replica_outbox WHERE pool = @pool;

-- name: OutboxSizes :many
SELECT CAST(length(operation) AS INTEGER) FROM replica_outbox
WHERE pool = @pool AND place > @after_place ORDER BY place LIMIT @most;

-- name: OutboxOldest :many
SELECT place, record, operation, envelope FROM replica_outbox
WHERE pool = @pool AND place > @after_place ORDER BY place LIMIT @most;

-- name: OutboxLastPlace :one
SELECT CAST(coalesce(max(place), 0) AS INTEGER) FROM replica_outbox WHERE pool = @pool;

-- name: OutboxAdd :exec
INSERT INTO replica_outbox (pool, place, operation) VALUES (@pool, @place, @operation);

-- name: OutboxSeal :exec
UPDATE replica_outbox SET record = @record, envelope = @envelope WHERE pool = @pool AND place = @place;

-- name: OutboxRewrite :exec
UPDATE replica_outbox SET operation = @operation WHERE pool = @pool AND place = @place;

-- name: OutboxUnseal :execrows
UPDATE replica_outbox SET record = NULL, envelope = NULL WHERE pool = @pool AND record = @record;

-- name: OutboxRemove :execrows
DELETE FROM replica_outbox WHERE pool = @pool AND record = @record;

-- name: OutboxClear :exec
DELETE FROM replica_outbox WHERE pool = @pool;
