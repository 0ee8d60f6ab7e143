-- Times are milliseconds since 1970, UTC. A private row's pool is all zeros.

-- What recall shows. From state to files, a row follows from the memory's
-- copies and their marks. Rows are never deleted, so seq only grows.
CREATE TABLE memories (
  seq INTEGER NOT NULL PRIMARY KEY,
  id BLOB NOT NULL,
  project BLOB NOT NULL,
  state TEXT NOT NULL,
  author BLOB NOT NULL,
  made_at INTEGER NOT NULL,
  kind TEXT NOT NULL,
  speaker BLOB NOT NULL,
  conversation BLOB NOT NULL,
  source BLOB NOT NULL,
  files BLOB NOT NULL,
  ref BLOB NOT NULL,
  body BLOB NOT NULL
);
CREATE UNIQUE INDEX memories_id ON memories (id);
CREATE INDEX memories_inactive ON memories (state) WHERE state <> 'active';
CREATE INDEX memories_newest ON memories (project, kind, made_at, seq) WHERE state = 'active';
CREATE INDEX memories_shelf ON memories (project, state, kind, made_at, seq);
CREATE INDEX memories_time ON memories (made_at, seq);

-- One row for each create operation, named by id.
CREATE TABLE memory_copies (
  memory INTEGER NOT NULL,
  id BLOB NOT NULL,
  pool BLOB NOT NULL,
  author BLOB NOT NULL,
  made_at INTEGER NOT NULL,
  kind TEXT NOT NULL,
  speaker BLOB NOT NULL,
  conversation BLOB NOT NULL,
  source BLOB NOT NULL,
  files BLOB NOT NULL,
  PRIMARY KEY (memory, id, pool)
) WITHOUT ROWID;
CREATE INDEX memory_copies_id ON memory_copies (id);

-- One row for each copy that any other operation names. The copy, and the
-- successor, may not have arrived yet.
CREATE TABLE memory_marks (
  target BLOB NOT NULL,
  operation BLOB NOT NULL,
  pool BLOB NOT NULL,
  effect TEXT NOT NULL,
  author BLOB NOT NULL,
  made_at INTEGER NOT NULL,
  successor BLOB NOT NULL,
  cancels BLOB NOT NULL,
  PRIMARY KEY (target, operation, pool)
) WITHOUT ROWID;
CREATE INDEX memory_marks_successor ON memory_marks (successor);

-- Which records carried each operation.
CREATE TABLE memory_receipts (
  pool BLOB NOT NULL,
  record BLOB NOT NULL,
  operation BLOB NOT NULL,
  PRIMARY KEY (pool, record)
) WITHOUT ROWID;
