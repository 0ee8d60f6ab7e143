-- What capture read from the agents' transcripts. None of it leaves the device.

CREATE TABLE conversations (
  id BLOB NOT NULL PRIMARY KEY,
  client TEXT NOT NULL,
  session BLOB NOT NULL,
  project BLOB NOT NULL,
  root BLOB NOT NULL,
  started_at INTEGER NOT NULL,
  updated_at INTEGER NOT NULL,
  last_event INTEGER NOT NULL,
  extracted INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX conversations_project ON conversations (project, started_at, updated_at);
CREATE INDEX conversations_unextracted ON conversations (last_event) WHERE last_event > extracted;

-- Rows are never deleted: erasing empties the payload, so that a replay of the
-- event stays a duplicate.
CREATE TABLE events (
  seq INTEGER NOT NULL PRIMARY KEY,
  id BLOB NOT NULL,
  digest INTEGER NOT NULL,
  conversation BLOB NOT NULL,
  kind TEXT NOT NULL,
  made_at INTEGER NOT NULL,
  agent BLOB NOT NULL,
  erased BOOLEAN NOT NULL DEFAULT false,
  payload BLOB NOT NULL
);
CREATE UNIQUE INDEX events_id ON events (id);
CREATE INDEX events_conversation ON events (conversation, seq);
CREATE INDEX events_time ON events (made_at, seq) WHERE NOT erased;
CREATE INDEX events_prompts ON events (seq) WHERE kind = 'prompt' AND NOT erased;

CREATE TABLE event_sources (
  path BLOB NOT NULL PRIMARY KEY,
  client TEXT NOT NULL,
  read_to INTEGER NOT NULL,
  fingerprint INTEGER NOT NULL,
  skipped INTEGER NOT NULL,
  conflicts INTEGER NOT NULL,
  state BLOB NOT NULL
);
