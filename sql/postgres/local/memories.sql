-- Both counts read an index, and no text.
-- name: MemoryCountActive :one
SELECT ((SELECT count(*) FROM memories) - (SELECT count(*) FROM memories WHERE state <> 'active'))::bigint;

-- name: MemoryLastSeq :one
SELECT coalesce(max(seq), 0)::bigint FROM memories;

-- name: MemoryListByID :many
SELECT * FROM memories WHERE id = ANY(@ids::bytea[]) ORDER BY seq;

-- name: MemoryListBySeq :many
SELECT * FROM memories WHERE seq = ANY(@seqs::bigint[]) ORDER BY seq;

-- name: MemoryPage :many
SELECT * FROM memories
WHERE seq > @after AND (@everywhere::boolean OR project = @project)
ORDER BY seq LIMIT @row_limit::bigint;

-- name: MemoryListNewest :many
SELECT * FROM memories WHERE state = 'active' AND project = @project AND kind = @kind
ORDER BY made_at DESC, seq DESC LIMIT @row_limit::bigint;

-- name: MemoryCountOfKind :one
SELECT count(*) FROM memories WHERE state = 'active' AND project = @project AND kind = @kind;

-- name: MemoryListLater :many
SELECT * FROM memories
WHERE made_at >= @made_at AND (made_at > @made_at OR seq > @seq) AND (@everywhere::boolean OR project = @project)
ORDER BY made_at, seq LIMIT @row_limit::bigint;

-- name: MemoryListEarlier :many
SELECT * FROM memories
WHERE made_at <= @made_at AND (made_at < @made_at OR seq < @seq) AND (@everywhere::boolean OR project = @project)
ORDER BY made_at DESC, seq DESC LIMIT @row_limit::bigint;

-- name: ShelfListLater :many
SELECT made_at, seq FROM memories
WHERE project = @project AND state = @state AND kind = @kind AND made_at >= @made_at AND (made_at > @made_at OR seq > @seq)
ORDER BY made_at, seq LIMIT @row_limit::bigint;

-- name: ShelfListEarlier :many
SELECT made_at, seq FROM memories
WHERE project = @project AND state = @state AND kind = @kind AND made_at <= @made_at AND (made_at < @made_at OR seq < @seq)
ORDER BY made_at DESC, seq DESC LIMIT @row_limit::bigint;

-- name: ProjectNext :many
SELECT project FROM memories WHERE project > @after AND state <> 'forgotten' ORDER BY project LIMIT 1;

-- name: MemoryPut :exec
INSERT INTO memories (seq, id, project, state, author, made_at, kind, speaker, conversation, source, files, ref, body)
SELECT unnest(@seqs::bigint[]), unnest(@ids::bytea[]), unnest(@projects::bytea[]), unnest(@states::text[]),
  unnest(@authors::bytea[]), unnest(@times::bigint[]), unnest(@kinds::text[]), unnest(@speakers::bytea[]),
  unnest(@conversations::bytea[]), unnest(@sources::bytea[]), unnest(@files::bytea[]),
  unnest(@refs::bytea[]), unnest(@bodies::bytea[])
ON CONFLICT (seq) DO UPDATE SET
  state = excluded.state, author = excluded.author, made_at = excluded.made_at, kind = excluded.kind,
  speaker = excluded.speaker, conversation = excluded.conversation, source = excluded.source, files = excluded.files,
  ref = excluded.ref, body = excluded.body;

-- name: CopyListByMemory :many
SELECT * FROM memory_copies WHERE memory = ANY(@seqs::bigint[]) ORDER BY memory, id, pool;

-- name: CopyListByID :many
SELECT * FROM memory_copies WHERE id = ANY(@ids::bytea[]) ORDER BY memory, id, pool;

-- name: CopyAdd :exec
INSERT INTO memory_copies (memory, id, pool, author, made_at, kind, speaker, conversation, source, files)
SELECT unnest(@seqs::bigint[]), unnest(@ids::bytea[]), unnest(@pools::bytea[]),
  unnest(@authors::bytea[]), unnest(@times::bigint[]), unnest(@kinds::text[]), unnest(@speakers::bytea[]),
  unnest(@conversations::bytea[]), unnest(@sources::bytea[]), unnest(@files::bytea[])
ON CONFLICT DO NOTHING;

-- name: CopyErase :exec
UPDATE memory_copies SET speaker = '', conversation = '', source = '', files = ''
WHERE memory = ANY(@seqs::bigint[]);

-- name: MarkListByTarget :many
SELECT * FROM memory_marks WHERE target = ANY(@ids::bytea[]) ORDER BY target, operation, pool;

-- name: MarkListBySuccessor :many
SELECT * FROM memory_marks WHERE successor = ANY(@ids::bytea[]) ORDER BY target, operation, pool;

-- name: MarkAdd :exec
INSERT INTO memory_marks (target, operation, pool, effect, author, made_at, successor, cancels)
SELECT unnest(@targets::bytea[]), unnest(@operations::bytea[]), unnest(@pools::bytea[]), unnest(@effects::text[]),
  unnest(@authors::bytea[]), unnest(@times::bigint[]), unnest(@successors::bytea[]), unnest(@cancels::bytea[])
ON CONFLICT DO NOTHING;

-- name: ReceiptAdd :exec
INSERT INTO memory_receipts (pool, record, operation)
SELECT @pool::bytea, unnest(@records::bytea[]), unnest(@operations::bytea[])
ON CONFLICT DO NOTHING;
