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
    SELECT ctid FROM nonces WHERE minute < @before::bigint ORDER BY minute, bucket, hash LIMIT @most::bigint))
  RETURNING minute, bucket
), marked AS (
  UPDATE buckets SET pruned_minute = newest.minute
  FROM (SELECT bucket, max(minute) AS minute FROM deleted GROUP BY bucket) AS newest
  WHERE buckets.bucket = newest.bucket AND buckets.pruned_minute < newest.minute
)
SELECT count(*) FROM deleted;
