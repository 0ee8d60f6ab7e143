CREATE INDEX memories_newest ON memories (project, kind, made_at, seq) WHERE state = 'active';

CREATE INDEX memories_time ON memories (made_at, seq);

-- The memories that hooks have put into each conversation.
CREATE TABLE recall_showings (
  audience BLOB NOT NULL,
  memory INTEGER NOT NULL,
  shown_at INTEGER NOT NULL,
  PRIMARY KEY (audience, memory)
) WITHOUT ROWID;

CREATE INDEX recall_showings_time ON recall_showings (shown_at);

-- The recall comparison: whether it is on, and the searches that it has seen.
CREATE TABLE recall_comparison (
  singleton INTEGER NOT NULL PRIMARY KEY CHECK (singleton = 1),
  collecting BOOLEAN NOT NULL
);

CREATE TABLE recall_trials (
  number INTEGER NOT NULL PRIMARY KEY,
  made_at INTEGER NOT NULL,
  project BLOB NOT NULL,
  question BLOB NOT NULL,
  verdicts BLOB NOT NULL
);
