package traffic

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/ports"
)

const (
	// Retention is how far back the traffic is kept.
	Retention  = 24 * time.Hour
	flushEvery = 10 * time.Second
)

// Recorder holds what one process has answered and not yet stored.
type Recorder struct {
	control ports.ControlStore
	clock   ports.Clock

	mu      sync.Mutex
	pending map[int64]*Tally // by the minute's start, in Unix seconds
}

// NewRecorder returns a recorder that adds to this control store's traffic.
func NewRecorder(control ports.ControlStore, clock ports.Clock) *Recorder {
	return &Recorder{control: control, clock: clock, pending: map[int64]*Tally{}}
}

// Observe is a [ports.RequestObserver]. It leaves out what no device asks.
func (r *Recorder) Observe(request ports.ServedRequest) {
	if request.Endpoint == "healthz" || request.Endpoint == "readyz" || request.Endpoint == "unknown" {
		return
	}
	ended := request.Began.Add(request.Duration)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallyOf(ended).count(request)
}

// tallyOf needs the lock.
func (r *Recorder) tallyOf(at time.Time) *Tally {
	start := at.Unix() / 60 * 60
	tally := r.pending[start]
	if tally == nil {
		tally = &Tally{}
		r.pending[start] = tally
	}
	return tally
}

// Duties returns the recorder's recurring work.
func (r *Recorder) Duties() []job.Duty {
	return []job.Duty{{Name: "storing the traffic", Every: flushEvery, Run: r.Flush}}
}

// Flush adds what is pending to the stored minutes; an idle process writes
// nothing. What cannot be stored waits for the next flush, so that an outage of
// the control database shows afterwards.
func (r *Recorder) Flush(ctx context.Context) error {
	oldest, minutes := r.clock.Now().Add(-Retention), r.take()
	minutes = slices.DeleteFunc(minutes, func(minute ports.TrafficMinute) bool { return minute.Start.Before(oldest) })
	if len(minutes) == 0 {
		return nil
	}
	err := r.control.Update(ctx, func(tx ports.ControlTx) error {
		if err := merge(ctx, tx.Traffic, minutes); err != nil {
			return err
		}
		return tx.Traffic.Prune(ctx, oldest)
	})
	if err != nil && !errors.Is(err, ports.ErrOutcomeUnknown) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, minute := range minutes {
			r.tallyOf(minute.Start).add(minute)
		}
	}
	return err
}

// take returns the pending minutes in order, and forgets them.
func (r *Recorder) take() []ports.TrafficMinute {
	r.mu.Lock()
	taken := r.pending
	r.pending = map[int64]*Tally{}
	r.mu.Unlock()
	return ports.Map(slices.Sorted(maps.Keys(taken)), func(start int64) ports.TrafficMinute { return taken[start].asMinute(time.Unix(start, 0)) })
}

func merge(ctx context.Context, log ports.TrafficLog, minutes []ports.TrafficMinute) error {
	stored, err := log.Since(ctx, minutes[0].Start)
	for ; err == nil && len(minutes) > 0; minutes = minutes[1:] {
		var sum Tally
		sum.add(minutes[0])
		if i, found := slices.BinarySearchFunc(stored, minutes[0].Start, func(m ports.TrafficMinute, at time.Time) int { return m.Start.Compare(at) }); found {
			sum.add(stored[i])
		}
		err = log.Put(ctx, sum.asMinute(minutes[0].Start))
	}
	return err
}
