-- name: JobGet :one
SELECT * FROM jobs WHERE id = @id;

-- name: JobList :many
SELECT * FROM jobs WHERE run_at <= @until ORDER BY run_at, id;

-- name: JobListAfter :many
SELECT * FROM jobs WHERE run_at >= @run_at AND (run_at > @run_at OR id > @id) ORDER BY run_at, id LIMIT @most::bigint;

-- name: JobPut :exec
INSERT INTO jobs (id, node, pinned, attempt, run_at, expires_at, failures, error)
VALUES (@id, @node, @pinned, @attempt, @run_at, @expires_at, @failures, @error)
ON CONFLICT (id) DO UPDATE SET node = excluded.node, pinned = excluded.pinned, attempt = excluded.attempt,
  run_at = excluded.run_at, expires_at = excluded.expires_at, failures = excluded.failures, error = excluded.error;

-- name: JobDelete :exec
DELETE FROM jobs WHERE id = @id;

-- name: NodeList :many
SELECT * FROM nodes ORDER BY name COLLATE "C";

-- name: NodePut :exec
INSERT INTO nodes (name, relay, leader, term, joined_at, died_at)
VALUES (@name, @relay, @leader, @term, @joined_at, @died_at)
ON CONFLICT (name) DO UPDATE SET relay = excluded.relay, leader = excluded.leader, term = excluded.term,
  joined_at = excluded.joined_at, died_at = excluded.died_at;

-- name: NodeDelete :exec
DELETE FROM nodes WHERE name = @name;

-- name: NodeLock :exec
SELECT pg_advisory_lock(hashtextextended(@name::text, 'nodes'::regclass::oid::bigint));

-- name: NodeAbsent :one
SELECT pg_try_advisory_xact_lock_shared(hashtextextended(@name::text, 'nodes'::regclass::oid::bigint));

-- The server ends a lease whose process is frozen, or whose host has vanished.
-- name: NodeLimitSilence :exec
SELECT set_config('idle_session_timeout', @millis::text, false), set_config('tcp_user_timeout', @millis::text, false),
  set_config('lock_timeout', '2s', false);

-- A WAL file's name begins with the timeline. A standby, whose locks are its
-- own, fails here.
-- name: NodeTerm :one
SELECT (left(pg_walfile_name(pg_current_wal_lsn()), 8) || '/' || extract(epoch FROM pg_postmaster_start_time()))::text;
