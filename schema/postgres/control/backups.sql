-- The latest backup of each kind: manual or scheduled.
CREATE TABLE backups (
  kind text NOT NULL PRIMARY KEY,
  taken_at bigint NOT NULL,
  node text NOT NULL,
  file bytea NOT NULL,
  size bigint NOT NULL
);
