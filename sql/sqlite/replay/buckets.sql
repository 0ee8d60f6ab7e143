-- name: BucketAdd :exec
INSERT INTO buckets (bucket, serving, generation, pruned_minute)
VALUES (@bucket, @serving, @generation, 0)
ON CONFLICT DO NOTHING;

-- name: BucketFind :many
SELECT buckets.* FROM json_each(CAST(@numbers AS TEXT)) AS wanted
CROSS JOIN buckets WHERE buckets.bucket = wanted.value;
