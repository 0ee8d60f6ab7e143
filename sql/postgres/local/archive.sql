-- The LIMIT keeps each ID one index probe while the table has no statistics.
-- name: ArchiveStandings :many
SELECT held.id, held.standing
FROM unnest(@ids::bytea[]) AS wanted (id),
  LATERAL (SELECT r.id, r.standing FROM replica_records r WHERE r.pool = @pool AND r.id = wanted.id LIMIT 1) held;

-- name: ArchivePostponed :many
SELECT * FROM replica_records
WHERE pool = @pool AND standing <> 'applied' AND standing = 'postponed' AND build <> @build
ORDER BY id LIMIT sqlc.arg(most)::bigint;

-- name: ArchiveCountUnapplied :one
SELECT count(CASE WHEN standing = 'postponed' THEN 1 END) AS postponed, count(*) AS unapplied
FROM replica_records WHERE pool = @pool AND standing <> 'applied' AND standing <> 'abandoned';

-- name: ArchiveCountGaps :one
SELECT count(*) FROM replica_records r
WHERE r.pool = @pool AND r.orphan
  AND NOT EXISTS (SELECT 1 FROM replica_records p WHERE p.pool = r.pool AND p.id = r.previous);

-- name: ArchivePut :exec
INSERT INTO replica_records (pool, id, seq, author, previous, orphan, standing, reason, build, envelope)
SELECT @pool::bytea, unnest(@ids::bytea[]), unnest(@seqs::bigint[]), unnest(@authors::bytea[]),
  unnest(@previous::bytea[]), unnest(@orphans::boolean[]), unnest(@standings::text[]),
  unnest(@reasons::text[]), unnest(@builds::text[]), unnest(@envelopes::bytea[])
ON CONFLICT (pool, id) DO UPDATE SET
  seq = excluded.seq, author = excluded.author, previous = excluded.previous,
  orphan = excluded.orphan, standing = excluded.standing, reason = excluded.reason,
  build = excluded.build, envelope = excluded.envelope;

-- name: ArchiveClear :exec
DELETE FROM replica_records WHERE pool = @pool;

-- name: ArchiveOutline :many
SELECT id, author, previous, standing, reason, octet_length(envelope)::bigint AS size FROM replica_records
WHERE pool = @pool AND standing <> 'forged' ORDER BY seq, id;

-- name: ArchiveRecords :many
SELECT r.* FROM unnest(@ids::bytea[]) WITH ORDINALITY AS wanted (id, place)
JOIN replica_records r ON r.pool = @pool AND r.id = wanted.id ORDER BY wanted.place;
