CREATE TABLE replay_stamp (
  singleton bigint NOT NULL PRIMARY KEY CHECK (singleton = 1),
  relay bytea NOT NULL,
  shard bytea NOT NULL
);

CREATE TABLE buckets (
  bucket bigint NOT NULL PRIMARY KEY,
  serving boolean NOT NULL,
  generation bigint NOT NULL,
  -- The newest minute of which a nonce was deleted.
  pruned_minute bigint NOT NULL,
  -- The highest step of any move that this row has seen.
  move_generation bigint NOT NULL DEFAULT 0,
  move_attempt bigint NOT NULL DEFAULT 0,
  move_phase bigint NOT NULL DEFAULT 0
);

-- The minute comes first, so that inserts stay local and pruning is a range.
CREATE TABLE nonces (
  minute bigint NOT NULL,
  bucket bigint NOT NULL,
  hash bigint NOT NULL,
  PRIMARY KEY (minute, bucket, hash)
);
