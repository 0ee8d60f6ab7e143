package sqlite

import (
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// This file holds the SQL that sqlc cannot express.

const (
	beginWrite = "BEGIN IMMEDIATE"
	beginRead  = "BEGIN"
	commit     = "COMMIT"
	rollback   = "ROLLBACK"
)

var connectionPragmas = []string{
	"busy_timeout(10000)",
	"synchronous(FULL)",
	"fullfsync(ON)", // on macOS, a plain fsync stops at the drive's cache
	"foreign_keys(ON)",
	"secure_delete(ON)",
}

const (
	// The page size counts only before a file's first write: larger pages slow a
	// lone commit, and smaller ones a large batch. The writer does its own
	// waiting. Its cache holds all that a page of records changes, and its WAL a
	// few of those, so that their hot pages are checkpointed once.
	writerSetup = `PRAGMA busy_timeout = 0; PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;
PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4000`
	readerSetup = "PRAGMA query_only = ON"
	draftSetup  = "PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -16384"

	erasuresGet = "PRAGMA user_version"
	erasuresSet = "PRAGMA user_version = " // and a number
	pageList    = "SELECT pgno, data FROM sqlite_dbpage"
	pageGet     = "SELECT data FROM sqlite_dbpage WHERE pgno = ?"
	pagePut     = "UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?"
	// pagesArePlain tells whether a page's first byte shows that it is a tree's.
	// The others begin with a page number, which must be small enough, or are the
	// maps that auto_vacuum keeps.
	pagesArePlain = "SELECT auto_vacuum = 0 AND page_count < 1 << 24 FROM pragma_auto_vacuum, pragma_page_count"
	rewriteFile   = "VACUUM"
	// The first of the three numbers is 1 if a reader kept the log from being emptied.
	truncateLog = "PRAGMA wal_checkpoint(TRUNCATE)"

	pageSizes = `SELECT page_size, page_size * page_count, page_size * freelist_count
FROM pragma_page_size, pragma_page_count, pragma_freelist_count`

	indexSecureDelete = "INSERT INTO search_fts (search_fts, rank) VALUES ('secure-delete', 1)"
	indexPlainDelete  = "INSERT INTO search_fts (search_fts, rank) VALUES ('secure-delete', 0)"
	indexDeleteAll    = "INSERT INTO search_fts (search_fts) VALUES ('delete-all')"
	indexRebuild      = "INSERT INTO search_fts (search_fts) VALUES ('rebuild')"
	// Even a secure delete keeps the start of a term that began a page, after one
	// byte, as that page's key. This tells whether a key starts no term any more.
	indexHasRemnant = `SELECT EXISTS (
  SELECT 1 FROM (SELECT CAST(substr(term, 2) AS TEXT) AS start FROM search_fts_idx WHERE length(term) > 1)
  WHERE NOT EXISTS (SELECT 1 FROM search_counts WHERE term >= start AND term < start || x'ff'))`

	foreignKeysOff   = "PRAGMA foreign_keys = OFF"
	foreignKeysOn    = "PRAGMA foreign_keys = ON"
	brokenReferences = "SELECT count(*) FROM pragma_foreign_key_check"
)

const (
	ledgerCreate = `CREATE TABLE IF NOT EXISTS tarn_migrations (
  role TEXT NOT NULL,
  version INTEGER NOT NULL,
  name TEXT NOT NULL,
  checksum TEXT NOT NULL,
  dirty BOOLEAN NOT NULL DEFAULT false,
  PRIMARY KEY (role, version)
) WITHOUT ROWID`
	ledgerList   = "SELECT role, version, name, checksum, dirty FROM tarn_migrations ORDER BY role, version"
	ledgerClear  = "DELETE FROM tarn_migrations WHERE role = ?"
	ledgerInsert = "INSERT INTO tarn_migrations (role, version, name, checksum, dirty) VALUES (?, ?, ?, ?, ?)"
	// schemaSurvey tells whether the ledger exists, and whether anything else does.
	schemaSurvey = `SELECT
  EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'tarn_migrations'),
  EXISTS (SELECT 1 FROM sqlite_schema WHERE tbl_name <> 'tarn_migrations' AND name NOT GLOB 'sqlite_*')`
)

// catalogRead returns a ports.Catalog as JSON. Each table's options are its
// whole statement, for what no pragma reports.
const catalogRead = `SELECT json_object('tables', json_group_array(json(described) ORDER BY name))
FROM (SELECT t.name, json_object(
  'name', t.name, 'kind', t.type, 'options', s.sql,
  'columns', json((SELECT json_group_array(json_object(
      'name', c.name, 'type', upper(c.type), 'not_null', json(iif(c."notnull", 'true', 'false')), 'default', c.dflt_value) ORDER BY c.cid)
    FROM pragma_table_xinfo(t.name) c WHERE c.hidden <> 1)),
  'constraints', json((SELECT json_group_array(definition) FROM (
    SELECT 'PRIMARY KEY (' || group_concat(name, ', ' ORDER BY pk) || ')' AS definition
      FROM pragma_table_xinfo(t.name) WHERE pk > 0 HAVING count(*) > 0
    UNION ALL
    SELECT 'UNIQUE (' || (SELECT group_concat(name, ', ' ORDER BY seqno) FROM pragma_index_info(i.name)) || ')'
      FROM pragma_index_list(t.name) i WHERE i.origin = 'u'
    UNION ALL
    SELECT 'FOREIGN KEY (' || group_concat("from", ', ' ORDER BY seq) || ') REFERENCES ' || "table"
        || coalesce('(' || group_concat("to", ', ' ORDER BY seq) || ')', '')
        || iif(on_update = 'NO ACTION', '', ' ON UPDATE ' || on_update)
        || iif(on_delete = 'NO ACTION', '', ' ON DELETE ' || on_delete)
      FROM pragma_foreign_key_list(t.name) GROUP BY id))),
  'indexes', json((SELECT json_group_array(json_object('name', name, 'sql', sql) ORDER BY name)
    FROM sqlite_schema WHERE type = 'index' AND tbl_name = t.name COLLATE NOCASE AND sql IS NOT NULL)),
  'triggers', json((SELECT json_group_array(json_object('name', name, 'sql', sql) ORDER BY name)
    FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = t.name COLLATE NOCASE))
) AS described
FROM pragma_table_list t JOIN sqlite_schema s ON s.name = t.name AND s.type IN ('table', 'view')
WHERE t.schema = 'main' AND t.type <> 'shadow' AND t.name NOT GLOB 'sqlite_*' AND t.name <> 'tarn_migrations')`

func selectRows(s ports.Selection) string {
	statement := "SELECT " + quoted(s.Columns...) + " FROM " + quoted(s.Table)
	if s.Owner != nil {
		statement += " WHERE " + quoted(s.Key[0]) + " = ?"
	}
	if statement += " ORDER BY " + quoted(s.Key...); s.First {
		statement += " LIMIT 1"
	}
	return statement
}

func insertRow(s *ports.Shape) string {
	return "INSERT INTO " + quoted(s.Table) + " (" + quoted(s.Columns...) + ") VALUES (?" + strings.Repeat(", ?", len(s.Columns)-1) + ")"
}

// quoted uses brackets: a double-quoted name that no column has would be a string.
func quoted(names ...string) string { return "[" + strings.Join(names, "], [") + "]" }
