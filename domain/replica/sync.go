package replica

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
)

// poolsAtOnce bounds memory: each pool has a few pages under way.
const poolsAtOnce = 8

// Result is what a sync did for one pool.
type Result struct {
	Summary
	Pushed   int64 // operations that the relay's log now shows
	Pulled   int64 // operations that were new to this device
	Admitted []ports.Peer
	Healed   bool // the relay had lost something, and has it again
	Err      error
}

// Sync brings the given pools, or else all, up to date. Pools fail apart: the
// error is only for what stops them all.
func (d *Device) Sync(ctx context.Context, progress ports.Progress, only ...ports.PoolID) ([]Result, error) {
	replicas, err := d.restore(ctx)
	if err != nil || len(replicas) == 0 {
		return nil, err
	}
	self, err := identify(d.Keys, replicas)
	if err != nil {
		return nil, err
	}
	replicas = among(replicas, only)
	results := make([]Result, len(replicas))
	byPool := make(map[ports.PoolID]*Result, len(replicas))
	shared := &meter{report: progress}
	var group errgroup.Group
	group.SetLimit(poolsAtOnce)
	for i, replica := range replicas {
		byPool[replica.Pool] = &results[i]
		group.Go(func() error {
			results[i] = d.syncPool(ctx, self, replica, shared)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	summaries, err := Pools(ctx, d.Store, only...)
	for _, summary := range summaries {
		if result := byPool[summary.Pool]; result != nil {
			result.Summary = summary
		}
	}
	return results, err
}

func (d *Device) syncPool(ctx context.Context, self identity, replica ports.Replica, shared *meter) Result {
	result := Result{Summary: Summary{Replica: replica, Handle: replica.Pool.String()}}
	s, err := d.open(ctx, self, replica.Pool)
	if err == nil {
		s.meter = shared
		err = s.healing(ctx, func() error { return s.sync(ctx) })
		result.Pushed, result.Pulled, result.Admitted, result.Healed = s.pushed, s.pulled, s.admitted, s.healed
	}
	_, unrecorded := d.update(ctx, replica.Pool, func(_ ports.LocalTx, replica *ports.Replica) error {
		replica.Problem = nil
		if err != nil {
			known := ports.Classify(err)
			replica.Problem = &ports.Error{Code: known.Code, Message: err.Error(), Hint: known.Hint}
		} else if replica.State == ports.ReplicaActive {
			replica.SyncedAt = d.Clock.Now()
			return d.mark(*replica, nil)
		}
		return nil
	})
	result.Err = cmp.Or(err, unrecorded)
	return result
}

func (s *session) sync(ctx context.Context) error {
	if err := s.enrollOrAbandon(ctx); err != nil || s.replica.State != ports.ReplicaActive {
		return err
	}
	head, err := s.readChain(ctx)
	if err != nil {
		return err
	}
	// Before anything is sealed under a key that the device to be removed holds.
	if err := s.finishPending(ctx); err != nil {
		return err
	}
	// Records flow even if a newcomer cannot be let in.
	_, unadmitted := s.admit(ctx)
	if isAny(unadmitted, ErrFork, ErrRolledBack, ErrChainInvalid) {
		return unadmitted
	}
	queued, err := s.queued(ctx)
	if err != nil {
		return err
	}
	s.meter.expect(queued + int64(max(head.Seq-s.replica.Cursor.Seq, 0)))
	if head != s.replica.Cursor {
		if _, err := s.pull(ctx); err != nil {
			return err
		}
	}
	if err := s.reconsider(ctx); err != nil {
		return err
	}
	if err := s.push(ctx); err != nil {
		return err
	}
	return cmp.Or(s.reconsider(ctx), unadmitted)
}

// meter adds up the records of pools that sync side by side.
type meter struct {
	mu          sync.Mutex
	done, total int64
	report      ports.Progress
}

func (m *meter) expect(records int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total += records
}

func (m *meter) advance(records int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.done += int64(records); records > 0 && m.report != nil {
		m.report(m.done, max(m.total, m.done))
	}
}
