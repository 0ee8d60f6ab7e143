package migrate_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// A release is the migrations that one build of tarn has.
type release map[ports.Role][]ports.Migration

func (r release) histories(_ ports.Dialect, role ports.Role) ([]ports.Migration, error) {
	return r[role], nil
}

// with returns the release that has one more migration.
func (r release) with(role ports.Role, name, up, down string) release {
	next := release{}
	for role, history := range r {
		next[role] = slices.Clone(history)
	}
	version := ports.SchemaVersion(len(r[role]) + 1)
	next[role] = append(next[role], ports.Migration{Version: version, Name: name, Checksum: up, Up: up, Down: down})
	return next
}

var (
	first = release{}.
		with(ports.RolePool, "baseline", "CREATE TABLE notes (id bigint NOT NULL PRIMARY KEY)", "").
		with(ports.RoleReplay, "baseline", "CREATE TABLE seen (id bigint NOT NULL PRIMARY KEY)", "").
		with(ports.RoleControl, "baseline", "CREATE TABLE routes (id bigint)", "").
		with(ports.RoleLocal, "baseline", "CREATE TABLE thoughts (id bigint)", "")
	second = first.
		with(ports.RolePool, "title", "ALTER TABLE notes ADD COLUMN title text", "ALTER TABLE notes DROP COLUMN title").
		with(ports.RoleReplay, "age", "ALTER TABLE seen ADD COLUMN age bigint", "ALTER TABLE seen DROP COLUMN age")
	third = second.
		with(ports.RolePool, "by_title", "CREATE INDEX notes_title ON notes (title)", "DROP INDEX notes_title")
)

// site is one database, which any release may open.
type site struct {
	*testing.T
	url ports.DatabaseURL
}

func eachEngine(t *testing.T, test func(site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) { test(site{t, engine.URL(t)}) })
}

func onSQLite(t *testing.T) site { return site{t, testdb.SQLite.URL(t)} }

// run stands for a new process of a release, by default on a shard of both roles.
func (s site) run(r release, roles ...ports.Role) migrate.Migrator {
	if len(roles) == 0 {
		roles = []ports.Role{ports.RolePool, ports.RoleReplay}
	}
	return migrate.Migrator{Name: "shard", URL: s.url, Roles: roles, Policy: migrate.Explicit, Database: testdb.OpenURL(s, s.url), Histories: r.histories}
}

func (s site) up(r release, roles ...ports.Role) migrate.Migrator {
	s.Helper()
	m := s.run(r, roles...)
	if _, err := m.Up(s.Context()); err != nil {
		s.Fatal(err)
	}
	return m
}

func (s site) exec(statements ...string) *sql.DB {
	s.Helper()
	db := testdb.Raw(s, s.url)
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			s.Fatalf("%s: %v", statement, err)
		}
	}
	return db
}

func (s site) expect(m migrate.Migrator, state migrate.State, version ports.SchemaVersion) {
	s.Helper()
	status, err := m.Status(s.Context())
	if err != nil || status.Roles[0].State != state || status.Roles[0].Version != version {
		s.Fatalf("status is %+v, %v; want %s at version %d", status.Roles, err, state, version)
	}
}

// refuses requires want from every way of using or changing the database, and
// that none takes the lock.
func (s site) refuses(m migrate.Migrator, want error) {
	s.Helper()
	m, ctx := withoutLock(m), s.Context()
	_, up := m.Up(ctx)
	_, down := m.Down(ctx, m.Roles[0], 1)
	_, force := m.Force(ctx, m.Roles[0], 1)
	_, verify := m.Verify(ctx)
	for action, err := range map[string]error{"open": m.Ready(ctx), "up": up, "down": down, "force": force, "verify": verify} {
		if !errors.Is(err, want) {
			s.Errorf("%s gives %v, want %s", action, err, ports.Classify(want).Code)
		}
	}
}

type lockless struct{ ports.Database }

type locklessSchema struct{ ports.SchemaStore }

func withoutLock(m migrate.Migrator) migrate.Migrator {
	m.Database = lockless{m.Database}
	return m
}

func (db lockless) Schema() ports.SchemaStore { return locklessSchema{db.Database.Schema()} }

func (locklessSchema) Migrate(context.Context, func(ports.SchemaTx) error) error {
	return errors.New("the migration lock was taken")
}
