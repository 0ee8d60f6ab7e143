// Package background runs the tasks of an instance that stays up.
package background

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A Task is work to repeat. Its Run may also last until the context ends.
type Task struct {
	Name string
	// Pause is the wait after each run, whether or not that failed.
	Pause time.Duration
	Run   func(ctx context.Context, log *slog.Logger) error
}

// Run runs the tasks side by side until ctx ends, and waits for them. A task
// that fails stops no other, and a failure that repeats is logged once.
func Run(ctx context.Context, tasks []Task, clock ports.Clock, log *slog.Logger) {
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task.repeat(ctx, clock, log.With("task", task.Name)) })
	}
	running.Wait()
}

func (t Task) repeat(ctx context.Context, clock ports.Clock, log *slog.Logger) {
	for logged := ""; ; {
		switch err := t.Run(ctx, log); {
		case err == nil || ctx.Err() != nil:
			logged = ""
		case err.Error() != logged:
			logged = err.Error()
			log.WarnContext(ctx, "task failed", "error", logged, "code", ports.Classify(err).Code)
		}
		if clock.Sleep(ctx, t.Pause) != nil {
			return
		}
	}
}
