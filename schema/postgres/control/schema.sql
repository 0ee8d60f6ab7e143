-- Times are milliseconds since 1970, UTC.

CREATE TABLE relay (
  singleton bigint NOT NULL PRIMARY KEY CHECK (singleton = 1),
  id bytea NOT NULL,
  -- Signed into every request, and replaced by a restore.
  incarnation bytea NOT NULL
);

-- A role's state is none, active or draining.
CREATE TABLE shards (
  name text NOT NULL PRIMARY KEY,
  id bytea NOT NULL,
  pool_state text NOT NULL,
  replay_state text NOT NULL
);
CREATE UNIQUE INDEX shards_id ON shards (id);

CREATE TABLE pool_routes (
  pool bytea NOT NULL PRIMARY KEY,
  shard text NOT NULL REFERENCES shards (name),
  generation bigint NOT NULL
);
CREATE INDEX pool_routes_shard ON pool_routes (shard, pool);

CREATE TABLE bucket_routes (
  bucket bigint NOT NULL PRIMARY KEY,
  shard text NOT NULL REFERENCES shards (name),
  generation bigint NOT NULL
);

-- Only a code's public key is stored. The operator token is the grant that
-- is never used up; any other names its pool from the moment it is reserved.
CREATE TABLE grants (
  public_key bytea NOT NULL PRIMARY KEY,
  operator boolean NOT NULL,
  label bytea NOT NULL,
  issued_at bigint NOT NULL,
  expires_at bigint NOT NULL,
  revoked boolean NOT NULL,
  pool bytea
);
CREATE INDEX grants_issued_at ON grants (issued_at, public_key);

-- A pool that is reserved, and has no route yet.
CREATE TABLE provisions (
  pool bytea NOT NULL PRIMARY KEY,
  shard text NOT NULL REFERENCES shards (name),
  genesis bytea NOT NULL,
  label bytea NOT NULL
);
