// Package testdb gives tests real databases: SQLite files, and databases on
// PostgreSQL servers that it finds, starts and stops.
package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // for Raw

	"github.com/tarnmem/tarn/adapters/lineagefile"
	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/adapters/sqlite"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
)

// ServersVariable names running servers for all test processes to share, as
// space-separated NAME=URL pairs of superusers' URLs. Without it, each process
// starts its own when it first needs one.
const ServersVariable = "TARN_TEST_SERVERS"

// Engine is SQLite, or one version of PostgreSQL.
type Engine struct {
	Name    string // sqlite, postgres16, postgres18
	Dialect ports.Dialect
	server  func() (string, error)
}

// SQLite is the engine for tests of rules.
var SQLite = Engine{Name: "sqlite", Dialect: ports.SQLite}

// Engines returns SQLite, then every version of PostgreSQL. It fails the test
// if there is none.
func Engines(t testing.TB) []Engine {
	t.Helper()
	engines, err := postgresEngines()
	if err != nil {
		t.Error(err)
	}
	return append([]Engine{SQLite}, engines...)
}

// Each runs test on every engine, in parallel subtests.
func Each(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	runOn(t, Engines(t), test)
}

// EachPostgres is [Each] without SQLite.
func EachPostgres(t *testing.T, test func(t *testing.T, engine Engine)) {
	t.Helper()
	runOn(t, Engines(t)[1:], test)
}

func runOn(t *testing.T, engines []Engine, test func(*testing.T, Engine)) {
	for _, engine := range engines {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

var postgresEngines = sync.OnceValues(func() (engines []Engine, err error) {
	for pair := range strings.FieldsSeq(os.Getenv(ServersVariable)) {
		name, address, _ := strings.Cut(pair, "=")
		engines = append(engines, Engine{name, ports.Postgres, func() (string, error) { return address, nil }})
	}
	if len(engines) > 0 {
		return engines, nil
	}
	installations, err := Installations()
	for _, installation := range installations {
		engines = append(engines, Engine{installation.Name(), ports.Postgres, sync.OnceValues(func() (string, error) {
			server, err := installation.Start(context.Background(), nil)
			if err != nil {
				return "", err
			}
			return server.URL(), nil
		})})
	}
	return engines, err
})

// URL returns the URL of a fresh, empty database, which ends with the test.
func (e Engine) URL(t testing.TB) ports.DatabaseURL {
	t.Helper()
	if e.Dialect == ports.SQLite {
		return ports.SQLiteURL(filepath.Join(t.TempDir(), "tarn.db"))
	}
	server, err := e.server()
	if err != nil {
		t.Fatal(err)
	}
	address, name, err := createDatabase(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := administer(context.Background(), server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Error(err)
		}
	})
	return address
}

// Open returns a fresh database with roles migrated.
func (e Engine) Open(t testing.TB, roles ...ports.Role) ports.Database {
	t.Helper()
	return OpenURL(t, e.URL(t), roles...)
}

// OpenURL opens a database until the test ends, and migrates roles if there
// are any. A second call with one URL stands for a second process.
func OpenURL(t testing.TB, address ports.DatabaseURL, roles ...ports.Role) ports.Database {
	t.Helper()
	return OpenConfig(t, ports.DatabaseConfig{URL: address}, roles...)
}

// OpenConfig is [OpenURL] with all of a database's settings.
func OpenConfig(t testing.TB, config ports.DatabaseConfig, roles ...ports.Role) ports.Database {
	t.Helper()
	address := config.URL
	var driver ports.Driver = postgres.Driver{}
	if address.Scheme() == "sqlite" {
		driver = sqlite.Driver{}
	}
	options := ports.OpenOptions{DatabaseConfig: config, Plaintext: slices.Contains(roles, ports.RoleLocal)}
	options.Guard = failover.NewGuard(options.DatabaseConfig, lineagefile.New(ports.Home{DataDir: t.TempDir()}), ports.SystemClock{})
	db, err := driver.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	if len(roles) > 0 {
		migrator := migrate.Migrator{Name: "test", URL: address, Roles: roles, Database: db, Histories: schema.History}
		if _, err := migrator.Up(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	return db
}

// Raw reaches a database behind tarn's back, until the test ends. Both engines
// take $1 as a parameter.
func Raw(t testing.TB, address ports.DatabaseURL) *sql.DB {
	t.Helper()
	driver, source := "pgx", address.Reveal()
	if path, ok := strings.CutPrefix(source, "sqlite:"); ok {
		driver, source = "sqlite", "file:"+path+"?_pragma=busy_timeout(10000)"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func createDatabase(ctx context.Context, server string) (address ports.DatabaseURL, name string, err error) {
	parsed, err := url.Parse(server)
	if err != nil {
		return address, "", fmt.Errorf("%s holds something that is not a URL", ServersVariable)
	}
	name = "tarn_" + strings.ToLower(rand.Text()[:12])
	parsed.Path = "/" + name
	return ports.NewDatabaseURL(parsed.String()), name, administer(ctx, server, "CREATE DATABASE "+name)
}

func administer(ctx context.Context, server, statement string) error {
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	_, err = conn.Exec(ctx, statement)
	return err
}
