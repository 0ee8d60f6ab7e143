-- name: RecordDigest :one
SELECT digest FROM records WHERE pool = @pool AND seq = @seq;

-- name: RecordSizes :many
SELECT CAST(length(envelope) AS INTEGER) FROM records
WHERE pool = @pool AND seq > @after AND seq <= @last ORDER BY seq;

-- name: RecordList :many
SELECT seq, id, digest, changed, envelope FROM records
WHERE pool = @pool AND seq > @after AND seq <= @last ORDER BY seq;

-- SQLite has no arrays: ids is a JSON list of hexadecimal strings.
-- name: RecordFind :many
SELECT records.id, records.seq FROM json_each(CAST(@ids AS TEXT)) AS wanted
CROSS JOIN records WHERE records.id = unhex(wanted.value);

-- name: RecordAdd :exec
INSERT INTO records (pool, seq, id, digest, envelope)
VALUES (?, ?, ?, ?, ?);
