CREATE TABLE replay_stamp (
  singleton INTEGER NOT NULL PRIMARY KEY CHECK (singleton = 1),
  relay BLOB NOT NULL,
  shard BLOB NOT NULL
);

CREATE TABLE buckets (
  bucket INTEGER NOT NULL PRIMARY KEY,
  serving BOOLEAN NOT NULL,
  generation INTEGER NOT NULL,
  -- The newest minute of which a nonce was deleted.
  pruned_minute INTEGER NOT NULL,
  -- The highest step of any move that this row has seen.
  move_generation INTEGER NOT NULL DEFAULT 0,
  move_attempt INTEGER NOT NULL DEFAULT 0,
  move_phase INTEGER NOT NULL DEFAULT 0
);

-- The minute comes first, so that inserts stay local and pruning is a range.
CREATE TABLE nonces (
  minute INTEGER NOT NULL,
  bucket INTEGER NOT NULL,
  hash INTEGER NOT NULL,
  PRIMARY KEY (minute, bucket, hash)
) WITHOUT ROWID;
