package job_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

const (
	kind    ports.JobKind = "test"
	timeout               = time.Minute
)

// clock stands still until a test moves it, and sleeps only for a moment.
type clock struct{ passed atomic.Int64 }

func (c *clock) Now() time.Time { return time.Unix(1e9, c.passed.Load()).UTC() }

func (*clock) Sleep(ctx context.Context, _ time.Duration) error {
	return ports.SystemClock{}.Sleep(ctx, 5*time.Millisecond)
}

// site is one control database, and what its workers have done and said.
type site struct {
	job.Cluster
	t     *testing.T
	url   ports.DatabaseURL
	clock *clock

	mu    sync.Mutex
	lines []string
}

func onEachEngine(t *testing.T, test func(*site)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) { test(newSite(t, engine)) })
}

func newSite(t *testing.T, engine testdb.Engine) *site {
	s := &site{t: t, url: engine.URL(t), clock: &clock{}}
	s.Cluster = job.Cluster{Control: testdb.OpenURL(t, s.url, ports.RoleControl, ports.RolePool, ports.RoleReplay).Control(), Clock: s.clock, Timeout: timeout}
	return s
}

func (s *site) pass(d time.Duration) { s.clock.passed.Add(int64(d)) }

func (s *site) want(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, strings.TrimSpace(string(line)))
	return len(line), nil
}

func (s *site) log() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.lines)
}

func (s *site) count(text string) int {
	return len(slices.DeleteFunc(s.log(), func(line string) bool { return !strings.Contains(line, text) }))
}

func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("waited in vain for %s, after\n%s", what, strings.Join(s.log(), "\n"))
		}
	}
}

func (s *site) awaitLine(text string) {
	s.t.Helper()
	s.await(text, func() bool { return s.count(text) > 0 })
}

func (s *site) wantLines(text string, want int) {
	s.t.Helper()
	if got := s.count(text); got != want {
		s.t.Errorf("%d lines have %s, want %d:\n%s", got, text, want, strings.Join(s.log(), "\n"))
	}
}

func (s *site) update(work func(context.Context, ports.ControlTx) error) {
	s.t.Helper()
	s.want(s.Control.Update(s.t.Context(), func(tx ports.ControlTx) error { return work(s.t.Context(), tx) }), nil)
}

func (s *site) queue(subject string, row ports.Job) ports.JobID {
	s.t.Helper()
	row.ID, row.RunAt = ports.NewJobID(kind, subject), s.clock.Now()
	s.update(func(ctx context.Context, tx ports.ControlTx) error { return tx.Jobs.Put(ctx, row) })
	return row.ID
}

func (s *site) inspect() ([]job.NodeStatus, []job.Status) {
	s.t.Helper()
	nodes, jobs, err := s.Inspect(s.t.Context())
	s.want(err, nil)
	return nodes, jobs
}

func (s *site) jobs() []job.Status {
	_, jobs := s.inspect()
	return jobs
}

func (s *site) wantJob(state job.State, node ports.NodeName) {
	s.t.Helper()
	if jobs := s.jobs(); len(jobs) != 1 || jobs[0].State != state || jobs[0].Node != node {
		s.t.Fatalf("the jobs are %+v, want one that is %s at %q", jobs, state, node)
	}
}

// ghost is a node that does nothing but hold its lease, until kill.
func (s *site) ghost(node ports.Node) (kill func()) {
	s.t.Helper()
	lease, err := s.Control.Hold(s.t.Context(), node.Name, timeout)
	s.want(err, nil)
	s.update(func(ctx context.Context, tx ports.ControlTx) (err error) {
		if node.Term == "" {
			node.Term, err = tx.Nodes.Term(ctx)
		}
		return errors.Join(err, tx.Nodes.Put(ctx, node))
	})
	kill = sync.OnceFunc(func() { _ = lease.Close() })
	s.t.Cleanup(kill)
	return kill
}

// worker is a relay's worker, whose looks at the cluster can be counted.
type worker struct {
	ports.ControlStore
	site  *site
	log   *slog.Logger
	looks atomic.Int64
	// beforeUpdate runs once, between a look and the write that follows it.
	beforeUpdate atomic.Pointer[func()]
	stop         func()
}

func (w *worker) View(ctx context.Context, work func(ports.ControlTx) error) error {
	w.looks.Add(1)
	return w.ControlStore.View(ctx, work)
}

func (w *worker) Update(ctx context.Context, work func(ports.ControlTx) error) error {
	if meanwhile := w.beforeUpdate.Swap(nil); meanwhile != nil {
		(*meanwhile)()
	}
	return w.ControlStore.Update(ctx, work)
}

// settle returns once the worker has had a few whole looks.
func (w *worker) settle() {
	w.site.t.Helper()
	before := w.looks.Load()
	w.site.await("a look at the cluster", func() bool { return w.looks.Load() > before+3 })
}

func succeed(context.Context) error { return nil }

// serve starts a worker. Its lines begin with its name, and tell of each run.
func (s *site) serve(name ports.NodeName, run func(context.Context) error) *worker {
	s.t.Helper()
	w := &worker{ControlStore: testdb.OpenURL(s.t, s.url).Control(), site: s}
	w.log = slog.New(slog.NewTextHandler(s, nil)).With("by", name)
	relay := &job.Worker{
		Cluster: job.Cluster{Control: w, Clock: s.clock, Timeout: timeout}, Name: name, Log: w.log, Handlers: handlers(w.log, run),
		Duties: []job.Duty{{Name: "leading", LeaderOnly: true, Run: func(context.Context) error {
			w.log.Info("duty")
			return nil
		}}},
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { relay.Serve(ctx) })
	w.stop = func() {
		cancel()
		serving.Wait()
	}
	s.t.Cleanup(w.stop)
	w.settle()
	return w
}

var errKept = errors.New("this job cannot be given up")

func handlers(log *slog.Logger, run func(context.Context) error) job.Handlers {
	return job.Handlers{kind: {
		Parallel: 2,
		Run: func(ctx context.Context, row ports.Job) error {
			log.InfoContext(ctx, "run", "job", row.ID)
			return run(ctx)
		},
		Abandon: func(ctx context.Context, row ports.Job) error {
			if row.ID.Subject() == "kept" {
				return errKept
			}
			log.InfoContext(ctx, "abandon", "job", row.ID)
			return nil
		},
	}}
}
