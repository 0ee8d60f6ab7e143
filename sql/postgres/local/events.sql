-- name: EventLastSeq :one
SELECT CAST(coalesce(max(seq), 0) AS bigint) FROM events;

-- name: EventStamps :many
SELECT id, digest FROM events WHERE id = ANY(@ids::bytea[]) ORDER BY seq;

-- name: EventListBySeq :many
SELECT * FROM events WHERE seq = ANY(@seqs::bigint[]) ORDER BY seq;

-- name: EventListByConversation :many
SELECT * FROM events WHERE conversation = @conversation AND seq > @after ORDER BY seq LIMIT @row_limit::bigint;

-- name: EventListPrompts :many
SELECT * FROM events WHERE kind = 'prompt' AND NOT erased AND seq > @after ORDER BY seq LIMIT @row_limit::bigint;

-- name: EventListLater :many
SELECT e.* FROM events e
WHERE NOT e.erased AND e.made_at >= @made_at AND e.made_at <= @bound AND (e.made_at > @made_at OR e.seq > @seq)
  AND (CAST(@everywhere AS BOOLEAN) OR EXISTS (SELECT 1 FROM conversations c WHERE c.id = e.conversation AND c.project = @project))
ORDER BY e.made_at, e.seq LIMIT @row_limit::bigint;

-- name: EventListEarlier :many
SELECT e.* FROM events e
WHERE NOT e.erased AND e.made_at <= @made_at AND e.made_at >= @bound AND (e.made_at < @made_at OR e.seq < @seq)
  AND (CAST(@everywhere AS BOOLEAN) OR EXISTS (SELECT 1 FROM conversations c WHERE c.id = e.conversation AND c.project = @project))
ORDER BY e.made_at DESC, e.seq DESC LIMIT @row_limit::bigint;

-- name: EventListExpired :many
SELECT e.* FROM events e
WHERE NOT e.erased AND e.made_at < @before
  AND EXISTS (SELECT 1 FROM conversations c WHERE c.id = e.conversation AND c.extracted >= e.seq)
ORDER BY e.made_at, e.seq LIMIT @row_limit::bigint;

-- name: EventAdd :exec
INSERT INTO events (seq, id, digest, conversation, kind, made_at, agent, payload)
SELECT unnest(@seqs::bigint[]), unnest(@ids::bytea[]), unnest(@digests::bigint[]), unnest(@conversations::bytea[]),
  unnest(@kinds::text[]), unnest(@times::bigint[]), unnest(@agents::bytea[]), unnest(@payloads::bytea[]);

-- name: EventErase :exec
UPDATE events SET erased = true, payload = '' WHERE seq = ANY(@seqs::bigint[]);

-- name: ConversationListByID :many
SELECT * FROM conversations WHERE id = ANY(@ids::bytea[]) ORDER BY id;

-- name: ConversationListUnextracted :many
SELECT * FROM conversations WHERE last_event > extracted AND last_event > @after ORDER BY last_event LIMIT @row_limit::bigint;

-- name: ConversationSpan :one
SELECT CAST(min(started_at) AS bigint) AS started_at, CAST(max(updated_at) AS bigint) AS updated_at
FROM conversations WHERE project = @project GROUP BY project;

-- name: ConversationPut :exec
INSERT INTO conversations (id, client, session, project, root, started_at, updated_at, last_event)
VALUES (@id, @client, @session, @project, @root, @started_at, @updated_at, @last_event)
ON CONFLICT (id) DO UPDATE SET
  started_at = least(conversations.started_at, excluded.started_at),
  updated_at = greatest(conversations.updated_at, excluded.updated_at),
  last_event = excluded.last_event;

-- name: ConversationSetExtracted :exec
UPDATE conversations SET extracted = @extracted WHERE id = @id;

-- name: SourceGet :one
SELECT * FROM event_sources WHERE path = @path;

-- name: SourceTotals :one
SELECT count(*) AS sources, CAST(coalesce(sum(skipped), 0) AS bigint) AS skipped, CAST(coalesce(sum(conflicts), 0) AS bigint) AS conflicts
FROM event_sources;

-- name: SourcePut :exec
INSERT INTO event_sources (path, client, read_to, fingerprint, skipped, conflicts, state)
VALUES (@path, @client, @read_to, @fingerprint, @skipped, @conflicts, @state)
ON CONFLICT (path) DO UPDATE SET
  client = excluded.client, read_to = excluded.read_to, fingerprint = excluded.fingerprint,
  skipped = excluded.skipped, conflicts = excluded.conflicts, state = excluded.state;
