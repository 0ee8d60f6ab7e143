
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
