package job_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func untilStopped(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOnlyALostLeaseMakesANodeDead(t *testing.T) {
	onEachEngine(t, func(s *site) {
		kill := s.ghost(ports.Node{Name: "slow", Relay: true, Leader: true})
		s.queue("1", ports.Job{Node: "slow"})
		a, b := s.serve("a", succeed), s.serve("b", succeed)
		s.pass(1000 * timeout)
		a.settle()
		s.wantJob(job.Running, "slow")
		s.wantLines("node died", 0)
		s.wantLines("duty", 0)

		kill()
		s.awaitLine(`msg="job done"`)
		a.settle()
		b.settle()
		for _, once := range []string{`msg="node died"`, " node=slow", `msg="job adopted"`, "job=test/1 from=slow", `msg="leader changed"`, "msg=run"} {
			s.wantLines(once, 1)
		}
		if nodes, jobs := s.inspect(); len(jobs) > 0 || nodes[2].Alive || nodes[2].DiedAt.IsZero() {
			s.t.Errorf("the nodes are %+v, and the jobs %+v", nodes, jobs)
		}
		s.pass(25 * time.Hour)
		s.await("the dead node to be forgotten", func() bool {
			nodes, _ := s.inspect()
			return len(nodes) == 2
		})
	})
}

func TestThereIsOneLeader(t *testing.T) {
	onEachEngine(t, func(s *site) {
		first := s.serve("a", succeed)
		others := []*worker{s.serve("b", succeed), s.serve("c", succeed)}
		s.awaitLine("msg=duty by=a")
		s.wantLines("msg=duty by=b", 0)
		s.wantLines("msg=duty by=c", 0)

		first.stop()
		s.await("a new leader's duty", func() bool { return s.count("msg=duty by=b")+s.count("msg=duty by=c") > 0 })
		others[0].settle()
		others[1].settle()
		nodes, _ := s.inspect()
		if len(nodes) != 2 || nodes[0].Leader == nodes[1].Leader || s.count("msg=duty by=b") > 0 && s.count("msg=duty by=c") > 0 {
			s.t.Errorf("the nodes are %+v, after\n%s", nodes, strings.Join(s.log(), "\n"))
		}
		s.wantLines(`msg="leader changed"`, 2)
		s.wantLines("node died", 0)
	})
}

func TestEachJobRunsOnceAmongLivingNodes(t *testing.T) {
	onEachEngine(t, func(s *site) {
		const jobs = 12
		release := make(chan struct{})
		wait := func(ctx context.Context) error {
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		}
		a, b := s.serve("a", wait), s.serve("b", wait)
		for n := range jobs {
			s.queue(fmt.Sprint(n), ports.Job{})
		}
		s.await("full workers", func() bool { return s.count("msg=run") >= 4 })
		a.settle()
		b.settle()
		s.wantLines("msg=run", 4)
		close(release)
		s.await("all jobs", func() bool { return s.count("job done") >= jobs })
		s.wantLines("msg=run", jobs)
	})
}

func TestARestartedNodeTakesUpItsOwnJobs(t *testing.T) {
	onEachEngine(t, func(s *site) {
		kill := s.ghost(ports.Node{Name: "a", Relay: true})
		s.queue("1", ports.Job{Node: "a"})
		_, err := s.Join(s.t.Context(), "a", true)
		s.want(err, job.ErrNameTaken)
		kill()
		s.serve("a", succeed)
		s.awaitLine(`msg="job done" by=a job=test/1`)
		s.wantLines("adopted", 0)
		s.wantLines("node died", 0)
	})
}

func TestANodeThatLeavesHandsItsJobsBack(t *testing.T) {
	onEachEngine(t, func(s *site) {
		a := s.serve("a", untilStopped)
		s.queue("1", ports.Job{})
		s.awaitLine("msg=run")
		a.stop()
		s.wantJob(job.Queued, "")
		if nodes, jobs := s.inspect(); len(nodes) > 0 || jobs[0].Failures > 0 {
			s.t.Errorf("the nodes are %+v, and the jobs %+v", nodes, jobs)
		}
	})
}

func TestTheOwnerFindsThatAJobHasExpired(t *testing.T) {
	onEachEngine(t, func(s *site) {
		kill := s.ghost(ports.Node{Name: "slow"})
		s.queue("1", ports.Job{Node: "slow", ExpiresAt: s.clock.Now().Add(time.Hour)})
		a := s.serve("a", succeed)
		s.pass(time.Hour)
		a.settle()
		s.wantJob(job.Running, "slow")

		kill()
		s.awaitLine(`msg="job expired" by=a job=test/1`)
		s.wantLines("job adopted", 1)
		s.wantLines("msg=abandon", 1)
		s.wantLines("msg=run", 0)
		if jobs := s.jobs(); len(jobs) > 0 {
			s.t.Errorf("jobs are left: %+v", jobs)
		}
	})
}

func TestAPinnedJobWaitsForItsNode(t *testing.T) {
	onEachEngine(t, func(s *site) {
		s.ghost(ports.Node{Name: "disk", Relay: true})()
		s.queue("1", ports.Job{Node: "disk", Pinned: true, ExpiresAt: s.clock.Now().Add(time.Hour)})
		a := s.serve("a", succeed)
		s.awaitLine("node died")
		a.settle()
		s.wantJob(job.Waiting, "disk")
		s.serve("disk", succeed)
		s.awaitLine(`msg="job done" by=disk`)
		s.wantLines("msg=run", 1)
	})
}

func TestDroppingAJobAsksItsHandler(t *testing.T) {
	onEachEngine(t, func(s *site) {
		known := handlers(slog.New(slog.NewTextHandler(s, nil)), succeed)
		id := s.queue("1", ports.Job{Node: "gone", Pinned: true})
		s.want(s.Drop(s.t.Context(), known, id), nil)
		s.wantLines("msg=abandon", 1)
		s.want(s.Drop(s.t.Context(), known, id), job.ErrUnknown)
		s.want(s.Drop(s.t.Context(), known, s.queue("kept", ports.Job{})), errKept)
		s.wantJob(job.Queued, "")
	})
}

func TestAKindFromALaterVersionIsLeftAlone(t *testing.T) {
	onEachEngine(t, func(s *site) {
		s.update(func(ctx context.Context, tx ports.ControlTx) error { return tx.Jobs.Put(ctx, ports.Job{ID: "later/1"}) })
		s.serve("a", succeed)
		s.wantJob(job.Queued, "")
	})
}

func TestAFailedJobWaitsAndIsTriedAgain(t *testing.T) {
	onEachEngine(t, func(s *site) {
		var mended atomic.Bool
		a := s.serve("a", func(context.Context) error {
			if mended.Load() {
				return nil
			}
			return errors.New("no luck")
		})
		id := s.queue("1", ports.Job{})
		s.await("two failures", func() bool { return s.jobs()[0].Failures == 2 })
		a.settle()
		s.wantJob(job.Scheduled, "")
		s.pass(time.Second)
		s.await("a third failure", func() bool { return s.jobs()[0].Failures == 3 })
		s.wantLines(`error="no luck"`, 1)
		mended.Store(true)
		s.want(s.Retry(s.t.Context(), id), nil)
		s.awaitLine("job done")
		s.wantLines("msg=run", 4)
	})
}

func TestAfterAChangeOfTermANodeHasTimeToReturn(t *testing.T) {
	onEachEngine(t, func(s *site) {
		s.ghost(ports.Node{Name: "cut-off", Relay: true, Leader: true, Term: "earlier"})()
		s.queue("1", ports.Job{Node: "cut-off"})
		a := s.serve("a", succeed)
		s.pass(timeout - time.Millisecond)
		a.settle()
		for _, never := range []string{"node died", "leader changed", "msg=run"} {
			s.wantLines(never, 0)
		}
		s.pass(time.Millisecond)
		s.awaitLine("job done")
		s.wantLines("from=cut-off", 1)
	})
}

func TestAJobFinishedBeforeItsAdoptionStaysFinished(t *testing.T) {
	onEachEngine(t, func(s *site) {
		kill := s.ghost(ports.Node{Name: "dying"})
		id := s.queue("1", ports.Job{Node: "dying"})
		a := s.serve("a", succeed)
		a.beforeUpdate.Store(new(func() {
			if err := s.Control.Update(s.t.Context(), func(tx ports.ControlTx) error { return tx.Jobs.Delete(s.t.Context(), id) }); err != nil {
				s.t.Error(err)
			}
		}))
		kill()
		s.awaitLine("node died")
		a.settle()
		s.wantLines("msg=run", 0)
		if jobs := s.jobs(); len(jobs) > 0 {
			s.t.Errorf("the job is back: %+v", jobs)
		}
	})
}

func TestAFormerOwnerCannotSettleAJob(t *testing.T) {
	onEachEngine(t, func(s *site) {
		ctx, release := s.t.Context(), make(chan struct{})
		s.serve("a", func(context.Context) error {
			<-release
			return nil
		})
		id := s.queue("1", ports.Job{})
		s.awaitLine("msg=run")
		command, err := s.Join(ctx, "command", false)
		s.want(err, nil)
		s.want(command.Do(ctx, id, func(context.Context) error {
			close(release)
			s.awaitLine("job done")
			s.wantJob(job.Running, "command")
			return nil
		}), nil)
		s.want(command.Leave(ctx), nil)
		if nodes, jobs := s.inspect(); len(jobs) > 0 || len(nodes) != 1 {
			s.t.Errorf("the nodes are %+v, and the jobs %+v", nodes, jobs)
		}
	})
}

// SQLite is exempt: its lease is a file lock, which lasts as long as the process.
func TestALostConnectionStopsTheJobsUntilTheNodeReturns(t *testing.T) {
	t.Parallel()
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		s := newSite(t, engine)
		var runs atomic.Int64
		s.serve("a", func(ctx context.Context) error {
			if runs.Add(1) == 1 {
				return untilStopped(ctx)
			}
			return nil
		})
		s.queue("1", ports.Job{})
		s.awaitLine("msg=run")
		// Only a lease holds an advisory lock outside a transaction.
		const terminate = `SELECT count(pg_terminate_backend(pid)) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'advisory' AND datname = current_database() AND state = 'idle' AND mode = 'ExclusiveLock'`
		db := testdb.Raw(t, s.url)
		s.await("the lease's end", func() bool {
			var ended int
			s.want(db.QueryRowContext(t.Context(), terminate).Scan(&ended), nil)
			return ended > 0
		})
		s.awaitLine("job done")
		lines := s.log()
		stopped := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "lost its lease and stopped its jobs") })
		if stopped < 0 || !slices.ContainsFunc(lines[stopped:], func(line string) bool { return strings.Contains(line, "msg=run") }) {
			t.Errorf("the job was not stopped, and then run again:\n%s", strings.Join(lines, "\n"))
		}
		s.wantLines("job failed", 0)
	})
}
