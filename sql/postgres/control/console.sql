-- name: SignInGet :one
SELECT * FROM sign_ins WHERE hash = @hash;

-- name: SignInList :many
SELECT * FROM sign_ins ORDER BY expires_at, hash;

-- name: SignInAdd :exec
INSERT INTO sign_ins (hash, link, token, expires_at) VALUES (@hash, @link, @token, @expires_at);

-- name: SignInDelete :exec
DELETE FROM sign_ins WHERE hash = @hash;

-- name: TrafficList :many
SELECT * FROM traffic WHERE minute >= @since ORDER BY minute;

-- name: TrafficPut :exec
INSERT INTO traffic (minute, served, refused, failed, latencies) VALUES (@minute, @served, @refused, @failed, @latencies)
ON CONFLICT (minute) DO UPDATE SET served = excluded.served, refused = excluded.refused, failed = excluded.failed,
  latencies = excluded.latencies;

-- name: TrafficPrune :exec
DELETE FROM traffic WHERE minute < @oldest;
