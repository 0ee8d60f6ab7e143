-- Where a project's new memories go. The empty project stands for all of them.
CREATE TABLE project_links (
  project BLOB NOT NULL PRIMARY KEY,
  pool BLOB NOT NULL
) WITHOUT ROWID;

-- One row for each record that a forget's header names. The record may not have
-- arrived yet.
CREATE TABLE replica_tombstones (
  pool BLOB NOT NULL,
  record BLOB NOT NULL,
  asker BLOB NOT NULL,
  by_owner BOOLEAN NOT NULL,
  PRIMARY KEY (pool, record, asker)
) WITHOUT ROWID;
