// Package simulation runs moves and creations over real SQLite files, and decides
// for every store call when it runs and whether its process survives it. Time is
// a [synctest] bubble's, so deadlines are real and cost nothing.
package simulation

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

var (
	shardNames = []ports.ShardName{ports.ControlShard, "east", "west"}
	clock      = ports.SystemClock{}

	errInjected = ports.ErrDatabase.Withf("an injected fault")
)

// world is a relay of three databases, each with both roles.
type world struct {
	t         *testing.T
	dir       string
	databases map[ports.ShardName]ports.Database
	// configured is what a process finds when it reads its configuration.
	configured []ports.ShardName

	*template
	pool      *subject
	ledger    *ledger
	ownership *ownership
}

// inWorld runs test on a fresh copy of the template, about one of its pools.
func inWorld(t *testing.T, size poolSize, test func(*world)) {
	t.Helper()
	from := theTemplate(t)
	synctest.Test(t, func(t *testing.T) {
		w := openWorld(t, scratchDir(t), from.files)
		w.template, w.pool = from, from.pools[size]
		w.ledger, w.ownership = newLedger(w), newOwnership(w)
		test(w)
	})
}

// scratchDir is in memory where it can be: no crash here is the machine's.
func scratchDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "tarn-simulation") //nolint:usetesting // TempDir takes no parent
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func openWorld(t *testing.T, dir string, files map[ports.ShardName][]byte) *world {
	w := &world{t: t, dir: dir, databases: map[ports.ShardName]ports.Database{}, configured: shardNames[1:]}
	for _, name := range shardNames {
		if files == nil {
			w.databases[name] = testdb.OpenURL(t, ports.SQLiteURL(w.path(name)), ports.RoleControl, ports.RolePool, ports.RoleReplay)
			continue
		}
		w.must(os.WriteFile(w.path(name), files[name], 0o600))
		w.databases[name] = testdb.OpenURL(t, ports.SQLiteURL(w.path(name)))
	}
	return w
}

func (w *world) path(shard ports.ShardName) string { return filepath.Join(w.dir, string(shard)) }

func (w *world) raw(shard ports.ShardName) *sql.DB {
	return testdb.Raw(w.t, ports.SQLiteURL(w.path(shard)))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) wantError(err, want error) {
	w.t.Helper()
	if !errors.Is(err, want) {
		w.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (w *world) control(look func(context.Context, ports.ControlTx) error) {
	w.t.Helper()
	ctx := context.WithoutCancel(w.t.Context())
	w.must(w.databases[ports.ControlShard].Control().View(ctx, func(tx ports.ControlTx) error { return look(ctx, tx) }))
}

// process is a relay or a command, with caches of its own.
type process struct {
	*move.Mover
	shards *route.Shards
	relay  *pool.Relay
}

func (w *world) start(intercept interceptor) (*process, error) {
	layout := func() (ports.RelayDatabases, error) {
		return ports.RelayDatabases{Shards: ports.Map(w.configured, func(name ports.ShardName) ports.ShardConfig {
			return ports.ShardConfig{Name: name, Roles: route.ShardRoles}
		})}, nil
	}
	open := func(_ context.Context, config ports.ShardConfig) (ports.Database, error) {
		return intercepted{w.databases[config.Name], config.Name, intercept}, nil
	}
	shards, err := route.OpenShards(w.t.Context(), layout, open, clock)
	return &process{Mover: move.NewMover(shards, clock), shards: shards}, err
}

func (p *process) serve(ctx context.Context) (err error) {
	p.relay, err = pool.NewRelay(ctx, p.shards, ports.RateLimit{Burst: 1e9, PerSecond: 1e9}, clock, slog.New(slog.DiscardHandler))
	return err
}

func (p *process) stop() {
	if p.relay != nil {
		p.relay.Close()
	}
}

// command starts a process whose every write is followed by a check of ownership.
func (w *world) command(intercept interceptor) *process {
	w.t.Helper()
	started := false
	p, err := w.start(func(ctx context.Context, c call) error {
		if !started {
			return c.run()
		}
		return intercept(ctx, w.watched(c))
	})
	w.must(err)
	started = true
	return p
}

func (w *world) relay(intercept interceptor) *process {
	w.t.Helper()
	p := w.command(intercept)
	w.must(p.serve(w.t.Context()))
	w.t.Cleanup(p.stop)
	return p
}

func (w *world) watched(c call) call {
	if run := c.run; c.writes && w.ownership != nil {
		c.run = func() error {
			defer w.ownership.check(c)
			return run()
		}
	}
	return c
}

func (w *world) jobs() (jobs []ports.Job) {
	w.control(func(ctx context.Context, tx ports.ControlTx) (err error) {
		jobs, err = tx.Jobs.List(ctx)
		return err
	})
	return jobs
}

// runJobs does all that is queued, as a relay would in time.
func (w *world) runJobs(p *process) {
	w.t.Helper()
	for range 2 { // a move leaves a clean-up
		for _, job := range w.jobs() {
			handler, known := p.Handlers()[job.ID.Kind()]
			if !known {
				handler = pool.Handlers(p.shards)[job.ID.Kind()]
			}
			w.must(handler.Run(w.t.Context(), job))
		}
	}
	if live, err := p.Live(w.t.Context()); len(live)+len(w.jobs()) > 0 || err != nil {
		w.t.Fatalf("%d moves are still live, with the jobs %+v: %v", len(live), w.jobs(), err)
	}
}

// finish brings the world to rest, and checks all that was promised.
func (w *world) finish(relay *process) {
	w.t.Helper()
	w.runJobs(relay)
	w.ownership.wantServing()
	w.ownership.wantNoCopies()
	w.ledger.audit(relay)
}

func quietly(int64, int64) {}
