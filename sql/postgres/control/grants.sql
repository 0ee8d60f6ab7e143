-- name: GrantGet :one
SELECT * FROM grants WHERE public_key = @public_key;

-- name: GrantList :many
SELECT * FROM grants ORDER BY issued_at, public_key;

-- name: GrantListBefore :many
SELECT * FROM grants WHERE issued_at <= @issued_at AND (issued_at < @issued_at OR public_key < @public_key)
ORDER BY issued_at DESC, public_key DESC LIMIT @most::bigint;

-- name: GrantPut :exec
INSERT INTO grants (public_key, operator, label, issued_at, expires_at, revoked, pool)
VALUES (@public_key, @operator, @label, @issued_at, @expires_at, @revoked, @pool)
ON CONFLICT (public_key) DO UPDATE SET operator = excluded.operator, label = excluded.label,
  issued_at = excluded.issued_at, expires_at = excluded.expires_at, revoked = excluded.revoked, pool = excluded.pool;

-- name: ProvisionGet :one
SELECT * FROM provisions WHERE pool = @pool;

-- name: ProvisionList :many
SELECT * FROM provisions ORDER BY pool;

-- name: ProvisionPut :exec
INSERT INTO provisions (pool, shard, genesis, label) VALUES (@pool, @shard, @genesis, @label)
ON CONFLICT (pool) DO UPDATE SET shard = excluded.shard, genesis = excluded.genesis, label = excluded.label;

-- name: ProvisionDelete :exec
DELETE FROM provisions WHERE pool = @pool;
