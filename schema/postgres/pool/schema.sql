-- Times are milliseconds since 1970, UTC. A row's "changed" is its pool's
-- change counter at the row's last write, so that a move finds what is new.

CREATE TABLE pool_stamp (
  singleton bigint NOT NULL PRIMARY KEY CHECK (singleton = 1),
  relay bytea NOT NULL,
  shard bytea NOT NULL
);

-- A pool's lock, fence and heads. The row outlives the pool's move away.
CREATE TABLE pools (
  id bytea NOT NULL PRIMARY KEY,
  serving boolean NOT NULL,
  generation bigint NOT NULL,
  label bytea NOT NULL,
  last_seq bigint NOT NULL,
  digest bytea NOT NULL,
  chain_length bigint NOT NULL,
  chain_hash bytea NOT NULL,
  epoch bytea NOT NULL,
  rotation_due boolean NOT NULL,
  -- Counts every write but an append, which last_seq counts.
  changes bigint NOT NULL,
  -- The highest step of any move that this row has seen.
  move_generation bigint NOT NULL DEFAULT 0,
  move_attempt bigint NOT NULL DEFAULT 0,
  move_phase bigint NOT NULL DEFAULT 0
);

CREATE TABLE chain_entries (
  pool bytea NOT NULL,
  number bigint NOT NULL,
  entry bytea NOT NULL,
  changed bigint NOT NULL,
  PRIMARY KEY (pool, number)
);
CREATE INDEX chain_entries_changed ON chain_entries (pool, changed);

CREATE TABLE devices (
  pool bytea NOT NULL,
  public_key bytea NOT NULL,
  role text NOT NULL,
  suspended boolean NOT NULL,
  changed bigint NOT NULL,
  PRIMARY KEY (pool, public_key)
);
CREATE INDEX devices_changed ON devices (pool, changed);

-- An invitation, found by the public half of its secret. Its state is open,
-- claimed or accepted.
CREATE TABLE offers (
  pool bytea NOT NULL,
  locator bytea NOT NULL,
  sponsor bytea NOT NULL,
  expires_at bigint NOT NULL,
  state text NOT NULL,
  claimant bytea NOT NULL,
  claim bytea NOT NULL,
  changed bigint NOT NULL,
  PRIMARY KEY (pool, locator)
);
CREATE INDEX offers_changed ON offers (pool, changed);

CREATE TABLE records (
  pool bytea NOT NULL,
  seq bigint NOT NULL,
  id bytea NOT NULL,
  digest bytea NOT NULL,
  -- NULL until the record is rewritten, so that an append skips the index.
  changed bigint,
  envelope bytea NOT NULL,
  PRIMARY KEY (pool, seq)
);
-- An ID covers its pool and begins with its time: all pools insert at the end.
CREATE UNIQUE INDEX records_id ON records (id);
CREATE INDEX records_changed ON records (pool, changed) WHERE changed IS NOT NULL;
