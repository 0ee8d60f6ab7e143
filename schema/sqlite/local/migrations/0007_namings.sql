-- The names that projects have had. Root is the work tree that stored something
-- under the name, or empty if a person adopted it. Became is empty while it holds.
CREATE TABLE project_namings (
  root BLOB NOT NULL,
  name BLOB NOT NULL,
  became BLOB NOT NULL,
  PRIMARY KEY (root, name, became)
) WITHOUT ROWID;

CREATE INDEX project_namings_changed ON project_namings (root, name, became) WHERE length(became) > 0;
