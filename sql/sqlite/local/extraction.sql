-- name: ExtractionGet :one
SELECT * FROM extractions WHERE conversation = @conversation;

-- name: ExtractionListTroubled :many
SELECT * FROM extractions WHERE length(fault) > 0 OR length(model_fault) > 0 ORDER BY conversation LIMIT @row_limit;

-- name: ExtractionListUnmodelled :many
SELECT c.id FROM conversations c JOIN extractions e ON e.conversation = c.id
WHERE c.extracted > e.modelled AND c.updated_at <= @idle_since AND e.model_retry_at <= @now
ORDER BY c.updated_at DESC, c.id LIMIT @row_limit;

-- name: ExtractionPut :exec
INSERT INTO extractions (conversation, state, attempts, retry_at, fault, modelled, model_attempts, model_retry_at, model_fault)
VALUES (@conversation, @state, @attempts, @retry_at, @fault, @modelled, @model_attempts, @model_retry_at, @model_fault)
ON CONFLICT (conversation) DO UPDATE SET
  state = excluded.state, attempts = excluded.attempts, retry_at = excluded.retry_at, fault = excluded.fault,
  modelled = excluded.modelled, model_attempts = excluded.model_attempts,
  model_retry_at = excluded.model_retry_at, model_fault = excluded.model_fault;

-- name: ModelCallCount :one
SELECT CAST(coalesce(max(calls), 0) AS INTEGER) FROM model_calls WHERE day = @day;

-- name: ModelCallAdd :exec
INSERT INTO model_calls (day, calls) VALUES (@day, 1) ON CONFLICT (day) DO UPDATE SET calls = model_calls.calls + 1;

-- name: OriginListByMemory :many
SELECT * FROM memory_origins WHERE memory IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) ORDER BY memory, event;

-- name: OriginAdd :exec
INSERT INTO memory_origins (memory, event) VALUES (?, ?) ON CONFLICT DO NOTHING;
