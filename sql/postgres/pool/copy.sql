-- name: EntryListChanged :many
SELECT number, entry, changed FROM chain_entries
WHERE pool = @pool AND changed > @after AND changed <= @last ORDER BY changed, number;

-- name: DeviceListChanged :many
SELECT public_key, role, suspended, changed FROM devices
WHERE pool = @pool AND changed > @after AND changed <= @last ORDER BY changed, public_key;

-- name: OfferListChanged :many
SELECT * FROM offers WHERE pool = @pool AND changed > @after AND changed <= @last ORDER BY changed, locator;

-- name: RecordListChanged :many
SELECT seq, id, digest, changed, envelope FROM records
WHERE pool = @pool AND changed > @after::bigint AND changed <= @last::bigint ORDER BY changed, seq;

-- name: RecordRewrite :exec
UPDATE records SET envelope = @envelope, changed = @changed WHERE pool = @pool AND seq = @seq;

-- name: RecordDelete :exec
DELETE FROM records WHERE pool = @pool AND seq > @after AND seq <= @last;

-- name: EntryDeleteAll :exec
DELETE FROM chain_entries WHERE pool = @pool;

-- name: DeviceDeleteAll :exec
DELETE FROM devices WHERE pool = @pool;

-- name: OfferDeleteAll :exec
DELETE FROM offers WHERE pool = @pool;

-- name: PoolDelete :exec
DELETE FROM pools WHERE id = @id;
