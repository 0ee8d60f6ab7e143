-- Where a project's new memories go. The empty project stands for all of them.
CREATE TABLE project_links (
  project bytea NOT NULL PRIMARY KEY,
  pool bytea NOT NULL
);

-- One row for each record that a forget's header names. The record may not have
-- arrived yet.
CREATE TABLE replica_tombstones (
  pool bytea NOT NULL,
  record bytea NOT NULL,
  asker bytea NOT NULL,
  by_owner boolean NOT NULL,
  PRIMARY KEY (pool, record, asker)
);
