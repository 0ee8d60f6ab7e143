-- A list arrives as a JSON array, with bytes in hexadecimal.

-- Both counts read an index, and no text.
-- name: MemoryCountActive :one
SELECT CAST((SELECT count(*) FROM memories) - (SELECT count(*) FROM memories WHERE state <> 'active') AS INTEGER);

-- name: MemoryLastSeq :one
SELECT CAST(coalesce(max(seq), 0) AS INTEGER) FROM memories;

-- name: MemoryListByID :many
SELECT * FROM memories WHERE id IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) ORDER BY seq;

-- name: MemoryListBySeq :many
SELECT * FROM memories WHERE seq IN (SELECT value FROM json_each(CAST(@seqs AS TEXT))) ORDER BY seq;

-- name: MemoryPage :many
SELECT * FROM memories
WHERE seq > @after AND (CAST(@everywhere AS BOOLEAN) OR project = @project)
ORDER BY seq LIMIT @row_limit;

-- name: MemoryListNewest :many
SELECT * FROM memories WHERE state = 'active' AND project = @project AND kind = @kind
ORDER BY made_at DESC, seq DESC LIMIT @row_limit;

-- name: MemoryCountOfKind :one
SELECT count(*) FROM memories WHERE state = 'active' AND project = @project AND kind = @kind;

-- name: MemoryListLater :many
SELECT * FROM memories
WHERE made_at >= @made_at AND (made_at > @made_at OR seq > @seq) AND (CAST(@everywhere AS BOOLEAN) OR project = @project)
ORDER BY made_at, seq LIMIT @row_limit;

-- name: MemoryListEarlier :many
SELECT * FROM memories
WHERE made_at <= @made_at AND (made_at < @made_at OR seq < @seq) AND (CAST(@everywhere AS BOOLEAN) OR project = @project)
ORDER BY made_at DESC, seq DESC LIMIT @row_limit;

-- name: ShelfListLater :many
SELECT made_at, seq FROM memories
WHERE project = @project AND state = @state AND kind = @kind AND made_at >= @made_at AND (made_at > @made_at OR seq > @seq)
ORDER BY made_at, seq LIMIT @row_limit;

-- name: ShelfListEarlier :many
SELECT made_at, seq FROM memories
WHERE project = @project AND state = @state AND kind = @kind AND made_at <= @made_at AND (made_at < @made_at OR seq < @seq)
ORDER BY made_at DESC, seq DESC LIMIT @row_limit;

-- name: ProjectNext :many
SELECT project FROM memories WHERE project > @after AND state <> 'forgotten' ORDER BY project LIMIT 1;

-- name: MemoryPut :exec
INSERT INTO memories (seq, id, project, state, author, made_at, kind, speaker, conversation, source, files, ref, body)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (seq) DO UPDATE SET
  state = excluded.state, author = excluded.author, made_at = excluded.made_at, kind = excluded.kind,
  speaker = excluded.speaker, conversation = excluded.conversation, source = excluded.source, files = excluded.files,
  ref = excluded.ref, body = excluded.body;

-- name: CopyListByMemory :many
SELECT * FROM memory_copies WHERE memory IN (SELECT value FROM json_each(CAST(@seqs AS TEXT))) ORDER BY memory, id, pool;

-- name: CopyListByID :many
SELECT * FROM memory_copies WHERE id IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) ORDER BY memory, id, pool;

-- name: CopyAdd :exec
INSERT INTO memory_copies (memory, id, pool, author, made_at, kind, speaker, conversation, source, files)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING;

-- name: CopyErase :exec
UPDATE memory_copies SET speaker = x'', conversation = x'', source = x'', files = x''
WHERE memory IN (SELECT value FROM json_each(CAST(@seqs AS TEXT)));

-- name: MarkListByTarget :many
SELECT * FROM memory_marks WHERE target IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) ORDER BY target, operation, pool;

-- name: MarkListBySuccessor :many
SELECT * FROM memory_marks WHERE successor IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) ORDER BY target, operation, pool;

-- name: MarkAdd :exec
INSERT INTO memory_marks (target, operation, pool, effect, author, made_at, successor, cancels)
VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING;

-- name: ReceiptAdd :exec
INSERT INTO memory_receipts (pool, record, operation) VALUES (?, ?, ?) ON CONFLICT DO NOTHING;
