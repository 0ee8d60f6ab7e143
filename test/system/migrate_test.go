package system

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

type migrateReport struct {
	Databases []struct {
		Roles []migrate.RoleStatus
		Steps []migrate.Step
	}
}

func (h host) expectState(state migrate.State, database string) {
	h.t.Helper()
	var report migrateReport
	h.run(&report, "migrate", "status", "--database", database)
	for _, role := range report.Databases[0].Roles {
		if role.State != state {
			h.t.Errorf("role %s is %s, want %s", role.Role, role.State, state)
		}
	}
}

// atOnce runs a command in twenty processes, and returns the steps they report.
func (h host) atOnce(args ...string) (steps []migrate.Step) {
	h.t.Helper()
	reports, failures := make([]migrateReport, 20), make([]error, 20)
	var processes sync.WaitGroup
	for i := range reports {
		processes.Go(func() { failures[i] = h.try(&reports[i], args...) })
	}
	processes.Wait()
	if err := errors.Join(failures...); err != nil {
		h.t.Fatal(err)
	}
	for _, report := range reports {
		for _, database := range report.Databases {
			steps = append(steps, database.Steps...)
		}
	}
	return steps
}

func TestTwentyProcessesMigrateOnce(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		h := newHost(t, "TARN_DATABASE_URL="+engine.URL(t).Reveal(), "TARN_RELAY_DATABASE_URL="+engine.URL(t).Reveal())
		var applied []migrate.Step
		for _, h := range []host{h, h.on(nextRelease)} {
			h.atOnce("remember", "Deploys go out on Tuesdays")
			h.expectState(migrate.Current, "local")
			applied = append(applied, h.atOnce("migrate", "up", "--relay")...)
			h.expectState(migrate.Current, "control")
		}
		for i, step := range applied {
			if slices.Contains(applied[:i], step) {
				t.Errorf("%v ran twice", step)
			}
		}
		if len(applied) < 6 {
			t.Errorf("only %v ran", applied)
		}
	})
}

// mayIdle lets a transaction hold its lock for longer than a relay's may.
var mayIdle = map[ports.Dialect]string{ports.SQLite: "SELECT 1", ports.Postgres: "SET LOCAL idle_in_transaction_session_timeout = 0"}

// All cases wait together, since each takes the full ten seconds.
func TestLongLockWaitExitsWithTryAgain(t *testing.T) {
	t.Parallel()
	var waits sync.WaitGroup
	defer waits.Wait()
	for _, engine := range testdb.Engines(t) {
		for _, lock := range []string{"migration", "table"} {
			url := engine.URL(t)
			h := newHost(t, "TARN_RELAY_DATABASE_URL="+url.Reveal())
			h.run(nil, "migrate", "up", "--relay")
			next := h.on(nextRelease)
			upgrade := func() error {
				h.expectState(migrate.Current, "control") // looking needs no lock
				return next.try(nil, "migrate", "up", "--relay")
			}
			db, raw := testdb.OpenURL(t, url), testdb.Raw(t, url)
			waits.Go(func() {
				var err error
				if lock == "migration" {
					err = db.Schema().Migrate(t.Context(), func(tx ports.SchemaTx) error {
						return errors.Join(tx.Exec(t.Context(), mayIdle[engine.Dialect]), upgrade())
					})
				} else if tx, failure := raw.BeginTx(t.Context(), nil); failure == nil {
					_, failure = tx.Exec("DELETE FROM nonces")
					err = errors.Join(failure, upgrade(), tx.Rollback())
				}
				if exitCode(err) != 75 {
					t.Errorf("behind a %s lock on %s: %v", lock, engine.Name, err)
				}
				h.expectState(migrate.Current, "control")
			})
		}
	}
}
