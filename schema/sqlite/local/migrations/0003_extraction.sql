-- A conversation whose last event is past its extracted one is a job. This is
-- what the job keeps between steps, for the rules and for the model.
CREATE TABLE extractions (
  conversation BLOB NOT NULL PRIMARY KEY,
  state BLOB NOT NULL,
  attempts INTEGER NOT NULL,
  retry_at INTEGER NOT NULL,
  fault BLOB NOT NULL,
  modelled INTEGER NOT NULL,
  model_attempts INTEGER NOT NULL,
  model_retry_at INTEGER NOT NULL,
  model_fault BLOB NOT NULL
) WITHOUT ROWID;

-- The events that each extracted memory came from. Memory is its id.
CREATE TABLE memory_origins (
  memory BLOB NOT NULL,
  event INTEGER NOT NULL,
  PRIMARY KEY (memory, event)
) WITHOUT ROWID;

CREATE TABLE model_calls (
  day TEXT NOT NULL PRIMARY KEY,
  calls INTEGER NOT NULL
) WITHOUT ROWID;
