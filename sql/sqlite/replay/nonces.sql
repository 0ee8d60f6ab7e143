-- name: NonceAdd :execrows
INSERT INTO nonces (minute, bucket, hash) VALUES (?, ?, ?) ON CONFLICT DO NOTHING;

-- name: NonceDelete :exec
DELETE FROM nonces WHERE minute = @minute AND bucket = @bucket AND hash = @hash;

-- SQLite cannot delete inside a WITH, so pruning is three statements.
-- name: NonceListOldest :many
SELECT minute, bucket, hash FROM nonces WHERE minute < @before ORDER BY minute, bucket, hash LIMIT @most;

-- name: NonceDeleteUpTo :exec
DELETE FROM nonces WHERE (minute, bucket, hash) <= (CAST(@minute AS INTEGER), CAST(@bucket AS INTEGER), CAST(@hash AS INTEGER));

-- name: BucketMarkPruned :exec
UPDATE buckets SET pruned_minute = @minute WHERE bucket = @bucket AND pruned_minute < @minute;
