-- The search index. All of it can be rebuilt from memories. A project is a
-- hash of its name here.

CREATE TABLE search_version (
  singleton bigint NOT NULL PRIMARY KEY CHECK (singleton = 1),
  analyser bigint NOT NULL
);

-- A memory's terms, with one space between them. The memories of one
-- conversation have consecutive places.
CREATE TABLE search_entries (
  place bigint NOT NULL PRIMARY KEY,
  memory bigint NOT NULL,
  terms text NOT NULL
);
CREATE UNIQUE INDEX search_entries_memory ON search_entries (memory);

CREATE TABLE search_threads (
  id bytea NOT NULL PRIMARY KEY,
  last_place bigint NOT NULL
);

CREATE TABLE search_counts (
  term text COLLATE "C" NOT NULL,
  project bigint NOT NULL,
  amount bigint NOT NULL,
  PRIMARY KEY (term, project)
);

-- array_to_tsvector takes the terms as they are, in any locale.
CREATE INDEX search_fts ON search_entries USING gin (array_to_tsvector(string_to_array(terms, ' ')));
