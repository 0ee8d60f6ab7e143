-- name: NonceAdd :many
INSERT INTO nonces (minute, bucket, hash)
SELECT unnest(@minutes::bigint[]), unnest(@buckets::bigint[]), unnest(@hashes::bigint[])
ON CONFLICT DO NOTHING
RETURNING minute, bucket, hash;

-- name: NonceDelete :exec
DELETE FROM nonces WHERE minute = @minute AND bucket = @bucket AND hash = @hash;

-- name: NoncePrune :one
WITH deleted AS (
  DELETE FROM nonces WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM nonces WHERE minute >= @first::bigint AND minute < @before::bigint ORDER BY minute, bucket, hash LIMIT @most::bigint))
  RETURNING minute, bucket
), marked AS (
  UPDATE buckets SET pruned_minute = newest.minute
  FROM (SELECT bucket, max(minute) AS minute FROM deleted GROUP BY bucket) AS newest
  WHERE buckets.bucket = newest.bucket AND buckets.pruned_minute < newest.minute
)
SELECT count(*) FROM deleted;

-- The key begins with the minute, so a bucket is read a minute at a time.
-- name: NonceNextMinute :one
SELECT minute FROM nonces WHERE minute > @after ORDER BY minute LIMIT 1;

-- name: NonceList :many
SELECT minute, bucket, hash FROM nonces WHERE minute = @minute AND bucket = ANY(@buckets::bigint[]);

-- name: NonceCount :one
SELECT count(*) FROM (
  SELECT unnest(@minutes::bigint[]) AS minute, unnest(@buckets::bigint[]) AS bucket, unnest(@hashes::bigint[]) AS hash
) AS wanted, LATERAL (
  SELECT 1 FROM nonces WHERE nonces.minute = wanted.minute AND nonces.bucket = wanted.bucket AND nonces.hash = wanted.hash LIMIT 1
) AS found;
