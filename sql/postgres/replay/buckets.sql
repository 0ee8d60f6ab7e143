-- Each batch of nonces holds this lock, so that a fence can wait for them.
-- name: BucketShare :exec
SELECT pg_advisory_xact_lock_shared('nonces'::regclass::oid::bigint);

-- Whoever writes many buckets' rows holds this one, so that no two deadlock.
-- name: BucketLock :exec
SELECT pg_advisory_xact_lock('buckets'::regclass::oid::bigint);

-- name: BucketAdd :exec
INSERT INTO buckets (bucket, serving, generation, pruned_minute)
SELECT generate_series(@first::bigint, @last::bigint), @serving::boolean, @generation::bigint, 0
ON CONFLICT DO NOTHING;

-- name: BucketFind :many
SELECT * FROM buckets WHERE bucket = ANY(@buckets::bigint[]);

-- name: BucketDrain :exec
SELECT pg_advisory_xact_lock('nonces'::regclass::oid::bigint);

-- name: BucketPut :exec
INSERT INTO buckets (bucket, serving, generation, pruned_minute, move_generation, move_attempt, move_phase)
SELECT unnest(@buckets::bigint[]), unnest(@serving::boolean[]), unnest(@generations::bigint[]), unnest(@pruned_minutes::bigint[]),
  unnest(@move_generations::bigint[]), unnest(@move_attempts::bigint[]), unnest(@move_phases::bigint[])
ON CONFLICT (bucket) DO UPDATE SET serving = excluded.serving, generation = excluded.generation,
  pruned_minute = excluded.pruned_minute, move_generation = excluded.move_generation,
  move_attempt = excluded.move_attempt, move_phase = excluded.move_phase;
