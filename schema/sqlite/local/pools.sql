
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
