-- Rows stay, so that no generation is used twice. The bucket columns hold a bit
-- for each bucket.
CREATE TABLE moves (
  id bigint NOT NULL PRIMARY KEY,
  pool bytea,
  buckets bytea NOT NULL,
  queued bytea NOT NULL,
  source text NOT NULL,
  destination text NOT NULL,
  generation bigint NOT NULL,
  attempt bigint NOT NULL,
  state text NOT NULL,
  live boolean NOT NULL,
  done bigint NOT NULL,
  total bigint NOT NULL,
  pause_micros bigint NOT NULL,
  updated_at bigint NOT NULL
);

CREATE INDEX moves_live ON moves (live, id);

-- An empty node means no owner, and a time of 0 never.
CREATE TABLE jobs (
  id text NOT NULL PRIMARY KEY,
  node text NOT NULL,
  pinned boolean NOT NULL,
  attempt bigint NOT NULL,
  run_at bigint NOT NULL,
  expires_at bigint NOT NULL,
  failures bigint NOT NULL,
  error bytea NOT NULL
);

CREATE INDEX jobs_run_at ON jobs (run_at, id);

CREATE TABLE nodes (
  name text NOT NULL PRIMARY KEY,
  relay boolean NOT NULL,
  leader boolean NOT NULL,
  term text NOT NULL,
  joined_at bigint NOT NULL,
  died_at bigint NOT NULL
);

CREATE TABLE pool_statistics (
  pool bytea NOT NULL PRIMARY KEY,
  label bytea NOT NULL,
  records bigint NOT NULL,
  devices bigint NOT NULL
);
