-- name: NonceAdd :execrows
INSERT INTO nonces (minute, bucket, hash) VALUES (?, ?, ?) ON CONFLICT DO NOTHING;

-- name: NonceDelete :exec
DELETE FROM nonces WHERE minute = @minute AND bucket = @bucket AND hash = @hash;

-- SQLite cannot delete inside a WITH, so pruning is three statements.
-- name: NonceListOldest :many
SELECT minute, bucket, hash FROM nonces WHERE minute >= @first AND minute < @before ORDER BY minute, bucket, hash LIMIT @most;

-- name: NonceDeleteUpTo :exec
DELETE FROM nonces WHERE minute >= CAST(@first AS INTEGER)
  AND (minute, bucket, hash) <= (CAST(@minute AS INTEGER), CAST(@bucket AS INTEGER), CAST(@hash AS INTEGER));

-- name: BucketMarkPruned :exec
UPDATE buckets SET pruned_minute = @minute WHERE bucket = @bucket AND pruned_minute < @minute;

-- The key begins with the minute, so a bucket is read a minute at a time.
-- name: NonceNextMinute :one
SELECT minute FROM nonces WHERE minute > @after ORDER BY minute LIMIT 1;

-- name: NonceList :many
SELECT nonces.minute, nonces.bucket, nonces.hash FROM json_each(CAST(@numbers AS TEXT)) AS wanted
CROSS JOIN nonces WHERE nonces.minute = @minute AND nonces.bucket = wanted.value;

-- name: NonceCount :one
SELECT count(*) FROM nonces WHERE minute = ? AND bucket = ? AND hash = ?;
