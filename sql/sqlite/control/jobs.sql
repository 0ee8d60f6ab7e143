-- name: JobGet :one
SELECT * FROM jobs WHERE id = @id;

-- name: JobList :many
SELECT * FROM jobs WHERE run_at <= @until ORDER BY run_at, id;

-- name: JobListAfter :many
SELECT * FROM jobs WHERE run_at >= @run_at AND (run_at > @run_at OR id > @id) ORDER BY run_at, id LIMIT @most;

-- name: JobPut :exec
INSERT INTO jobs (id, node, pinned, attempt, run_at, expires_at, failures, error)
VALUES (@id, @node, @pinned, @attempt, @run_at, @expires_at, @failures, @error)
ON CONFLICT (id) DO UPDATE SET node = excluded.node, pinned = excluded.pinned, attempt = excluded.attempt,
  run_at = excluded.run_at, expires_at = excluded.expires_at, failures = excluded.failures, error = excluded.error;

-- name: JobDelete :exec
DELETE FROM jobs WHERE id = @id;

-- name: NodeList :many
SELECT * FROM nodes ORDER BY name;

-- name: NodePut :exec
INSERT INTO nodes (name, relay, leader, term, joined_at, died_at)
VALUES (@name, @relay, @leader, @term, @joined_at, @died_at)
ON CONFLICT (name) DO UPDATE SET relay = excluded.relay, leader = excluded.leader, term = excluded.term,
  joined_at = excluded.joined_at, died_at = excluded.died_at;

-- name: NodeDelete :exec
DELETE FROM nodes WHERE name = @name;
