-- The search index. All of it can be rebuilt from memories. A project is a
-- hash of its name here.

CREATE TABLE search_version (
  singleton INTEGER NOT NULL PRIMARY KEY CHECK (singleton = 1),
  analyser INTEGER NOT NULL
);

-- A memory's terms, with one space between them. The memories of one
-- conversation have consecutive places.
CREATE TABLE search_entries (
  place INTEGER NOT NULL PRIMARY KEY,
  memory INTEGER NOT NULL,
  terms TEXT NOT NULL
);
CREATE UNIQUE INDEX search_entries_memory ON search_entries (memory);

CREATE TABLE search_threads (
  id BLOB NOT NULL PRIMARY KEY,
  last_place INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE search_counts (
  term TEXT NOT NULL,
  project INTEGER NOT NULL,
  amount INTEGER NOT NULL,
  PRIMARY KEY (term, project)
) WITHOUT ROWID;

-- The tokenizer only splits at spaces: terms hold no other ASCII punctuation.
CREATE VIRTUAL TABLE search_fts USING fts5(
  terms, content='search_entries', content_rowid='place', detail='none', columnsize='0', tokenize='ascii tokenchars ''.+#@:|'''
);
CREATE TRIGGER search_entries_insert AFTER INSERT ON search_entries BEGIN
  INSERT INTO search_fts (rowid, terms) VALUES (new.place, new.terms);
END;
CREATE TRIGGER search_entries_delete AFTER DELETE ON search_entries BEGIN
  INSERT INTO search_fts (search_fts, rowid, terms) VALUES ('delete', old.place, old.terms);
END;
CREATE TRIGGER search_entries_update AFTER UPDATE ON search_entries BEGIN
  INSERT INTO search_fts (search_fts, rowid, terms) VALUES ('delete', old.place, old.terms);
  INSERT INTO search_fts (rowid, terms) VALUES (new.place, new.terms);
END;
