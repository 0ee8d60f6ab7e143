package migrate_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

const victimVariable = "TARN_TEST_VICTIM_URL"

// TestKilledMigrationLeavesNothing runs itself as a process that stalls with
// every change made but the commit.
func TestKilledMigrationLeavesNothing(t *testing.T) {
	if address := os.Getenv(victimVariable); address != "" {
		m := site{t, ports.NewDatabaseURL(address)}.run(third)
		m.Database = stalling{m.Database}
		t.Fatal(m.Up(t.Context()))
	}
	eachEngine(t, func(s site) {
		s.up(first)
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimVariable+"="+s.url.Reveal())
		stdout, outErr := victim.StdoutPipe()
		_, inErr := victim.StdinPipe()
		if err := errors.Join(outErr, inErr, victim.Start()); err != nil {
			s.Fatal(err)
		}
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		s.expect(s.run(first), migrate.Current, 1) // and without waiting for the lock
		_ = victim.Process.Kill()
		_ = victim.Wait()
		if line != "stalled\n" {
			s.Fatalf("the process said %q", line)
		}
		s.expect(s.run(third), migrate.Pending, 1)
		s.expect(s.up(third), migrate.Current, 3)
	})
}

type stalling struct{ ports.Database }

type stallingSchema struct{ ports.SchemaStore }

func (db stalling) Schema() ports.SchemaStore { return stallingSchema{db.Database.Schema()} }

func (s stallingSchema) Migrate(ctx context.Context, work func(ports.SchemaTx) error) error {
	return s.SchemaStore.Migrate(ctx, func(tx ports.SchemaTx) error {
		if err := work(tx); err != nil {
			return err
		}
		fmt.Println("stalled")
		_, err := os.Stdin.Read(make([]byte, 1))
		return err
	})
}

// Each writer holds seen while it asks for notes; the upgrade does the reverse.
func TestUpgradeGetsPastSteadyWriters(t *testing.T) {
	eachEngine(t, func(s site) {
		s.up(first)
		const writers = 4
		raw, upgraded := s.exec(), make(chan struct{})
		script := "BEGIN; INSERT INTO seen (id) VALUES (%d); SELECT pg_sleep(0.01); INSERT INTO notes (id) VALUES (%[1]d); COMMIT"
		if s.url.Scheme() == "sqlite" {
			// The writers share a connection, as a relay's do: SQLite has no queue for
			// its lock, and on several they would starve each other. Without the flush,
			// how long they hold it does not depend on the disk.
			raw = s.exec("PRAGMA synchronous = OFF")
			raw.SetMaxOpenConns(1)
			script = strings.Replace(script, "SELECT pg_sleep(0.01);", "", 1)
		}
		var started, stopped sync.WaitGroup
		started.Add(writers)
		for writer := range writers {
			stopped.Go(func() {
				wrote := sync.OnceFunc(started.Done)
				defer wrote()
				for id := writer; ; id += writers {
					if _, err := raw.Exec(fmt.Sprintf(script, id)); err != nil {
						s.Errorf("a writer failed: %v", err)
						return
					}
					wrote()
					select {
					case <-upgraded:
						return
					default:
					}
				}
			})
		}
		started.Wait()
		_, err := s.run(second).Up(s.Context())
		close(upgraded)
		stopped.Wait()
		if err != nil {
			s.Fatal(err)
		}
	})
}

func TestRebuiltTableKeepsItsChildren(t *testing.T) {
	s := onSQLite(t)
	family := first.with(ports.RolePool, "tags", `CREATE TABLE tags (note bigint REFERENCES notes (id) ON DELETE CASCADE);
		INSERT INTO notes VALUES (1); INSERT INTO tags VALUES (1)`, "")
	if _, err := s.run(family.with(ports.RolePool, "orphan", "DELETE FROM notes", "")).Up(t.Context()); !errors.Is(err, migrate.ErrFailed) {
		t.Errorf("a migration that leaves an orphan gives %v", err)
	}
	s.up(family.with(ports.RolePool, "rebuild", `PRAGMA foreign_keys = off; CREATE TABLE fresh (id bigint NOT NULL PRIMARY KEY);
		INSERT INTO fresh SELECT id FROM notes; DROP TABLE notes; ALTER TABLE fresh RENAME TO notes; PRAGMA foreign_keys = on`, ""))
	var tags int
	if err := s.exec().QueryRow("SELECT count(*) FROM tags").Scan(&tags); err != nil || tags != 1 {
		t.Errorf("%d tags are left, %v", tags, err)
	}
}

func TestRefusalChangesNoFile(t *testing.T) {
	for name, mode := range map[string]string{"journal": "delete", "closed log": "wal", "abandoned log": "wal"} {
		t.Run(name, func(t *testing.T) {
			s := onSQLite(t)
			owner := s.exec("PRAGMA journal_mode = "+mode, "CREATE TABLE invoices (id bigint)")
			folder := filepath.Dir(strings.TrimPrefix(s.url.Reveal(), "sqlite://"))
			if name == "abandoned log" {
				crashed := t.TempDir()
				if err := os.CopyFS(crashed, os.DirFS(folder)); err != nil {
					t.Fatal(err)
				}
				folder, s.url = crashed, ports.SQLiteURL(filepath.Join(crashed, "tarn.db"))
			}
			_ = owner.Close()
			before, m := filesIn(t, folder), s.run(first)
			s.refuses(m, migrate.ErrForeign)
			if err := m.Database.Close(); err != nil || !maps.Equal(before, filesIn(t, folder)) {
				t.Errorf("the files changed (%v)", err)
			}
		})
	}
}

func filesIn(t *testing.T, folder string) map[string]string {
	entries, err := os.ReadDir(folder)
	files := map[string]string{}
	for _, entry := range entries {
		var content []byte
		if err == nil && !strings.HasSuffix(entry.Name(), "-shm") { // every reader writes to shared memory
			content, err = os.ReadFile(filepath.Join(folder, entry.Name()))
		}
		files[entry.Name()] = string(content)
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func (s site) withParameter(name, value string) site {
	address, err := url.Parse(s.url.Reveal())
	if err != nil {
		s.Fatal(err)
	}
	parameters := address.Query()
	parameters.Set(name, value)
	address.RawQuery = parameters.Encode()
	return site{s.T, ports.NewDatabaseURL(address.String())}
}

func TestSchemasShareADatabase(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		public, ctx := site{t, engine.URL(t)}, t.Context()
		public.exec(`CREATE SCHEMA "Team-A"`)
		team := public.withParameter("search_path", `"Team-A",public`)
		err := public.up(third).Database.Schema().Migrate(ctx, func(ports.SchemaTx) error {
			team.expect(team.run(first), migrate.Empty, 0)
			team.expect(team.up(first), migrate.Current, 1) // while the neighbour holds its lock
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		public.expect(public.run(third), migrate.Current, 3)
		err = public.withParameter("search_path", "absent").run(first).Ready(ctx)
		if !errors.Is(err, ports.ErrConfig) || !strings.Contains(ports.Classify(err).Hint, "CREATE SCHEMA") {
			t.Errorf("a schema that does not exist gives %v", err)
		}
	})
}

func TestHintedGrantIsEnough(t *testing.T) {
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		owner := site{t, engine.URL(t)}
		var user string
		if err := owner.exec().QueryRow("SELECT current_database()").Scan(&user); err != nil {
			t.Fatal(err)
		}
		owner.exec("CREATE USER " + user)
		t.Cleanup(func() { owner.exec("DROP OWNED BY "+user, "DROP USER "+user) })
		limited := owner.withParameter("user", user)
		err := limited.run(first).Ready(t.Context())
		_, grant, _ := strings.Cut(ports.Classify(err).Hint, "run: ")
		if ports.Classify(err).Kind != ports.Denied || grant == "" {
			t.Fatalf("got %v", err)
		}
		owner.exec(grant)
		limited.up(first)
	})
}
