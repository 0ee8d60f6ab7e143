-- name: SearchVersionGet :one
SELECT coalesce(max(analyser), 0)::bigint FROM search_version;

-- name: SearchVersionSet :exec
INSERT INTO search_version (singleton, analyser) VALUES (1, $1) ON CONFLICT (singleton) DO UPDATE SET analyser = excluded.analyser;

-- One array costs far less to fetch than a row for each place.
-- name: EntryMatch :one
SELECT coalesce(array_agg(place), '{}')::bigint[] FROM search_entries
WHERE array_to_tsvector(string_to_array(terms, ' ')) @@ (@query::text)::tsquery;

-- OFFSET 0 keeps the planner from walking the table backwards in the hope of early matches.
-- name: EntryMatchLast :many
SELECT place FROM (
  SELECT place FROM search_entries WHERE array_to_tsvector(string_to_array(terms, ' ')) @@ (@query::text)::tsquery OFFSET 0) found
ORDER BY place DESC LIMIT @row_limit::bigint;

-- name: EntryListByPlace :many
SELECT e.place, e.memory, e.terms, m.id, m.state, m.made_at
FROM search_entries e JOIN memories m ON m.seq = e.memory
WHERE e.place = ANY(@places::bigint[])
ORDER BY e.place;

-- name: EntryListByMemory :many
SELECT * FROM search_entries WHERE memory = ANY(@seqs::bigint[]) ORDER BY memory;

-- name: EntryPut :exec
INSERT INTO search_entries (place, memory, terms)
SELECT unnest(@places::bigint[]), unnest(@seqs::bigint[]), unnest(@terms::text[])
ON CONFLICT (place) DO UPDATE SET terms = excluded.terms;

-- name: EntryClear :exec
DELETE FROM search_entries;

-- name: ThreadList :many
SELECT * FROM search_threads WHERE id = ANY(@ids::bytea[]);

-- name: ThreadPut :exec
INSERT INTO search_threads (id, last_place) SELECT unnest(@ids::bytea[]), unnest(@places::bigint[])
ON CONFLICT (id) DO UPDATE SET last_place = excluded.last_place;

-- name: ThreadClear :exec
DELETE FROM search_threads;

-- name: CountListByTerm :many
SELECT * FROM search_counts WHERE term = ANY(@terms::text[]) ORDER BY term, project;

-- name: CountListByRange :many
SELECT * FROM search_counts WHERE term >= @low AND term < @high ORDER BY term, project LIMIT @row_limit::bigint;

-- name: CountAdd :exec
INSERT INTO search_counts (term, project, amount)
SELECT unnest(@terms::text[]), @project::bigint, unnest(@amounts::bigint[])
ON CONFLICT (term, project) DO UPDATE SET amount = search_counts.amount + excluded.amount;

-- name: CountPrune :exec
DELETE FROM search_counts WHERE amount = 0 AND term = ANY(@terms::text[]);

-- name: CountClear :exec
DELETE FROM search_counts;
