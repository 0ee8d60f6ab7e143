package main

import "testing"

func TestCheckRefusesForbiddenMigrations(t *testing.T) {
	const rebuild = `CREATE TABLE copy (id INTEGER NOT NULL PRIMARY KEY, name TEXT NOT NULL);
		INSERT INTO copy SELECT * FROM authors; DROP TABLE authors; ALTER TABLE copy RENAME TO authors;`
	for name, planted := range map[string]struct {
		in       []folder
		up, want string
	}{
		"dropped table":      {both, "DROP TABLE notes;", "drops or renames table notes"},
		"dropped column":     {both, "ALTER TABLE notes DROP COLUMN body;", "drops or renames column notes.body"},
		"dropped index":      {both, "DROP INDEX notes_tag;", "drops or renames index notes.notes_tag"},
		"renamed table":      {both, "ALTER TABLE notes RENAME TO memos;", "drops or renames table notes"},
		"renamed column":     {both, "ALTER TABLE notes RENAME COLUMN body TO words;", "drops or renames column notes.body"},
		"narrowed type":      {both[1:], "ALTER TABLE notes ALTER COLUMN body TYPE varchar(9);", "changes column notes.body"},
		"narrowed to a must": {both[1:], "ALTER TABLE notes ALTER COLUMN tag SET NOT NULL;", "changes column notes.tag"},
		"required column":    {both, "ALTER TABLE notes ADD COLUMN mood TEXT NOT NULL;", "adds required column notes.mood"},
		"computed default":   {both, "ALTER TABLE notes ADD COLUMN size INTEGER DEFAULT (1 + 1);", "adds column notes.size with a computed value"},
		"unique index":       {both, "CREATE UNIQUE INDEX notes_body ON notes (body);", "adds unique index notes.notes_body"},
		"check constraint":   {both, "ALTER TABLE notes ADD COLUMN size INTEGER CHECK (size > 0);", "adds constraint CHECK (size > 0) on notes"},
		"foreign key":        {both, "ALTER TABLE notes ADD COLUMN editor INTEGER REFERENCES authors (id);", "adds constraint FOREIGN KEY (editor)"},
		"unique constraint":  {both[1:], "ALTER TABLE notes ADD UNIQUE (body);", "adds constraint UNIQUE (body) on notes"},
		"table rebuild":      {both[:1], rebuild, "has a statement that is not additive: DROP TABLE authors"},
		"deleted rows":       {both, "/* tidy */ delete FROM notes;", "has a statement that is not additive: delete FROM notes"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.put("migrations/0002_planted.sql", planted.up, planted.in...)
			c.rerecord()
			var want []string
			for _, f := range planted.in {
				want = append(want, f.String()+"/migrations/0002_planted.sql: "+planted.want)
			}
			c.wantFault("", want...)
		})
	}
}

func TestCheckRefusesFilesThatDisagree(t *testing.T) {
	const up, down = "migrations/0002_mood.sql", "down/0002_mood.sql"
	for name, planted := range map[string]struct {
		plant func(c checkout)
		want  string
	}{
		"desired column": {
			func(c checkout) { c.replace("schema.sql", "mood TEXT", "mood TEXT, size INTEGER", both...) },
			"+ column notes.size: bigint",
		},
		"desired trigger": {
			func(c checkout) {
				c.put("z.sql", "CREATE TRIGGER quiet AFTER INSERT ON notes BEGIN SELECT 1; END;", lite)
			},
			"+ trigger notes.quiet",
		},
		"checksum":        {func(c checkout) { c.replace(up, "ALTER", "alter", pg) }, "checksum mismatch"},
		"stale catalog":   {func(c checkout) { c.replace("catalog/0002.json", "mood", "mode", pg) }, "catalog/0002.json: is stale or missing on postgres"},
		"missing catalog": {func(c checkout) { c.remove("catalog/0001.json", lite) }, "catalog/0001.json: is stale or missing on sqlite"},
		"missing down":    {func(c checkout) { c.remove(down, pg) }, down + ": is missing"},
		"idle down":       {func(c checkout) { c.put(down, "SELECT 1;", lite) }, down + ": does not restore the previous catalog"},
		"failing down":    {func(c checkout) { c.put(down, "DROP TABLE absent;", pg) }, down + ": fails"},
		"stray down":      {func(c checkout) { c.put("down/0003_gone.sql", "SELECT 1;", pg) }, "0003_gone.sql: belongs to no migration"},
		"one dialect's version": {
			func(c checkout) {
				c.put("migrations/0003_alone.sql", "ANALYZE;", lite)
				c.rerecord()
			},
			"the dialects have different migrations",
		},
		"one dialect's table": {
			func(c checkout) { c.put("z.sql", "CREATE TABLE extra (id INTEGER);", lite) },
			"the dialects disagree (- SQLite, + PostgreSQL)\n    - table extra",
		},
		"one dialect's type": {
			func(c checkout) { c.replace("schema.sql", "mood TEXT", "mood BLOB", pg) },
			"the dialects disagree (- SQLite, + PostgreSQL)\n    - column notes.mood: text\n    + column notes.mood: bytea",
		},
		"unbound parameter": {
			func(c checkout) {
				c.must(c.write("adapters/sqlite/pooldb/notes.sql.go", []byte("package pooldb\n// @doc\nconst q = `-- name: NotePut :exec\n"+
					"INSERT INTO notes (body) VALUES ('me@home') ON CONFLICT DO UPDATE SET tag = @tag`")))
			},
			`@tag is unbound in "-- name: NotePut :exec"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			c.addMood()
			planted.plant(c)
			c.wantFault("", planted.want)
		})
	}
}

func TestLandedMigrationsCannotChange(t *testing.T) {
	const up, edited = "migrations/0002_mood.sql", ": was edited or removed after it landed"
	reword := func(c checkout, name, word string) {
		c.replace(name, word, "/* reworded */ "+word, both...)
		c.rerecord()
	}
	t.Run("a baseline lands with the migration after it", func(t *testing.T) {
		c := newCheckout(t)
		c.rebaseline(baseline + "CREATE TABLE later (id INTEGER);")
		c.commit()
		c.wantSound("")
		c.addMood()
		c.commit()
		c.wantSound("")
		reword(c, "migrations/"+baselineFile, "CREATE")
		c.commit()
		c.wantFault("", baselineFile+edited)
	})
	t.Run("the latest migration lands with its commit", func(t *testing.T) {
		c := newCheckout(t)
		c.addMood()
		reword(c, up, "ALTER")
		c.wantSound("")
		c.commit()
		reword(c, up, "ALTER")
		c.commit()
		c.wantFault("", up+edited)
	})
	t.Run("nor can one be taken back", func(t *testing.T) {
		c := newCheckout(t)
		c.addMood()
		c.commit()
		c.run("revert", "--no-edit", "HEAD")
		c.wantFault("", up+edited)
	})
	t.Run("a branch may edit its own until it is merged", func(t *testing.T) {
		c := newCheckout(t)
		c.run("switch", "--create", "feature")
		c.addMood()
		c.commit()
		reword(c, up, "ALTER")
		c.commit()
		c.wantSound("main")
		c.run("switch", "main")
		c.run("merge", "--no-ff", "--no-edit", "feature")
		c.wantSound("")
		reword(c, up, "ALTER")
		c.wantFault("main", up+edited)
	})
}
