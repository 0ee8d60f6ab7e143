-- A conversation whose last event is past its extracted one is a job. This is
-- what the job keeps between steps, for the rules and for the model.
CREATE TABLE extractions (
  conversation bytea NOT NULL PRIMARY KEY,
  state bytea NOT NULL,
  attempts bigint NOT NULL,
  retry_at bigint NOT NULL,
  fault bytea NOT NULL,
  modelled bigint NOT NULL,
  model_attempts bigint NOT NULL,
  model_retry_at bigint NOT NULL,
  model_fault bytea NOT NULL
);

-- The events that each extracted memory came from. Memory is its id.
CREATE TABLE memory_origins (
  memory bytea NOT NULL,
  event bigint NOT NULL,
  PRIMARY KEY (memory, event)
);

CREATE TABLE model_calls (
  day text NOT NULL PRIMARY KEY,
  calls bigint NOT NULL
);
