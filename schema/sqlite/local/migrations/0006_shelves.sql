CREATE INDEX memories_shelf ON memories (project, state, kind, made_at, seq);
