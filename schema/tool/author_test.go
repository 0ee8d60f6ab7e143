package main

import (
	"strings"
	"testing"
)

const (
	sqliteSearch = `CREATE VIRTUAL TABLE notes_fts USING fts5(body, content='notes', content_rowid='id');
CREATE TRIGGER notes_insert AFTER INSERT ON notes BEGIN
  INSERT INTO notes_fts (rowid, body) VALUES (new.id, CASE WHEN new.body = '' THEN 'a;b' ELSE new.body END);
END;`
	postgresSearch = `CREATE INDEX notes_fts ON notes USING gin (to_tsvector('simple', body));
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN new; END $$;
CREATE TRIGGER notes_insert BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION keep();`
)

func (c checkout) editEverything() {
	c.t.Helper()
	c.replace("schema.sql", "name TEXT NOT NULL",
		"rank INTEGER NOT NULL DEFAULT -1, name TEXT NOT NULL, photo BLOB NOT NULL DEFAULT x'', "+
			"active BOOLEAN NOT NULL DEFAULT false, motto TEXT NOT NULL DEFAULT 'it''s'", both...)
	c.put("stars.sql", `CREATE INDEX authors_rank ON authors (rank) WHERE rank > 0;

-- A star belongs to a note.
CREATE TABLE stars (note INTEGER NOT NULL REFERENCES notes (id), giver TEXT NOT NULL, PRIMARY KEY (note, giver)) WITHOUT ROWID;
CREATE UNIQUE INDEX stars_giver ON stars (giver) WHERE note = 0;`, both...)
	c.put("search.sql", sqliteSearch, lite)
	c.put("search.sql", postgresSearch, pg)
}

func TestNewMigrationsKeepRows(t *testing.T) {
	c := newCheckout(t)
	c.editEverything()
	c.generate("stars")
	c.wantSound("")
	wantText(t, c.read(lite.String()+"/migrations/0002_stars.sql"), "-- A star belongs to a note.\nCREATE TABLE stars")

	for _, e := range c.engines {
		history, err := folder{e.dialect, lite.role}.history(c.tree())
		c.must(err)
		s, err := e.scratch(t.Context())
		c.must(err)
		defer s.close()
		search := map[bool]string{true: "notes_fts WHERE notes_fts MATCH 'kept'", false: "notes"}[e.dialect == lite.dialect]
		for _, step := range []struct{ script, oneRow string }{
			{history[0].Up + "INSERT INTO authors VALUES (1, 'Ada'); INSERT INTO notes VALUES (1, 1, 'kept', NULL);", "notes"},
			{history[1].Up, "authors WHERE rank = -1 AND length(photo) = 0 AND NOT active AND motto = 'it''s'"},
			{history[1].Down, "notes JOIN authors ON authors.id = author WHERE body = 'kept' AND name = 'Ada'"},
			{history[1].Up, search},
		} {
			_, err := s.run(t.Context(), step.script)
			c.must(err)
			var rows int
			c.must(s.raw.QueryRowContext(t.Context(), "SELECT count(*) FROM "+step.oneRow).Scan(&rows))
			if rows != 1 {
				t.Errorf("%s has %d rows in %s, want 1", e.name, rows, step.oneRow)
			}
		}
	}
}

func TestNewNumbersBothDialectsAlike(t *testing.T) {
	c := newCheckout(t)
	c.put("search.sql", sqliteSearch, lite)
	c.generate("search")
	c.put("search.sql", postgresSearch, pg)
	c.generate("more_search")
	c.wantSound("")
	if third := c.read(lite.String() + "/migrations/0003_more_search.sql"); bare(third) != "" {
		t.Errorf("SQLite did not change, and its migration is:\n%s", third)
	}
}

func TestNewWritesNothingForARefusedEdit(t *testing.T) {
	for name, edit := range map[string]struct {
		in              []folder
		old, with, want string
	}{
		"nothing":         {both, "", "", "already give the desired schemas"},
		"changed column":  {both, "tag TEXT", "tag TEXT NOT NULL", "changes column notes.tag"},
		"index predicate": {both, "tag IS NOT NULL", "tag <> ''", "changes index notes.notes_tag"},
		"one dialect":     {both[:1], "tag TEXT", "tag TEXT, mood TEXT", "the dialects disagree"},
		"broken SQL":      {both[1:], "tag TEXT", "tag TEXT,", "the desired schema in schema/postgres/pool fails"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.replace("schema.sql", edit.old, edit.with, edit.in...)
			_, err := c.author(t.Context(), "refused")
			wantError(t, err, edit.want)
			if written := glob(c.tree(), "schema/*/*/*/0002*"); len(written) > 0 {
				t.Errorf("wrote %s", written)
			}
		})
	}
}

func TestReviewShowsChangesAndFindings(t *testing.T) {
	c := newCheckout(t)
	review := func() string {
		report, err := c.review(t.Context(), "main")
		c.must(err)
		return report
	}
	c.editEverything()
	c.generate("stars")
	report := review()
	wantText(t, report, "### pool on sqlite", "### pool on postgres", "- New table `stars`", "- In `authors`: new column `rank`",
		"+ column authors.photo: BLOB NOT NULL DEFAULT x''", "+ table notes_fts: create virtual table", "+ routine keep()",
		"<summary>0002_stars.sql</summary>", "writes to authors wait", "can stop the previous binary's deletes from notes")
	if strings.Contains(report, "**Error**") || strings.Contains(report, "notes_fts_data") {
		t.Errorf("a sound change has errors or shadow tables:\n%s", report)
	}

	c.commit()
	wantText(t, review(), "\nNone.\n", "No findings.")

	c.replace("schema.sql", "body TEXT NOT NULL", "body TEXT", both...)
	wantText(t, review(), "- In `notes`: changed column `body`", "- column notes.body: text NOT NULL", "**Error** in `schema/postgres/pool`")
}
