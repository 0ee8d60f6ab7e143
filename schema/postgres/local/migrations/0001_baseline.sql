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

-- Where this device stands in each of its pools. Its state is creating, joining
-- or active. A synced_at of 0 is never, and an empty problem_code is no problem.
CREATE TABLE replicas (
  pool bytea NOT NULL PRIMARY KEY,
  device bytea NOT NULL,
  name bytea NOT NULL,
  relay_url text NOT NULL,
  allow_http boolean NOT NULL,
  state text NOT NULL,
  role text NOT NULL,
  voucher bytea NOT NULL,
  request bytea NOT NULL,
  chain_length bigint NOT NULL,
  chain_hash bytea NOT NULL,
  cursor_seq bigint NOT NULL,
  cursor_digest bytea NOT NULL,
  own_head bytea NOT NULL,
  synced_at bigint NOT NULL,
  problem_code text NOT NULL,
  problem_message bytea NOT NULL,
  problem_hint bytea NOT NULL
);

CREATE TABLE replica_entries (
  pool bytea NOT NULL,
  number bigint NOT NULL,
  entry bytea NOT NULL,
  PRIMARY KEY (pool, number)
);

-- What the entries add up to, readable without the device's key.
CREATE TABLE replica_peers (
  pool bytea NOT NULL,
  place bigint NOT NULL,
  public_key bytea NOT NULL,
  name bytea NOT NULL,
  role text NOT NULL,
  joined_at bigint NOT NULL,
  PRIMARY KEY (pool, place)
);

-- Every envelope pulled. The key is its ID, since a relay that is refilled gives
-- it another seq. Its standing is applied, postponed, quarantined or forged.
CREATE TABLE replica_records (
  pool bytea NOT NULL,
  id bytea NOT NULL,
  seq bigint NOT NULL,
  author bytea NOT NULL,
  previous bytea NOT NULL,
  orphan boolean NOT NULL,
  standing text NOT NULL,
  reason text NOT NULL,
  build text NOT NULL,
  envelope bytea NOT NULL,
  PRIMARY KEY (pool, id)
);
CREATE INDEX replica_records_unapplied ON replica_records (pool, standing, id) WHERE standing <> 'applied';
CREATE INDEX replica_records_orphans ON replica_records (pool, previous) WHERE orphan;

-- Record and envelope are NULL until a sync seals the operation.
CREATE TABLE replica_outbox (
  pool bytea NOT NULL,
  place bigint NOT NULL,
  record bytea,
  operation bytea NOT NULL,
  envelope bytea,
  PRIMARY KEY (pool, place)
);
CREATE INDEX replica_outbox_sealed ON replica_outbox (record) WHERE record IS NOT NULL;

CREATE TABLE replica_invites (
  pool bytea NOT NULL,
  locator bytea NOT NULL,
  role text NOT NULL,
  expires_at bigint NOT NULL,
  sealed_key bytea NOT NULL,
  PRIMARY KEY (pool, locator)
);
-- The search index. All of it can be rebuilt from memories. A project is a
-- hash of its name here.

CREATE TABLE search_version (
  singleton bigint NOT NULL PRIMARY KEY CHECK (singleton = 1),
  analyser bigint NOT NULL
);

-- A memory's terms, with one space between them. The memories of one
-- conversation have consecutive places.
CREATE TABLE search_entries (
  place bigint NOT NULL PRIMARY KEY,
  memory bigint NOT NULL,
  terms text NOT NULL
);
CREATE UNIQUE INDEX search_entries_memory ON search_entries (memory);

CREATE TABLE search_threads (
  id bytea NOT NULL PRIMARY KEY,
  last_place bigint NOT NULL
);

CREATE TABLE search_counts (
  term text COLLATE "C" NOT NULL,
  project bigint NOT NULL,
  amount bigint NOT NULL,
  PRIMARY KEY (term, project)
);

-- array_to_tsvector takes the terms as they are, in any locale.
CREATE INDEX search_fts ON search_entries USING gin (array_to_tsvector(string_to_array(terms, ' ')));
