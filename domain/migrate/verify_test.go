package migrate_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

const tables = `
CREATE TABLE notes (id bigint NOT NULL PRIMARY KEY, size bigint CHECK (size > 0), body text, spare text);
CREATE INDEX notes_size ON notes (size) WHERE size > 1;
CREATE INDEX notes_body ON notes (body);
CREATE TABLE tags (note bigint REFERENCES notes (id), weight bigint NOT NULL DEFAULT 1 CHECK (weight < 9));
CREATE TABLE drafts (id bigint PRIMARY KEY);`

var triggers = map[ports.Dialect]struct{ create, drop string }{
	ports.SQLite: {
		"CREATE TRIGGER touch AFTER INSERT ON notes BEGIN SELECT 1; END; CREATE VIRTUAL TABLE words USING fts5(body);",
		"DROP TRIGGER touch",
	},
	ports.Postgres: {
		"CREATE FUNCTION noop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$; CREATE TRIGGER touch AFTER INSERT ON notes EXECUTE FUNCTION noop();",
		"DROP TRIGGER touch ON notes",
	},
}

// recorded applies a baseline, and gives it the catalog that results.
func (s site) recorded() (release, migrate.Migrator) {
	r := release{}.with(ports.RolePool, "baseline", tables+triggers[s.run(nil).Database.Dialect()].create, "")
	m := s.up(r, ports.RolePool)
	catalog, err := m.Database.Schema().Catalog(s.Context())
	if err == nil {
		r[ports.RolePool][0].Catalog, err = json.Marshal(catalog)
	}
	if err != nil {
		s.Fatal(err)
	}
	return r, m
}

func (s site) differs(m migrate.Migrator, want ...string) {
	s.Helper()
	differences, err := withoutLock(m).Verify(s.Context())
	var got []string
	for _, d := range differences {
		got = append(got, fmt.Sprint(d.Table, ": ", d.Problem, " ", d.Kind, " ", d.Name))
	}
	if err != nil || !slices.Equal(got, want) {
		s.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestVerifyNamesEachDifference(t *testing.T) {
	eachEngine(t, func(s site) {
		_, m := s.recorded()
		s.differs(m)
		s.exec(triggers[m.Database.Dialect()].drop,
			"DROP INDEX notes_body", "DROP INDEX notes_size", "CREATE INDEX notes_size ON notes (size) WHERE size > 2",
			"ALTER TABLE notes DROP COLUMN spare", "ALTER TABLE notes ADD COLUMN extra text",
			"DROP TABLE tags", "CREATE TABLE tags (note bigint, weight bigint NOT NULL DEFAULT 2 CHECK (weight < 8))",
			"DROP TABLE drafts", "CREATE TABLE scratch (id bigint)")
		s.differs(m,
			"drafts: missing table drafts",
			"notes: unexpected column extra", "notes: missing column spare",
			"notes: missing index notes_body", "notes: changed index notes_size", "notes: missing trigger touch",
			"scratch: unexpected table scratch",
			"tags: changed column weight",
			"tags: unexpected constraint CHECK (weight < 8)", "tags: missing constraint CHECK (weight < 9)",
			"tags: missing constraint FOREIGN KEY (note) REFERENCES notes(id)")
	})
}

func TestVerifyAllowsWhatANewerReleaseAdded(t *testing.T) {
	s := onSQLite(t)
	r, old := s.recorded()
	s.up(r.with(ports.RolePool, "more", "ALTER TABLE notes ADD COLUMN title text; CREATE TABLE more (id bigint)", ""), ports.RolePool)
	s.differs(old)
	s.exec("DROP INDEX notes_body")
	s.differs(old, "notes: missing index notes_body")
}
