-- Times are milliseconds since 1970, UTC. A row's "changed" is its pool's
-- change counter at the row's last write, so that a move finds what is new.

CREATE TABLE pool_stamp (
  singleton INTEGER NOT NULL PRIMARY KEY CHECK (singleton = 1),
  relay BLOB NOT NULL,
  shard BLOB NOT NULL
);

-- A pool's lock, fence and heads. The row outlives the pool's move away.
CREATE TABLE pools (
  id BLOB NOT NULL PRIMARY KEY,
  serving BOOLEAN NOT NULL,
  generation INTEGER NOT NULL,
  label BLOB NOT NULL,
  last_seq INTEGER NOT NULL,
  digest BLOB NOT NULL,
  chain_length INTEGER NOT NULL,
  chain_hash BLOB NOT NULL,
  epoch BLOB NOT NULL,
  rotation_due BOOLEAN NOT NULL,
  -- Counts every write but an append, which last_seq counts.
  changes INTEGER NOT NULL,
  -- The highest step of any move that this row has seen.
  move_generation INTEGER NOT NULL DEFAULT 0,
  move_attempt INTEGER NOT NULL DEFAULT 0,
  move_phase INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE chain_entries (
  pool BLOB NOT NULL,
  number INTEGER NOT NULL,
  entry BLOB NOT NULL,
  changed INTEGER NOT NULL,
  PRIMARY KEY (pool, number)
);
CREATE INDEX chain_entries_changed ON chain_entries (pool, changed);

CREATE TABLE devices (
  pool BLOB NOT NULL,
  public_key BLOB NOT NULL,
  role TEXT NOT NULL,
  suspended BOOLEAN NOT NULL,
  changed INTEGER NOT NULL,
  PRIMARY KEY (pool, public_key)
);
CREATE INDEX devices_changed ON devices (pool, changed);

-- An invitation, found by the public half of its secret. Its state is open,
-- claimed or accepted.
CREATE TABLE offers (
  pool BLOB NOT NULL,
  locator BLOB NOT NULL,
  sponsor BLOB NOT NULL,
  expires_at INTEGER NOT NULL,
  state TEXT NOT NULL,
  claimant BLOB NOT NULL,
  claim BLOB NOT NULL,
  changed INTEGER NOT NULL,
  PRIMARY KEY (pool, locator)
);
CREATE INDEX offers_changed ON offers (pool, changed);

CREATE TABLE records (
  pool BLOB NOT NULL,
  seq INTEGER NOT NULL,
  id BLOB NOT NULL,
  digest BLOB NOT NULL,
  -- NULL until the record is rewritten, so that an append skips the index.
  changed INTEGER,
  envelope BLOB NOT NULL,
  PRIMARY KEY (pool, seq)
);
-- An ID covers its pool and begins with its time: all pools insert at the end.
CREATE UNIQUE INDEX records_id ON records (id);
CREATE INDEX records_changed ON records (pool, changed) WHERE changed IS NOT NULL;
