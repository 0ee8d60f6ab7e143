CREATE INDEX memories_newest ON memories (project, kind, made_at, seq) WHERE state = 'active';

CREATE INDEX memories_time ON memories (made_at, seq);

-- The memories that hooks have put into each conversation.
CREATE TABLE recall_showings (
  audience bytea NOT NULL,
  memory bigint NOT NULL,
  shown_at bigint NOT NULL,
  PRIMARY KEY (audience, memory)
);

CREATE INDEX recall_showings_time ON recall_showings (shown_at);

-- The recall comparison: whether it is on, and the searches that it has seen.
CREATE TABLE recall_comparison (
  singleton bigint NOT NULL PRIMARY KEY CHECK (singleton = 1),
  collecting boolean NOT NULL
);

CREATE TABLE recall_trials (
  number bigint NOT NULL PRIMARY KEY,
  made_at bigint NOT NULL,
  project bytea NOT NULL,
  question bytea NOT NULL,
  verdicts bytea NOT NULL
);
