// Package replication holds the PostgreSQL driver to its promises on real
// streaming replication, with promotions made by hand.
package replication

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tarnmem/tarn/app"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the tests mostly wait; the command line still wins
	testscript.Main(m, map[string]func(){"tarn": func() { os.Exit(app.Main(os.Args[1:])) }})
}

const (
	user = "tarn" // has no privilege beyond its schema
	// brief is the deadline of a call that cannot succeed.
	brief = 300 * time.Millisecond
)

var relayRoles = []ports.Role{ports.RoleControl, ports.RolePool, ports.RoleReplay}

// node is a server, with its superuser's connection.
type node struct {
	*testdb.Server
	t     *testing.T
	admin *sql.DB
}

func adopt(t *testing.T, server *testdb.Server, err error) node {
	t.Helper()
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	admin := testdb.Raw(t, ports.NewDatabaseURL(server.URL()))
	admin.SetMaxIdleConns(0) // each would die with a restart
	return node{server, t, admin}
}

func installations(t *testing.T) []testdb.Installation {
	t.Helper()
	all, err := testdb.Installations()
	must(t, err)
	return all
}

// startPrimary starts the newest version.
func startPrimary(t *testing.T) node {
	t.Helper()
	all := installations(t)
	return startVersion(t, all[len(all)-1])
}

func startVersion(t *testing.T, installation testdb.Installation) node {
	t.Helper()
	server, err := installation.Start(t.Context(), testdb.Settings{"autovacuum": "off", "shared_buffers": "16MB", "wal_keep_size": "128MB"})
	n := adopt(t, server, err)
	n.exec("CREATE ROLE " + user + " LOGIN; CREATE SCHEMA AUTHORIZATION " + user)
	return n
}

func (n node) standby() node {
	n.t.Helper()
	server, err := n.StartStandby(n.t.Context(), "standby")
	standby := adopt(n.t, server, err)
	standby.await("SELECT count(*) = 1 FROM pg_stat_wal_receiver WHERE status = 'streaming'")
	return standby
}

// synchronousStandby returns once the node's commits wait for the new standby.
func (n node) synchronousStandby() node {
	n.t.Helper()
	standby := n.standby()
	n.set("synchronous_standby_names", "standby")
	n.await("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
	return standby
}

// leave stops a standby, and waits until its primary has noticed.
func (n node) leave(primary node) {
	n.t.Helper()
	must(n.t, n.Stop())
	primary.await("SELECT count(*) = 0 FROM pg_stat_replication")
}

func (n node) exec(statement string) {
	n.t.Helper()
	_, err := n.admin.ExecContext(n.t.Context(), statement)
	must(n.t, err)
}

func (n node) set(name, value string) {
	n.t.Helper()
	n.exec(fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value))
	n.exec("SELECT pg_reload_conf()")
	n.await(fmt.Sprintf("SELECT current_setting('%s') = '%s'", name, value))
}

func (n node) number(query string) (value int64) {
	n.t.Helper()
	must(n.t, n.admin.QueryRowContext(n.t.Context(), query).Scan(&value))
	return value
}

func (n node) await(condition string) {
	n.t.Helper()
	eventually(n.t, func() error {
		var holds bool
		if err := n.admin.QueryRowContext(n.t.Context(), condition).Scan(&holds); err != nil || holds {
			return err
		}
		return errors.New(condition)
	})
}

const waitingCommits = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

func (n node) awaitWaiting(commits int) {
	n.t.Helper()
	n.await(fmt.Sprint("SELECT count(*) = ", commits, waitingCommits))
}

func (n node) pools() int64 { return n.number("SELECT count(*) FROM tarn.pools") }

// transactions is how many have been given an ID.
func (n node) transactions() int64 {
	return n.number("SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint")
}

func urlOf(nodes ...node) ports.DatabaseURL {
	return testdb.HostsURL(user, ports.Map(nodes, node.Host)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) || ports.Classify(got).Kind != ports.Unavailable {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still: %v", err)
		}
	}
}

func eventuallyFails(t *testing.T, want error, call func() error) {
	t.Helper()
	eventually(t, func() error {
		if err := call(); !errors.Is(err, want) {
			return errors.Join(fmt.Errorf("want %w, got", want), err)
		}
		return nil
	})
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), brief)
	t.Cleanup(cancel)
	return ctx
}

func inBackground(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return done
}

var serial atomic.Int64

func addPool(ctx context.Context, db ports.Database) error {
	var id ports.PoolID
	copy(id[:], fmt.Sprint(serial.Add(1)))
	return db.Pools().Add(ctx, id)
}

func spendNonce(ctx context.Context, db ports.Database) error {
	query := ports.BatchQuery{Nonces: []ports.Nonce{{Hash: serial.Add(1)}}}
	return db.Batches().Commit(ctx, query, func(ports.BatchView) (change ports.BatchChange, _ error) { return change, nil })
}

// writes are the driver's two ways to commit, and the table that each adds to.
var writes = map[string]func(context.Context, ports.Database) error{"pools": addPool, "nonces": spendNonce}

func view(ctx context.Context, db ports.Database) error {
	return db.Control().View(ctx, func(tx ports.ControlTx) error {
		_, err := tx.Registry.Shards(ctx)
		return err
	})
}

// tarn runs a command, and requires its exit code and these words in its output.
func tarn(t *testing.T, home ports.Home, line string, code int, words ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "tarn", strings.Fields(line)...)
	command.Dir, command.Env = home.DataDir, []string{"TARN_HOME=" + home.DataDir, "PATH=" + os.Getenv("PATH"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		t.Fatalf("tarn %s: %v, want exit code %d\n%s", line, err, code, output)
	}
	for _, word := range words {
		if !strings.Contains(string(output), word) {
			t.Errorf("tarn %s does not say %q:\n%s", line, word, output)
		}
	}
}

func newHome(t *testing.T) ports.Home {
	dir := t.TempDir()
	return ports.Home{ConfigDir: dir, DataDir: dir}
}

func configure(t *testing.T, home ports.Home, format string, urls ...ports.DatabaseURL) {
	t.Helper()
	text := fmt.Appendf(nil, format, ports.Map(urls, func(url ports.DatabaseURL) any { return url.Reveal() })...)
	must(t, os.WriteFile(home.ConfigDir+"/config.json", text, 0o600))
}
