-- An operator's browser, or a link that signs one in once. Only a hash of the
-- secret is stored. A row counts while the operator token that it names does.
CREATE TABLE sign_ins (
  hash BLOB NOT NULL PRIMARY KEY,
  link BOOLEAN NOT NULL,
  token BLOB NOT NULL,
  expires_at INTEGER NOT NULL
);

-- What all processes answered in one minute.
CREATE TABLE traffic (
  minute INTEGER NOT NULL PRIMARY KEY,
  served INTEGER NOT NULL,
  refused INTEGER NOT NULL,
  failed INTEGER NOT NULL,
  latencies BLOB NOT NULL
);

-- The sums of pool_statistics, as of a shard's last complete count.
CREATE TABLE shard_statistics (
  shard TEXT NOT NULL PRIMARY KEY,
  records INTEGER NOT NULL,
  devices INTEGER NOT NULL,
  counted_at INTEGER NOT NULL
);

CREATE INDEX grants_issued_at ON grants (issued_at, public_key);
