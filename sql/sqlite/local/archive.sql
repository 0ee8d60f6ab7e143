-- name: ArchiveStandings :many
SELECT id, standing FROM replica_records
WHERE pool = @pool AND id IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT)));

-- name: ArchivePostponed :many
SELECT * FROM replica_records
WHERE pool = @pool AND standing <> 'applied' AND standing = 'postponed' AND build <> @build
ORDER BY id LIMIT @most;

-- name: ArchiveCountUnapplied :one
SELECT count(CASE WHEN standing = 'postponed' THEN 1 END) AS postponed, count(*) AS unapplied
FROM replica_records WHERE pool = @pool AND standing <> 'applied' AND standing <> 'abandoned';

-- name: ArchiveCountGaps :one
SELECT count(*) FROM replica_records r
WHERE r.pool = @pool AND r.orphan
  AND NOT EXISTS (SELECT 1 FROM replica_records p WHERE p.pool = r.pool AND p.id = r.previous);

-- name: ArchivePut :exec
INSERT INTO replica_records (pool, id, seq, author, previous, orphan, standing, reason, build, envelope)
VALUES (@pool, @id, @seq, @author, @previous, @orphan, @standing, @reason, @build, @envelope)
ON CONFLICT (pool, id) DO UPDATE SET
  seq = excluded.seq, author = excluded.author, previous = excluded.previous,
  orphan = excluded.orphan, standing = excluded.standing, reason = excluded.reason,
  build = excluded.build, envelope = excluded.envelope;

-- name: ArchiveClear :exec
DELETE FROM replica_records WHERE pool = @pool;

-- name: ArchiveOutline :many
SELECT id, author, previous, standing, reason, CAST(length(envelope) AS INTEGER) AS size FROM replica_records
WHERE pool = @pool AND standing <> 'forged' ORDER BY seq, id;

-- name: ArchiveRecords :many
SELECT * FROM replica_records WHERE pool = @pool AND id = @id;
