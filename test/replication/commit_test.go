package replication

import (
	"context"
	"errors"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestNoUnreplicatedCommitIsAcknowledged(t *testing.T) {
	t.Parallel()
	for _, installation := range installations(t) {
		t.Run(installation.Name(), func(t *testing.T) {
			t.Parallel()
			primary := startVersion(t, installation)
			db := testdb.OpenURL(t, urlOf(primary), relayRoles...)
			for table, write := range writes {
				for name, interrupt := range map[string]func(){
					"cancelled":  func() { primary.exec("SELECT pg_cancel_backend(pid)" + waitingCommits) },
					"terminated": func() { primary.exec("SELECT pg_terminate_backend(pid)" + waitingCommits) },
					"released":   func() { primary.set("synchronous_standby_names", "") },
				} {
					awaitAbsentStandby(primary, db)
					done := inBackground(func() error { return write(t.Context(), db) })
					primary.awaitWaiting(1)
					interrupt()
					if err := <-done; !errors.Is(err, ports.ErrOutcomeUnknown) || ports.Classify(err).Code != ports.ErrDatabase.Code {
						t.Errorf("a write to %s whose wait was %s: %v", table, name, err)
					}
				}
			}
		})
	}
}

// awaitAbsentStandby makes commits wait for a standby that never comes.
func awaitAbsentStandby(primary node, db ports.Database) {
	primary.t.Helper()
	primary.set("synchronous_standby_names", "absent")
	eventuallyFails(primary.t, ports.ErrNoStandby, func() error { return db.Health(primary.t.Context()).Problem })
	// Commits begin to wait only once the checkpointer has read the setting.
	primary.exec("CHECKPOINT")
}

// abandon leaves a write waiting for its standby, as the nth to do so.
func abandon(primary node, nth int, write func(context.Context) error) {
	primary.t.Helper()
	ctx, cancel := context.WithCancel(primary.t.Context())
	defer cancel()
	done := inBackground(func() error { return write(ctx) })
	primary.awaitWaiting(nth)
	cancel()
	wantError(primary.t, <-done, ports.ErrOutcomeUnknown)
}

func TestAbandonedCommitsAreCappedAndNeverCancelled(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	standby := primary.synchronousStandby()
	testdb.OpenURL(t, urlOf(primary), relayRoles...)
	config := ports.DatabaseConfig{URL: urlOf(primary), MaxConns: 3}
	staying, leaving := open(t, newHome(t), config), open(t, newHome(t), config)
	standby.leave(primary)

	waiting := 0
	for _, db := range []ports.Database{staying, leaving} {
		for _, write := range writes {
			waiting++
			abandon(primary, waiting, func(ctx context.Context) error { return write(ctx, db) })
		}
		if err := addPool(t.Context(), db); !errors.Is(err, ports.ErrDatabase) || errors.Is(err, ports.ErrOutcomeUnknown) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a write past the cap: %v", err)
		}
		must(t, view(ports.Diagnosing(t.Context()), db))
	}

	must(t, leaving.Close())
	eventuallyFails(t, ports.ErrNoStandby, func() error { return view(briefly(t), staying) })
	if got := primary.number("SELECT count(*)" + waitingCommits); got != 4 || primary.pools() != 0 {
		t.Fatalf("%d of 4 commits still wait, and %d pools are visible", got, primary.pools())
	}

	must(t, standby.Resume(t.Context()))
	eventually(t, func() error { return addPool(t.Context(), staying) })
	standby.await("SELECT (SELECT count(*) FROM tarn.pools) = 3 AND (SELECT count(*) FROM tarn.nonces) = 2")
}

func TestBrokenSocketSendsNoCancelRequest(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	testdb.OpenURL(t, urlOf(primary), relayRoles...)
	link := startProxy(t, primary, false)
	db := open(t, newHome(t), ports.DatabaseConfig{URL: testdb.HostsURL(user, link.dir)})
	awaitAbsentStandby(primary, db)

	done := inBackground(func() error { return addPool(t.Context(), db) })
	primary.awaitWaiting(1)
	committer := primary.number("SELECT pid" + waitingCommits)
	link.cut()
	wantError(t, <-done, ports.ErrOutcomeUnknown)
	must(t, db.Close()) // waits for all that pgx does with a broken connection
	if _, cancelled := link.cancelled.Load(committer); cancelled {
		t.Error("a cancel request was sent")
	}
}
