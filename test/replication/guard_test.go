package replication

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tarnmem/tarn/adapters/lineagefile"
	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// open stands for one process with this home.
func open(t *testing.T, home ports.Home, config ports.DatabaseConfig) ports.Database {
	t.Helper()
	guard := failover.NewGuard(config, lineagefile.New(home), ports.SystemClock{})
	db, err := postgres.Driver{}.Open(t.Context(), ports.OpenOptions{DatabaseConfig: config, Guard: guard})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// wantRefusal waits for the driver to see what is wrong, and then requires that
// no write passes.
func wantRefusal(t *testing.T, db ports.Database, want error) {
	t.Helper()
	eventuallyFails(t, want, func() error { return db.Health(t.Context()).Problem })
	for _, write := range writes {
		wantError(t, write(t.Context(), db), want)
	}
}

const (
	controlConfig = `{"database": {"relay": {"control": {"url": %q, "replication": "async"}}}}`
	accept        = "ha accept --database control"
)

func TestRevivedOldTimelineIsRefusedUntilAccepted(t *testing.T) {
	t.Parallel()
	old, promoted := startPair(t)
	home, config := newHome(t), asynchronous(urlOf(old, promoted))
	configure(t, home, controlConfig, config.URL)
	running := open(t, home, config)
	must(t, errors.Join(addPool(t.Context(), running), old.Stop(), promoted.Promote(t.Context())))
	must(t, addPool(t.Context(), running))

	must(t, errors.Join(promoted.Stop(), old.Resume(t.Context())))
	wantRefusal(t, running, failover.ErrOldTimeline)
	wantRefusal(t, open(t, home, config), failover.ErrOldTimeline)
	wantRefusal(t, open(t, home, ports.DatabaseConfig{URL: urlOf(old)}), failover.ErrOldTimeline)
	if n := old.pools(); n != 1 {
		t.Errorf("the old primary has %d pools, want 1", n)
	}

	tarn(t, home, accept, 0, "Accepted timeline 1")
	must(t, addPool(t.Context(), running))
	tarn(t, home, accept, 0, "Nothing to accept")
	tarn(t, home, "ha accept --database local", 2, "is a file")
}

func TestTwoPrimariesOnOneTimelineAreRefused(t *testing.T) {
	t.Parallel()
	old, first := startPair(t)
	second := old.standby()
	home, config := newHome(t), asynchronous(urlOf(old, first, second))
	configure(t, home, controlConfig, config.URL)
	db := open(t, home, config)
	must(t, errors.Join(old.Stop(), first.Promote(t.Context())))
	must(t, addPool(t.Context(), db))

	must(t, second.Promote(t.Context()))
	wantRefusal(t, db, failover.ErrTwoPrimaries)
	must(t, second.Stop())
	eventually(t, func() error { return addPool(t.Context(), db) })

	// One server under two names is no rival of itself.
	alias := filepath.Join(first.Host(), "alias")
	must(t, os.Symlink(first.Host(), alias))
	must(t, addPool(t.Context(), open(t, home, asynchronous(testdb.HostsURL(user, first.Host(), alias)))))
}

func TestSilentAsynchronyIsRefused(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t)
	db := open(t, newHome(t), ports.DatabaseConfig{URL: urlOf(primary, standby)})
	wantRefusal(t, db, failover.ErrAsynchronous)
	must(t, view(t.Context(), db))

	primary.set("synchronous_standby_names", "standby")
	eventually(t, func() error { return addPool(t.Context(), db) })
	primary.set("synchronous_standby_names", "")
	wantRefusal(t, db, failover.ErrAsynchronous)

	home := newHome(t)
	configure(t, home, `{"database": {"relay": {"control": {"url": %q}}}}`, urlOf(primary, standby))
	tarn(t, home, "grant issue", 75, `"replication": "async"`)
	configure(t, home, controlConfig, urlOf(primary, standby))
	tarn(t, home, "grant issue", 0)
}

func TestNewSystemIsAcceptedOnlyOnALoneHost(t *testing.T) {
	t.Parallel()
	before, after := startPrimary(t), startPrimary(t)
	for _, n := range []node{before, after} {
		testdb.OpenURL(t, urlOf(n), relayRoles...)
	}
	name := filepath.Join(before.Host(), "name")
	must(t, os.Symlink(before.Host(), name))
	home, several := newHome(t), asynchronous(testdb.HostsURL(user, name, filepath.Join(before.Host(), "absent")))
	configure(t, home, controlConfig, several.URL)
	loneHome := newHome(t)
	db, lone := open(t, home, several), open(t, loneHome, ports.DatabaseConfig{URL: testdb.HostsURL(user, name)})
	must(t, errors.Join(addPool(t.Context(), db), addPool(t.Context(), lone)))

	must(t, errors.Join(before.Stop(), os.Remove(name), os.Symlink(after.Host(), name)))
	must(t, addPool(t.Context(), lone))
	if files, _ := os.ReadDir(loneHome.DataDir); len(files) > 0 {
		t.Errorf("a lone host that was never promoted left %v", files)
	}
	wantRefusal(t, db, failover.ErrNewSystem)
	tarn(t, home, accept, 0, "Accepted")
	must(t, addPool(t.Context(), db))
}

func TestAnArchiverThatPassesForAStandbyConfirmsNothing(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t)
	primary.set("synchronous_standby_names", "*")
	db := open(t, newHome(t), ports.DatabaseConfig{URL: urlOf(primary, standby)})
	must(t, addPool(t.Context(), db))

	standby.leave(primary)
	released := inBackground(func() error { return addPool(t.Context(), db) })
	primary.awaitWaiting(1)
	archiver := primary.Command("pg_receivewal", "--synchronous", "--directory", filepath.Join(primary.DataDir(), "pg_snapshots"), "--dbname", primary.URL())
	must(t, archiver.Start())
	t.Cleanup(func() { _, _ = archiver.Process.Kill(), archiver.Wait() })
	wantError(t, <-released, ports.ErrOutcomeUnknown)

	wantError(t, db.Health(t.Context()).Problem, ports.ErrNoStandby)
	if err := addPool(briefly(t), db); err == nil || primary.pools() != 2 {
		t.Fatalf("a write got %v, and left %d pools", err, primary.pools())
	}
	must(t, addPool(t.Context(), open(t, newHome(t), asynchronous(urlOf(primary, standby)))))

	must(t, standby.Resume(t.Context()))
	held := inBackground(func() error { return addPool(t.Context(), db) })
	primary.set("synchronous_standby_names", "standby")
	must(t, <-held)
}
