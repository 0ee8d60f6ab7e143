package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

var testEngines engines

func TestMain(m *testing.M) {
	var err error
	if testEngines, err = startEngines(context.Background()); err == nil {
		m.Run()
	}
	if err := errors.Join(err, testEngines.close()); err != nil {
		log.Fatal(err)
	}
}

// baseline is valid in both dialects, once [inDialect] has named its types.
const baseline = `
CREATE TABLE authors (id INTEGER NOT NULL PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE notes (
  id INTEGER NOT NULL PRIMARY KEY,
  author INTEGER NOT NULL REFERENCES authors (id) ON DELETE CASCADE,
  body TEXT NOT NULL,
  tag TEXT
);
CREATE INDEX notes_tag ON notes (tag) WHERE tag IS NOT NULL;
`

var (
	lite = folder{ports.SQLite, ports.RolePool}
	pg   = folder{ports.Postgres, ports.RolePool}
	both = []folder{lite, pg}
)

func inDialect(f folder, script string) string {
	if f.dialect == ports.SQLite {
		return script
	}
	return strings.NewReplacer("INTEGER", "bigint", "BLOB", "bytea", "x''", `'\x'`, " WITHOUT ROWID", "").Replace(script)
}

// A checkout is a repository with one role, whose baseline is committed.
type checkout struct {
	project
	t *testing.T
}

func newCheckout(t *testing.T) checkout {
	t.Helper()
	t.Parallel()
	c := checkout{project{t.TempDir(), testEngines}, t}
	c.run("init", "--initial-branch=main")
	c.rebaseline(baseline)
	c.commit()
	return c
}

func (c checkout) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c checkout) run(args ...string) {
	c.t.Helper()
	// Maintenance would go on in the background, in a folder that is being removed.
	settings := []string{"-c", "maintenance.auto=false", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
	_, err := c.git(c.t.Context(), append(settings, args...)...)
	c.must(err)
}

func (c checkout) commit() {
	c.t.Helper()
	c.run("add", "--all")
	c.run("commit", "--message=change")
}

func (c checkout) read(name string) string {
	c.t.Helper()
	content, err := fs.ReadFile(c.tree(), name)
	c.must(err)
	return string(content)
}

// put writes a file in each of the folders.
func (c checkout) put(name, script string, folders ...folder) {
	c.t.Helper()
	for _, f := range folders {
		c.must(c.write(f.String()+"/"+name, []byte(inDialect(f, script))))
	}
}

// replace edits a file in each of the folders.
func (c checkout) replace(name, old, with string, folders ...folder) {
	c.t.Helper()
	for _, f := range folders {
		before, after, found := strings.Cut(c.read(f.String()+"/"+name), inDialect(f, old))
		if !found {
			c.t.Fatalf("%s/%s has no %q", f, name, old)
		}
		c.put(name, before+with+after, f)
	}
}

func (c checkout) remove(name string, folders ...folder) {
	c.t.Helper()
	for _, f := range folders {
		c.must(os.Remove(filepath.Join(c.root, f.String(), name)))
	}
}

func (c checkout) rerecord() {
	c.t.Helper()
	c.must(c.record(c.t.Context(), []ports.Role{ports.RolePool}))
}

func (c checkout) rebaseline(script string) {
	c.t.Helper()
	c.put("schema.sql", script, both...)
	c.put("migrations/"+baselineFile, script, both...)
	c.rerecord()
}

func (c checkout) generate(name string) {
	c.t.Helper()
	_, err := c.author(c.t.Context(), name)
	c.must(err)
}

// addMood writes a sound second migration, 0002_mood.sql.
func (c checkout) addMood() {
	c.t.Helper()
	c.replace("schema.sql", "tag TEXT", "tag TEXT, mood TEXT", both...)
	c.generate("mood")
}

func (c checkout) wantSound(base string) {
	c.t.Helper()
	found, err := c.check(c.t.Context(), base)
	c.must(errors.Join(err, found.err()))
}

func (c checkout) wantFault(base string, fragments ...string) {
	c.t.Helper()
	found, err := c.check(c.t.Context(), base)
	c.must(err)
	wantError(c.t, found.err(), fragments...)
}

func wantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", fragments)
	}
	wantText(t, err.Error(), fragments...)
}

func wantText(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("%q is not in:\n%s", fragment, text)
		}
	}
}
