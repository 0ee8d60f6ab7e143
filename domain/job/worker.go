package job

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A Handler runs the jobs of one kind. Both functions must be safe to run twice.
type Handler struct {
	Run func(context.Context, ports.Job) error
	// Abandon undoes what a job that expires or is dropped leaves behind, or
	// refuses. It may be nil.
	Abandon func(context.Context, ports.Job) error
	// Parallel is how many such jobs one node runs at a time.
	Parallel int
}

// Handlers holds a handler for each kind of job that this version knows.
type Handlers map[ports.JobKind]Handler

func (h Handler) abandon(ctx context.Context, job ports.Job) error {
	if h.Abandon == nil {
		return nil
	}
	return h.Abandon(ctx, job)
}

// A Duty is work that comes round again, and so needs no row.
type Duty struct {
	Name       string
	Every      time.Duration
	LeaderOnly bool
	Limit      time.Duration // of one run; a minute if zero
	Run        func(context.Context) error
}

// Worker is a relay process's part in the cluster.
type Worker struct {
	Cluster
	Name     ports.NodeName
	Handlers Handlers
	Duties   []Duty
	Log      *slog.Logger

	leading atomic.Bool
	// term is the newest that this process has seen, first at termSince.
	term      ports.ServerTerm
	termSince time.Time

	mu      sync.Mutex
	running map[ports.JobID]bool
}

// Serve watches the cluster, and runs jobs and duties, until ctx ends. It joins
// again whenever it has lost its lease.
func (w *Worker) Serve(ctx context.Context) {
	w.running = map[ports.JobID]bool{}
	var duties sync.WaitGroup
	defer duties.Wait()
	for _, duty := range w.Duties {
		duties.Go(func() { w.repeat(ctx, duty) })
	}
	joining := complaint{log: w.Log, task: "joining the cluster"}
	for ; ctx.Err() == nil; _ = w.Clock.Sleep(ctx, tick/4) {
		attempt, cancel := context.WithTimeout(ctx, w.Timeout)
		node, err := w.Join(attempt, w.Name, true)
		cancel()
		if joining.note(ctx, err); err != nil {
			continue
		}
		w.Log.InfoContext(ctx, "node joined", "node", w.Name)
		w.serveAs(ctx, node)
		if lost := context.Cause(node.alive); lost != nil {
			w.Log.WarnContext(ctx, "node lost its lease and stopped its jobs", "node", w.Name, "error", lost)
		}
		if err := node.Leave(ctx); err != nil {
			w.Log.WarnContext(ctx, "node could not leave", "node", w.Name, "error", err)
		}
	}
}

func (w *Worker) serveAs(ctx context.Context, node *Node) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer w.leading.Store(false)
	awake, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(node.alive, stop)()
	watching := complaint{log: w.Log, task: "watching the cluster"}
	for ; awake.Err() == nil; _ = w.Clock.Sleep(awake, tick) {
		taken, err := w.watch(awake, node)
		watching.note(awake, err)
		for _, job := range taken {
			w.setRunning(job.ID, true)
			jobs.Go(func() {
				defer w.setRunning(job.ID, false)
				w.dispatch(ctx, node, job)
			})
		}
	}
}

func (w *Worker) setRunning(id ports.JobID, running bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running[id] = running; !running {
		delete(w.running, id)
	}
}

// dispatch runs a job, or finds that it has expired.
func (w *Worker) dispatch(ctx context.Context, node *Node, job ports.Job) {
	handler := w.Handlers[job.ID.Kind()]
	work, outcome := handler.Run, "job done"
	if !job.ExpiresAt.IsZero() && !w.Clock.Now().Before(job.ExpiresAt) {
		work, outcome = handler.abandon, "job expired"
	}
	err := node.run(ctx, job, func(ctx context.Context) error { return work(ctx, job) })
	if err == nil {
		w.Log.InfoContext(ctx, outcome, "job", job.ID)
	} else if ctx.Err() == nil && !errors.Is(err, ErrLeaseLost) && err.Error() != job.Error {
		w.Log.WarnContext(ctx, "job failed", "job", job.ID, "error", err)
	}
}

func (w *Worker) repeat(ctx context.Context, duty Duty) {
	failing := complaint{log: w.Log, task: duty.Name}
	for ctx.Err() == nil {
		wait := tick
		if !duty.LeaderOnly || w.leading.Load() {
			round, cancel := context.WithTimeout(ctx, cmp.Or(duty.Limit, time.Minute))
			failing.note(ctx, duty.Run(round))
			cancel()
			wait = duty.Every
		}
		_ = w.Clock.Sleep(ctx, wait)
	}
}

// complaint logs a repeated failure once, and again only when it changes.
type complaint struct {
	log    *slog.Logger
	task   string
	logged string
}

func (c *complaint) note(ctx context.Context, err error) {
	if err == nil {
		c.logged = ""
	} else if ctx.Err() == nil && err.Error() != c.logged {
		c.logged = err.Error()
		c.log.WarnContext(ctx, "background work failed", "task", c.task, "error", err)
	}
}
