-- The latest backup of each kind: manual or scheduled.
CREATE TABLE backups (
  kind TEXT NOT NULL PRIMARY KEY,
  taken_at INTEGER NOT NULL,
  node TEXT NOT NULL,
  file BLOB NOT NULL,
  size INTEGER NOT NULL
);
