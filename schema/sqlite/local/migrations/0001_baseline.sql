-- Times are milliseconds since 1970, UTC.

CREATE TABLE memories (
  seq INTEGER NOT NULL PRIMARY KEY,
  id BLOB NOT NULL,
  state TEXT NOT NULL
);
