-- name: RecordDigest :one
SELECT digest FROM records WHERE pool = @pool AND seq = @seq;

-- name: RecordSizes :many
SELECT octet_length(envelope)::bigint FROM records
WHERE pool = @pool AND seq > @after AND seq <= @last ORDER BY seq;

-- name: RecordList :many
SELECT seq, id, digest, changed, envelope FROM records
WHERE pool = @pool AND seq > @after AND seq <= @last ORDER BY seq;

-- name: RecordFind :many
SELECT id, seq FROM records WHERE id = ANY(@ids::bytea[]);

-- name: RecordAdd :exec
INSERT INTO records (pool, seq, id, digest, envelope)
SELECT @pool::bytea, unnest(@seqs::bigint[]), unnest(@ids::bytea[]), unnest(@digests::bytea[]), unnest(@envelopes::bytea[]);

-- name: RecordCopy :copyfrom
INSERT INTO records (pool, seq, id, digest, envelope) VALUES ($1, $2, $3, $4, $5);
