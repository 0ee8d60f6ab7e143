-- name: BucketAdd :exec
INSERT INTO buckets (bucket, serving, generation, pruned_minute)
VALUES (@bucket, @serving, @generation, 0)
ON CONFLICT DO NOTHING;

-- name: BucketFind :many
SELECT buckets.* FROM json_each(CAST(@numbers AS TEXT)) AS wanted
CROSS JOIN buckets WHERE buckets.bucket = wanted.value;

-- name: BucketPut :exec
INSERT INTO buckets (bucket, serving, generation, pruned_minute, move_generation, move_attempt, move_phase)
VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (bucket) DO UPDATE SET serving = excluded.serving, generation = excluded.generation,
  pruned_minute = excluded.pruned_minute, move_generation = excluded.move_generation,
  move_attempt = excluded.move_attempt, move_phase = excluded.move_phase;
