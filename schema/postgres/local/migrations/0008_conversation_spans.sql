CREATE INDEX conversations_project ON conversations (project, started_at, updated_at);
