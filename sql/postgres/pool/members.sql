-- name: EntrySizes :many
SELECT octet_length(entry)::bigint FROM chain_entries
WHERE pool = @pool AND number > @after AND number <= @last ORDER BY number;

-- name: EntryList :many
SELECT number, entry, changed FROM chain_entries
WHERE pool = @pool AND number > @after AND number <= @last ORDER BY number;

-- name: EntryPut :exec
INSERT INTO chain_entries (pool, number, entry, changed) VALUES (@pool, @number, @entry, @changed)
ON CONFLICT (pool, number) DO UPDATE SET entry = excluded.entry, changed = excluded.changed;

-- name: DeviceList :many
SELECT public_key, role, suspended, changed FROM devices WHERE pool = @pool AND changed > @since ORDER BY changed;

-- name: DevicePut :exec
INSERT INTO devices (pool, public_key, role, suspended, changed) VALUES (@pool, @public_key, @role, @suspended, @changed)
ON CONFLICT (pool, public_key) DO UPDATE SET role = excluded.role, suspended = excluded.suspended, changed = excluded.changed;

-- name: OfferGet :one
SELECT * FROM offers WHERE pool = @pool AND locator = @locator;

-- name: OfferListLive :many
SELECT * FROM offers WHERE pool = @pool AND state <> 'accepted' AND expires_at > @now ORDER BY changed;

-- name: OfferPut :exec
INSERT INTO offers (pool, locator, sponsor, expires_at, state, claimant, claim, changed)
VALUES (@pool, @locator, @sponsor, @expires_at, @state, @claimant, @claim, @changed)
ON CONFLICT (pool, locator) DO UPDATE SET sponsor = excluded.sponsor, expires_at = excluded.expires_at,
  state = excluded.state, claimant = excluded.claimant, claim = excluded.claim, changed = excluded.changed;
