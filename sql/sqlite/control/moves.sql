-- name: MoveGet :one
SELECT * FROM moves WHERE id = @id;

-- name: MoveLast :one
SELECT * FROM moves ORDER BY id DESC LIMIT 1;

-- name: MoveListLive :many
SELECT * FROM moves WHERE live = true ORDER BY id;

-- name: MoveListEnded :many
SELECT * FROM moves WHERE live = false AND id < @before_id ORDER BY id DESC LIMIT @most;

-- name: MovePut :exec
INSERT INTO moves (id, pool, buckets, queued, source, destination, generation, attempt, state, live, done, total,
  pause_micros, updated_at)
VALUES (@id, @pool, @buckets, @queued, @source, @destination, @generation, @attempt, @state, @live, @done, @total,
  @pause_micros, @updated_at)
ON CONFLICT (id) DO UPDATE SET pool = excluded.pool, buckets = excluded.buckets, queued = excluded.queued,
  source = excluded.source, destination = excluded.destination, generation = excluded.generation,
  attempt = excluded.attempt, state = excluded.state, live = excluded.live, done = excluded.done,
  total = excluded.total, pause_micros = excluded.pause_micros, updated_at = excluded.updated_at;
