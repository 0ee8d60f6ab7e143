-- An operator's browser, or a link that signs one in once. Only a hash of the
-- secret is stored. A row counts while the operator token that it names does.
CREATE TABLE sign_ins (
  hash bytea NOT NULL PRIMARY KEY,
  link boolean NOT NULL,
  token bytea NOT NULL,
  expires_at bigint NOT NULL
);

-- What all processes answered in one minute.
CREATE TABLE traffic (
  minute bigint NOT NULL PRIMARY KEY,
  served bigint NOT NULL,
  refused bigint NOT NULL,
  failed bigint NOT NULL,
  latencies bytea NOT NULL
);

-- The sums of pool_statistics, as of a shard's last complete count.
CREATE TABLE shard_statistics (
  shard text NOT NULL PRIMARY KEY,
  records bigint NOT NULL,
  devices bigint NOT NULL,
  counted_at bigint NOT NULL
);
