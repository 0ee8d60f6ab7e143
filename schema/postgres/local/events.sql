-- What capture read from the agents' transcripts. None of it leaves the device.

CREATE TABLE conversations (
  id bytea NOT NULL PRIMARY KEY,
  client text NOT NULL,
  session bytea NOT NULL,
  project bytea NOT NULL,
  root bytea NOT NULL,
  started_at bigint NOT NULL,
  updated_at bigint NOT NULL,
  last_event bigint NOT NULL,
  extracted bigint NOT NULL DEFAULT 0
);
CREATE INDEX conversations_project ON conversations (project, started_at, updated_at);
CREATE INDEX conversations_unextracted ON conversations (last_event) WHERE last_event > extracted;

-- Rows are never deleted: erasing empties the payload, so that a replay of the
-- event stays a duplicate.
CREATE TABLE events (
  seq bigint NOT NULL PRIMARY KEY,
  id bytea NOT NULL,
  digest bigint NOT NULL,
  conversation bytea NOT NULL,
  kind text NOT NULL,
  made_at bigint NOT NULL,
  agent bytea NOT NULL,
  erased boolean NOT NULL DEFAULT false,
  payload bytea NOT NULL
);
CREATE UNIQUE INDEX events_id ON events (id);
CREATE INDEX events_conversation ON events (conversation, seq);
CREATE INDEX events_time ON events (made_at, seq) WHERE NOT erased;
CREATE INDEX events_prompts ON events (seq) WHERE kind = 'prompt' AND NOT erased;

CREATE TABLE event_sources (
  path bytea NOT NULL PRIMARY KEY,
  client text NOT NULL,
  read_to bigint NOT NULL,
  fingerprint bigint NOT NULL,
  skipped bigint NOT NULL,
  conflicts bigint NOT NULL,
  state bytea NOT NULL
);
