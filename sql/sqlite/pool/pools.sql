-- name: PoolAdd :exec
INSERT INTO pools (id, serving, generation, label, last_seq, digest, chain_length, chain_hash, epoch, rotation_due, changes)
VALUES (@id, false, 0, x'', 0, @zero_hash, 0, @zero_hash, @zero_hash, false, 0)
ON CONFLICT DO NOTHING;

-- name: PoolGet :one
SELECT * FROM pools WHERE id = @id;

-- name: PoolPut :exec
UPDATE pools SET serving = @serving, generation = @generation, label = @label, last_seq = @last_seq, digest = @digest,
  chain_length = @chain_length, chain_hash = @chain_hash, epoch = @epoch, rotation_due = @rotation_due, changes = @changes,
  move_generation = @move_generation, move_attempt = @move_attempt, move_phase = @move_phase
WHERE id = @id;

-- name: PoolAdvance :exec
UPDATE pools SET last_seq = @last_seq, digest = @digest WHERE id = @id;

-- name: PoolCount :many
SELECT id AS pool, label, last_seq AS records,
  (SELECT count(*) FROM devices WHERE devices.pool = pools.id AND devices.role NOT IN ('removed', '')) AS devices
FROM pools WHERE serving AND id > @after AND id <= @last ORDER BY id;
