package metrics_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnmem/tarn/adapters/metrics"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func newExporter(collectors metrics.Collectors) *metrics.Exporter {
	return metrics.NewExporter("v1\"\n", slog.New(slog.DiscardHandler), collectors)
}

func scrape(exporter *metrics.Exporter) string {
	answer := httptest.NewRecorder()
	exporter.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, metrics.Path, nil))
	return answer.Body.String()
}

func expectLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			name, _, _ := strings.Cut(strings.Fields(line)[0], "{")
			t.Errorf("want %s, got %q", line, regexp.MustCompile("(?m)^"+name+".*").FindAllString(text, -1))
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replicated stands for a primary with one standby, and a host that is down.
type replicated struct{}

func (replicated) InspectServers(context.Context, ports.DatabaseURL) ([]ports.ServerFacts, error) {
	return []ports.ServerFacts{
		{Primary: true, Timeline: 2, Slots: []ports.ReplicationSlot{{Name: "db2", Active: true, LagBytes: 512}}}, {}, {Err: ports.ErrDatabase},
	}, nil
}

// failing has the health that a test gives it.
type failing struct {
	ports.Database
	problem *atomic.Pointer[ports.Error]
}

func (f failing) Health(ctx context.Context) ports.Health {
	if problem := f.problem.Load(); problem != nil {
		return ports.Health{Problem: problem, Server: &ports.ServerState{Lineage: ports.Lineage{Timeline: 2}}}
	}
	return f.Database.Health(ctx)
}

type scene struct {
	*relaytest.Relay
	exporter *metrics.Exporter
	problem  atomic.Pointer[ports.Error]
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s, collectors := &scene{}, metrics.Collectors{}
	s.exporter = newExporter(collectors)
	s.Relay = relaytest.StartWith(t, relaytest.Options{
		Databases: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)}},
		Observers: []ports.RequestObserver{s.exporter.ObserveRequest},
		Wrap:      func(_ ports.ShardName, db ports.Database) ports.Database { return failing{db, &s.problem} },
	})
	s.ObserveCommits(s.exporter.ObserveCommit)
	collectors["relay"], collectors["databases"] = metrics.Relay(s.Relay.Relay), metrics.Databases(s.Shards, replicated{})
	collectors["shards"], collectors["moves"] = metrics.Shards(s.Shards), metrics.Moves(s.Shards)
	cluster := job.Cluster{Control: s.Shards.Control(), Clock: s.Clock}
	collectors["jobs"], collectors["backups"] = metrics.Jobs(cluster), metrics.Backups(cluster, ports.BackupConfig{Dir: "/backups", Every: "24h"})
	return s
}

func TestTrafficIsCounted(t *testing.T) {
	s := newScene(t)
	owner := s.Device(t).Create(t, s.Grant(t))
	request := owner.AppendRequest(owner.Seal(t, "one", "two", "three")...)
	_, err := request.Send(t.Context())
	must(t, err)
	if _, err := request.Send(t.Context()); !errors.Is(err, wire.ErrReplayed) {
		t.Fatal(err)
	}
	_, err = owner.Await(t.Context(), ports.Wait{Limit: time.Millisecond})
	must(t, err)
	spent := regexp.MustCompile(`tarn_nonces_spent_total\S+ (\d+)`).FindStringSubmatch(scrape(s.exporter))[1]
	s.Clock.Advance(time.Hour)
	must(t, s.PruneNonces(t.Context()))

	text := scrape(s.exporter)
	expectLines(t, text,
		`tarn_build_info{version="v1__"} 1`,
		`tarn_requests_total{endpoint="append",code="ok"} 1`,
		`tarn_requests_total{endpoint="append",code="replayed"} 1`,
		`tarn_requests_total{endpoint="wait",code="ok"} 1`,
		`tarn_request_duration_seconds_count{endpoint="append"} 2`,
		`tarn_requests_failed_total 0`,
		`tarn_records_appended_total{shard="control"} 3`,
		`tarn_nonces_pruned_total `+spent,
		`tarn_queue_requests{shard="control"} 0`,
		`tarn_shard_pools{shard="control"} 1`,
		`tarn_shard_buckets{shard="control"} 4096`,
		`tarn_database_writable{shard="control"} 1`,
	)
	for _, unwanted := range []string{owner.Pool.String(), `duration_seconds_count{endpoint="wait"}`} {
		if strings.Contains(text, unwanted) {
			t.Errorf("the scrape holds %s", unwanted)
		}
	}
}

func TestAClosedFenceIsCounted(t *testing.T) {
	s := newScene(t)
	owner := s.Founder(t)
	db, err := s.Shards.Get(t.Context(), ports.ControlShard)
	must(t, err)
	must(t, db.Pools().Update(t.Context(), owner.Pool, func(state ports.PoolState, tx ports.PoolTx) error {
		state.Fence.Serving = false
		return tx.PutState(t.Context(), state)
	}))
	if _, err := owner.Append(t.Context(), owner.Seal(t, "one")...); !errors.Is(err, wire.ErrUnavailable) {
		t.Fatal(err)
	}
	expectLines(t, scrape(s.exporter),
		`tarn_fence_holds_total{kind="pool"} 1`, `tarn_fence_timeouts_total{kind="pool"} 1`, `tarn_fence_holds_total{kind="bucket"} 0`, `tarn_requests_failed_total 1`)
}

// troubled returns a scrape that has every metric.
func troubled(t *testing.T) string {
	s := newScene(t)
	s.Founder(t)
	must(t, s.Shards.Control().Update(t.Context(), func(tx ports.ControlTx) error {
		return errors.Join(
			tx.Registry.PutShard(t.Context(), ports.Shard{Name: "lost", ID: ports.UniqueID{1}, Pool: ports.ShardActive, Replay: ports.ShardNone}),
			tx.Moves.Put(t.Context(), ports.Move{ID: 7, Source: "control", Destination: "lost", State: ports.MoveFencing, UpdatedAt: time.Unix(900, 0), Pause: time.Second / 4}),
			tx.Backups.Put(t.Context(), ports.Backup{Kind: ports.ScheduledBackup, TakenAt: time.Unix(800, 0)}),
			tx.Jobs.Put(t.Context(), ports.Job{ID: "move/mov_7", Failures: 2}),
			tx.Nodes.Put(t.Context(), ports.Node{Name: "gone", Relay: true, Leader: true}),
		)
	}))
	s.problem.Store(ports.ErrNoStandby)
	s.exporter.ObserveCommit(pool.Commit{Shard: "lost", Requests: 3, Err: ports.ErrDatabase.Wrap(ports.ErrOutcomeUnknown)})
	return scrape(s.exporter)
}

func TestTroubleShows(t *testing.T) {
	expectLines(t, troubled(t),
		`tarn_database_up{shard="control"} 1`, `tarn_database_writable{shard="control"} 0`, `tarn_database_problem{shard="control",code="no_standby"} 1`,
		`tarn_database_up{shard="lost"} 0`, `tarn_commits_total{shard="lost",outcome="unknown"} 1`,
		`tarn_replication_hosts{shard="control"} 3`, `tarn_replication_hosts_up{shard="control"} 2`,
		`tarn_replication_slot_lag_bytes{shard="control",slot="db2"} 512`,
		`tarn_moves{state="fencing"} 1`, `tarn_moves{state="copying"} 0`, `tarn_moves_started_total 7`,
		`tarn_move_progress_timestamp_seconds 900`, `tarn_move_last_pause_seconds 0.25`,
		`tarn_jobs{state="queued"} 1`, `tarn_jobs_failing 1`, `tarn_nodes{state="dead"} 1`, `tarn_leaders 0`,
		`tarn_backup_timestamp_seconds 800`, `tarn_backup_problem 1`,
	)
}

func TestTheRulesAndTheManualNameRealMetrics(t *testing.T) {
	text := troubled(t)
	rules, err := os.ReadFile("../../packaging/prometheus/alerts.yml")
	must(t, err)
	manual, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`\b(tarn|go|process)_[a-z_]+`).FindAllString(string(rules)+string(manual), -1) {
		if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(text) {
			t.Errorf("no metric is named %s", name)
		}
	}
	for _, family := range regexp.MustCompile(`# TYPE (tarn_\S+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(string(manual), "`"+family[1]+"`") {
			t.Errorf("docs/metrics.md does not list %s", family[1])
		}
	}
}

func TestAScrapeOutlastsNoCollector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		expectLines(t, scrape(newExporter(metrics.Collectors{
			"deaf":    func(context.Context, metrics.Scrape) error { <-release; return nil },
			"patient": func(ctx context.Context, _ metrics.Scrape) error { <-ctx.Done(); return ctx.Err() },
			"quick":   func(_ context.Context, s metrics.Scrape) error { s.Gauge("tarn_answer", 42); return nil },
		})), `tarn_collector_up{collector="deaf"} 0`, `tarn_collector_up{collector="patient"} 0`, `tarn_collector_up{collector="quick"} 1`, `tarn_answer 42`)
	})
}

func TestObservingAllocatesNothing(t *testing.T) {
	exporter, shard := newExporter(nil), ports.ShardName(t.Name())
	if allocations := testing.AllocsPerRun(100, func() {
		exporter.ObserveRequest(ports.ServedRequest{Endpoint: ports.Endpoint(shard), Duration: time.Millisecond})
		exporter.ObserveCommit(pool.Commit{Shard: shard, Requests: 1, Records: 1})
	}); allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}
