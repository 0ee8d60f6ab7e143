-- name: ReplicaGet :one
SELECT * FROM replicas WHERE pool = @pool;

-- name: ReplicaList :many
SELECT * FROM replicas ORDER BY name, pool;

-- name: ReplicaPut :exec
INSERT INTO replicas (
  pool, device, name, relay_url, allow_http, state, role, voucher, request, chain_length,
  chain_hash, cursor_seq, cursor_digest, own_head, synced_at, problem_code, problem_message,
  problem_hint
) VALUES (
  @pool, @device, @name, @relay_url, @allow_http, @state, @role, @voucher, @request, @chain_length,
  @chain_hash, @cursor_seq, @cursor_digest, @own_head, @synced_at, @problem_code, @problem_message,
  @problem_hint
) ON CONFLICT (pool) DO UPDATE SET
  device = excluded.device, name = excluded.name, relay_url = excluded.relay_url,
  allow_http = excluded.allow_http, state = excluded.state, role = excluded.role,
  voucher = excluded.voucher, request = excluded.request, chain_length = excluded.chain_length,
  chain_hash = excluded.chain_hash, cursor_seq = excluded.cursor_seq,
  cursor_digest = excluded.cursor_digest, own_head = excluded.own_head,
  synced_at = excluded.synced_at, problem_code = excluded.problem_code,
  problem_message = excluded.problem_message, problem_hint = excluded.problem_hint;

-- name: ReplicaDelete :exec
DELETE FROM replicas WHERE pool = @pool;

-- name: RosterEntries :many
SELECT entry FROM replica_entries WHERE pool = @pool AND number > @after_number ORDER BY number;

-- name: RosterAddEntry :exec
INSERT INTO replica_entries (pool, number, entry) VALUES (@pool, @number, @entry);

-- name: RosterClearEntries :exec
DELETE FROM replica_entries WHERE pool = @pool;

-- name: RosterPeers :many
SELECT public_key, name, role, joined_at FROM replica_peers WHERE pool = @pool ORDER BY place;

-- name: RosterAddPeer :exec
INSERT INTO replica_peers (pool, place, public_key, name, role, joined_at)
VALUES (@pool, @place, @public_key, @name, @role, @joined_at);

-- name: RosterClearPeers :exec
DELETE FROM replica_peers WHERE pool = @pool;

-- name: InviteList :many
SELECT locator, role, expires_at, sealed_key FROM replica_invites WHERE pool = @pool ORDER BY expires_at, locator;

-- name: InviteAdd :exec
INSERT INTO replica_invites (pool, locator, role, expires_at, sealed_key)
VALUES (@pool, @locator, @role, @expires_at, @sealed_key);

-- name: InviteDelete :exec
DELETE FROM replica_invites WHERE pool = @pool AND locator = @locator;

-- name: InviteClear :exec
DELETE FROM replica_invites WHERE pool = @pool;
