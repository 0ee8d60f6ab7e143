DROP TABLE replica_tombstones;
DROP TABLE project_links;
