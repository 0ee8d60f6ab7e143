-- Times are milliseconds since 1970, UTC. A private row's pool is all zeros.

-- What recall shows. From state to files, a row follows from the memory's
-- copies and their marks. Rows are never deleted, so seq only grows.
CREATE TABLE memories (
  seq bigint NOT NULL PRIMARY KEY,
  id bytea NOT NULL,
  project bytea NOT NULL,
  state text NOT NULL,
  author bytea NOT NULL,
  made_at bigint NOT NULL,
  kind text NOT NULL,
  speaker bytea NOT NULL,
  conversation bytea NOT NULL,
  source bytea NOT NULL,
  files bytea NOT NULL,
  ref bytea NOT NULL,
  body bytea NOT NULL
);
CREATE UNIQUE INDEX memories_id ON memories (id);
CREATE INDEX memories_inactive ON memories (state) WHERE state <> 'active';
CREATE INDEX memories_newest ON memories (project, kind, made_at, seq) WHERE state = 'active';
CREATE INDEX memories_shelf ON memories (project, state, kind, made_at, seq);
CREATE INDEX memories_time ON memories (made_at, seq);

-- One row for each create operation, named by id.
CREATE TABLE memory_copies (
  memory bigint NOT NULL,
  id bytea NOT NULL,
  pool bytea NOT NULL,
  author bytea NOT NULL,
  made_at bigint NOT NULL,
  kind text NOT NULL,
  speaker bytea NOT NULL,
  conversation bytea NOT NULL,
  source bytea NOT NULL,
  files bytea NOT NULL,
  PRIMARY KEY (memory, id, pool)
);
CREATE INDEX memory_copies_id ON memory_copies (id);

-- One row for each copy that any other operation names. The copy, and the
-- successor, may not have arrived yet.
CREATE TABLE memory_marks (
  target bytea NOT NULL,
  operation bytea NOT NULL,
  pool bytea NOT NULL,
  effect text NOT NULL,
  author bytea NOT NULL,
  made_at bigint NOT NULL,
  successor bytea NOT NULL,
  cancels bytea NOT NULL,
  PRIMARY KEY (target, operation, pool)
);
CREATE INDEX memory_marks_successor ON memory_marks (successor);

-- Which records carried each operation.
CREATE TABLE memory_receipts (
  pool bytea NOT NULL,
  record bytea NOT NULL,
  operation bytea NOT NULL,
  PRIMARY KEY (pool, record)
);
