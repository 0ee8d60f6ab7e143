-- Times are milliseconds since 1970, UTC.

CREATE TABLE relay (
  singleton INTEGER NOT NULL PRIMARY KEY CHECK (singleton = 1),
  id BLOB NOT NULL,
  -- Signed into every request, and replaced by a restore.
  incarnation BLOB NOT NULL
);

-- A role's state is none, active or draining.
CREATE TABLE shards (
  name TEXT NOT NULL PRIMARY KEY,
  id BLOB NOT NULL,
  pool_state TEXT NOT NULL,
  replay_state TEXT NOT NULL
);
CREATE UNIQUE INDEX shards_id ON shards (id);

CREATE TABLE pool_routes (
  pool BLOB NOT NULL PRIMARY KEY,
  shard TEXT NOT NULL REFERENCES shards (name),
  generation INTEGER NOT NULL
);
CREATE INDEX pool_routes_shard ON pool_routes (shard, pool);

CREATE TABLE bucket_routes (
  bucket INTEGER NOT NULL PRIMARY KEY,
  shard TEXT NOT NULL REFERENCES shards (name),
  generation INTEGER NOT NULL
);

-- Only a code's public key is stored. The operator token is the grant that
-- is never used up; any other names its pool from the moment it is reserved.
CREATE TABLE grants (
  public_key BLOB NOT NULL PRIMARY KEY,
  operator BOOLEAN NOT NULL,
  label BLOB NOT NULL,
  issued_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  revoked BOOLEAN NOT NULL,
  pool BLOB
);
CREATE INDEX grants_issued_at ON grants (issued_at, public_key);

-- A pool that is reserved, and has no route yet.
CREATE TABLE provisions (
  pool BLOB NOT NULL PRIMARY KEY,
  shard TEXT NOT NULL REFERENCES shards (name),
  genesis BLOB NOT NULL,
  label BLOB NOT NULL
);
