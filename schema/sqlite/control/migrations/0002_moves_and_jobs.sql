-- Rows stay, so that no generation is used twice. The bucket columns hold a bit
-- for each bucket.
CREATE TABLE moves (
  id INTEGER NOT NULL PRIMARY KEY,
  pool BLOB,
  buckets BLOB NOT NULL,
  queued BLOB NOT NULL,
  source TEXT NOT NULL,
  destination TEXT NOT NULL,
  generation INTEGER NOT NULL,
  attempt INTEGER NOT NULL,
  state TEXT NOT NULL,
  live BOOLEAN NOT NULL,
  done INTEGER NOT NULL,
  total INTEGER NOT NULL,
  pause_micros INTEGER NOT NULL,
  updated_at INTEGER NOT NULL
);

CREATE INDEX moves_live ON moves (live, id);

-- An empty node means no owner, and a time of 0 never.
CREATE TABLE jobs (
  id TEXT NOT NULL PRIMARY KEY,
  node TEXT NOT NULL,
  pinned BOOLEAN NOT NULL,
  attempt INTEGER NOT NULL,
  run_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  error BLOB NOT NULL
);

CREATE INDEX jobs_run_at ON jobs (run_at, id);

CREATE TABLE nodes (
  name TEXT NOT NULL PRIMARY KEY,
  relay BOOLEAN NOT NULL,
  leader BOOLEAN NOT NULL,
  term TEXT NOT NULL,
  joined_at INTEGER NOT NULL,
  died_at INTEGER NOT NULL
);

CREATE TABLE pool_statistics (
  pool BLOB NOT NULL PRIMARY KEY,
  label BLOB NOT NULL,
  records INTEGER NOT NULL,
  devices INTEGER NOT NULL
);
