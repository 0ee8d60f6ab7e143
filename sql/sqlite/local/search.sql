-- name: SearchVersionGet :one
SELECT CAST(coalesce(max(analyser), 0) AS INTEGER) FROM search_version;

-- name: SearchVersionSet :exec
INSERT INTO search_version (singleton, analyser) VALUES (1, ?) ON CONFLICT (singleton) DO UPDATE SET analyser = excluded.analyser;

-- One row of text costs far less to fetch than a row for each place.
-- name: EntryMatch :one
SELECT CAST(coalesce(group_concat(search_fts.rowid), '') AS TEXT) FROM search_fts WHERE search_fts MATCH CAST(@query AS TEXT);

-- name: EntryMatchLast :one
SELECT CAST(coalesce(group_concat(place), '') AS TEXT) FROM (
  SELECT CAST(search_fts.rowid AS INTEGER) AS place FROM search_fts WHERE search_fts MATCH CAST(@query AS TEXT)
  ORDER BY search_fts.rowid DESC LIMIT @row_limit) found;

-- name: EntryListByPlace :many
SELECT e.place, e.memory, e.terms, m.id, m.state, m.made_at
FROM search_entries e CROSS JOIN memories m
WHERE e.place IN (SELECT value FROM json_each(CAST(@places AS TEXT))) AND m.seq = e.memory
ORDER BY e.place;

-- name: EntryListByMemory :many
SELECT * FROM search_entries WHERE memory IN (SELECT value FROM json_each(CAST(@seqs AS TEXT))) ORDER BY memory;

-- One statement, since FTS5 writes a segment after each, and in order of
-- place, since it also writes one whenever the order breaks.
-- name: EntryPut :exec
INSERT INTO search_entries (place, memory, terms)
SELECT j.value ->> 0, j.value ->> 1, j.value ->> 2 FROM json_each(CAST(@entries AS TEXT)) j WHERE true
ON CONFLICT (place) DO UPDATE SET terms = excluded.terms;

-- name: EntryClear :exec
DELETE FROM search_entries;

-- name: ThreadList :many
SELECT * FROM search_threads WHERE id IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT)));

-- name: ThreadPut :exec
INSERT INTO search_threads (id, last_place) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET last_place = excluded.last_place;

-- name: ThreadClear :exec
DELETE FROM search_threads;

-- name: CountListByTerm :many
SELECT * FROM search_counts WHERE term IN (SELECT value FROM json_each(CAST(@terms AS TEXT))) ORDER BY term, project;

-- name: CountListByRange :many
SELECT * FROM search_counts WHERE term >= @low AND term < @high ORDER BY term, project LIMIT @row_limit;

-- name: CountAdd :exec
INSERT INTO search_counts (term, project, amount)
SELECT j.key, @project, j.value FROM json_each(CAST(@amounts AS TEXT)) j WHERE true
ON CONFLICT (term, project) DO UPDATE SET amount = amount + excluded.amount;

-- name: CountPrune :exec
DELETE FROM search_counts WHERE amount = 0 AND term IN (SELECT value FROM json_each(CAST(@terms AS TEXT)));

-- name: CountClear :exec
DELETE FROM search_counts;
