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

-- Where this device stands in each of its pools. Its state is creating, joining
-- or active. A synced_at of 0 is never, and an empty problem_code is no problem.
CREATE TABLE replicas (
  pool BLOB NOT NULL PRIMARY KEY,
  device BLOB NOT NULL,
  name BLOB NOT NULL,
  relay_url TEXT NOT NULL,
  allow_http BOOLEAN NOT NULL,
  state TEXT NOT NULL,
  role TEXT NOT NULL,
  voucher BLOB NOT NULL,
  request BLOB NOT NULL,
  chain_length INTEGER NOT NULL,
  chain_hash BLOB NOT NULL,
  cursor_seq INTEGER NOT NULL,
  cursor_digest BLOB NOT NULL,
  own_head BLOB NOT NULL,
  synced_at INTEGER NOT NULL,
  problem_code TEXT NOT NULL,
  problem_message BLOB NOT NULL,
  problem_hint BLOB NOT NULL
);

CREATE TABLE replica_entries (
  pool BLOB NOT NULL,
  number INTEGER NOT NULL,
  entry BLOB NOT NULL,
  PRIMARY KEY (pool, number)
);

-- What the entries add up to, readable without the device's key.
CREATE TABLE replica_peers (
  pool BLOB NOT NULL,
  place INTEGER NOT NULL,
  public_key BLOB NOT NULL,
  name BLOB NOT NULL,
  role TEXT NOT NULL,
  joined_at INTEGER NOT NULL,
  PRIMARY KEY (pool, place)
);

-- Every envelope pulled. The key is its ID, since a relay that is refilled gives
-- it another seq. Its standing is applied, postponed, quarantined or forged.
CREATE TABLE replica_records (
  pool BLOB NOT NULL,
  id BLOB NOT NULL,
  seq INTEGER NOT NULL,
  author BLOB NOT NULL,
  previous BLOB NOT NULL,
  orphan BOOLEAN NOT NULL,
  standing TEXT NOT NULL,
  reason TEXT NOT NULL,
  build TEXT NOT NULL,
  envelope BLOB NOT NULL,
  PRIMARY KEY (pool, id)
);
CREATE INDEX replica_records_unapplied ON replica_records (pool, standing, id) WHERE standing <> 'applied';
CREATE INDEX replica_records_orphans ON replica_records (pool, previous) WHERE orphan;

-- Record and envelope are NULL until a sync seals the operation.
CREATE TABLE replica_outbox (
  pool BLOB NOT NULL,
  place INTEGER NOT NULL,
  record BLOB,
  operation BLOB NOT NULL,
  envelope BLOB,
  PRIMARY KEY (pool, place)
);
CREATE INDEX replica_outbox_sealed ON replica_outbox (record) WHERE record IS NOT NULL;

CREATE TABLE replica_invites (
  pool BLOB NOT NULL,
  locator BLOB NOT NULL,
  role TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  sealed_key BLOB NOT NULL,
  PRIMARY KEY (pool, locator)
);
-- The search index. All of it can be rebuilt from memories. A project is a
-- hash of its name here.

CREATE TABLE search_version (
  singleton INTEGER NOT NULL PRIMARY KEY CHECK (singleton = 1),
  analyser INTEGER NOT NULL
);

-- A memory's terms, with one space between them. The memories of one
-- conversation have consecutive places.
CREATE TABLE search_entries (
  place INTEGER NOT NULL PRIMARY KEY,
  memory INTEGER NOT NULL,
  terms TEXT NOT NULL
);
CREATE UNIQUE INDEX search_entries_memory ON search_entries (memory);

CREATE TABLE search_threads (
  id BLOB NOT NULL PRIMARY KEY,
  last_place INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE search_counts (
  term TEXT NOT NULL,
  project INTEGER NOT NULL,
  amount INTEGER NOT NULL,
  PRIMARY KEY (term, project)
) WITHOUT ROWID;

-- The tokenizer only splits at spaces: terms hold no other ASCII punctuation.
CREATE VIRTUAL TABLE search_fts USING fts5(
  terms, content='search_entries', content_rowid='place', detail='none', columnsize='0', tokenize='ascii tokenchars ''.+#@:|'''
);
CREATE TRIGGER search_entries_insert AFTER INSERT ON search_entries BEGIN
  INSERT INTO search_fts (rowid, terms) VALUES (new.place, new.terms);
END;
CREATE TRIGGER search_entries_delete AFTER DELETE ON search_entries BEGIN
  INSERT INTO search_fts (search_fts, rowid, terms) VALUES ('delete', old.place, old.terms);
END;
CREATE TRIGGER search_entries_update AFTER UPDATE ON search_entries BEGIN
  INSERT INTO search_fts (search_fts, rowid, terms) VALUES ('delete', old.place, old.terms);
  INSERT INTO search_fts (rowid, terms) VALUES (new.place, new.terms);
END;
