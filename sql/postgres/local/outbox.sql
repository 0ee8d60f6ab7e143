-- name: OutboxCount :one
SELECT count(*) FROM replica_outbox WHERE pool = @pool;

-- name: OutboxSizes :many
SELECT length(operation)::bigint AS size FROM replica_outbox
WHERE pool = @pool AND place > @after_place ORDER BY place LIMIT sqlc.arg(most)::bigint;

-- name: OutboxOldest :many
SELECT place, record, operation, envelope FROM replica_outbox
WHERE pool = @pool AND place > @after_place ORDER BY place LIMIT sqlc.arg(most)::bigint;

-- name: OutboxLastPlace :one
SELECT coalesce(max(place), 0)::bigint FROM replica_outbox WHERE pool = @pool;

-- name: OutboxAdd :exec
INSERT INTO replica_outbox (pool, place, operation)
SELECT @pool::bytea, sqlc.arg(last_place)::bigint + added.number, added.operation
FROM unnest(@operations::bytea[]) WITH ORDINALITY AS added (operation, number);

-- name: OutboxSeal :exec
UPDATE replica_outbox o SET record = sealed.record, envelope = sealed.envelope
FROM (
  SELECT unnest(@places::bigint[]) AS place, unnest(@records::bytea[]) AS record, unnest(@envelopes::bytea[]) AS envelope
) sealed
WHERE o.pool = @pool AND o.place = sealed.place;

-- name: OutboxRewrite :exec
UPDATE replica_outbox SET operation = @operation WHERE pool = @pool AND place = @place;

-- name: OutboxUnseal :execrows
UPDATE replica_outbox SET record = NULL, envelope = NULL WHERE pool = @pool AND record = ANY(@records::bytea[]);

-- name: OutboxRemove :execrows
DELETE FROM replica_outbox WHERE pool = @pool AND record = ANY(@records::bytea[]);

-- name: OutboxClear :exec
DELETE FROM replica_outbox WHERE pool = @pool;
