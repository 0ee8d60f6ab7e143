-- Times are milliseconds since 1970, UTC.

CREATE TABLE memories (
  seq bigint NOT NULL PRIMARY KEY,
  id bytea NOT NULL,
  state text NOT NULL
);
