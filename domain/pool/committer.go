package pool

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	maxBatchBytes = 4 << 20
	// Less than the relay's budget, so that one slow database leaves the others some.
	maxQueuedBytes = 24 << 20
	// taskBytes stands for what a waiting request costs beside its body.
	taskBytes = 4 << 10
	// A lane whose transaction has taken this long refuses new work at once.
	stalledAfter = 3 * time.Second
)

var errNoAnswer = wire.ErrUnavailable.Withf("the database does not answer")

// committer is one database's group commit. Each lane commits whatever queued
// up during its previous commit, so a lone request waits for nothing.
type committer struct {
	shard   ports.ShardName
	observe func(Commit)
	rosters *rosters
	clock   ports.Clock
	lanes   []*lane
	// waits keeps locked pools from taking every connection.
	waits   *semaphore.Weighted
	running sync.WaitGroup

	mu      sync.Mutex
	waiting map[ports.PoolID]*lane // one for each pool that a batch found locked
	queued  int
	closed  bool
}

type lane struct {
	pool  *ports.PoolID // set if the lane waits for this pool's lock
	queue []*task
	wake  sync.Cond
	began time.Time // of the transaction under way, or zero
}

func newCommitter(shard ports.ShardName, lanes int, rosters *rosters, clock ports.Clock, observe func(Commit)) *committer {
	c := &committer{
		shard: shard, observe: observe, rosters: rosters, clock: clock,
		waits: semaphore.NewWeighted(int64(2 * lanes)), waiting: map[ports.PoolID]*lane{},
	}
	for range lanes {
		c.lanes = append(c.lanes, c.startLane(nil))
	}
	return c
}

func (c *committer) startLane(pool *ports.PoolID) *lane {
	l := &lane{pool: pool, wake: sync.Cond{L: &c.mu}}
	c.running.Go(func() {
		for tasks := c.take(l); tasks != nil; tasks = c.take(l) {
			results := c.commit(l, tasks)
			c.rest(l) // before anyone who is answered can ask again
			for i, result := range results {
				tasks[i].done <- result
			}
		}
	})
	return l
}

// submit returns a task's outcome. If ctx ends first, the task may yet commit.
func (c *committer) submit(ctx context.Context, j *task) outcome {
	result := c.await(ctx, j, false)
	if errors.Is(result.appendErr, errSkipped) {
		alone := c.await(ctx, &task{call: j.call, append: j.append, store: j.store}, true)
		result.seqs, result.appendErr = alone.seqs, alone.appendErr
	}
	return result
}

func (c *committer) await(ctx context.Context, j *task, wait bool) outcome {
	j.done = make(chan outcome, 1)
	l, err := c.enqueue(j, wait)
	if err != nil {
		return failed(err)
	}
	select {
	case result := <-j.done:
		return result
	case <-ctx.Done():
		c.withdraw(l, j)
		return failed(errNoAnswer.Wrap(ctx.Err()))
	}
}

func (j *task) size() int {
	if j.append == nil {
		return taskBytes
	}
	return taskBytes + len(j.body)
}

func (c *committer) enqueue(j *task, wait bool) (*lane, error) {
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, wire.ErrUnavailable.Withf("the relay is shutting down")
	}
	if c.queued+j.size() > maxQueuedBytes {
		return nil, wire.ErrBusy
	}
	// A pool keeps to one lane, so that lanes never meet at its lock.
	l := c.lanes[int(binary.BigEndian.Uint16(j.pool[:]))%len(c.lanes)]
	if wait {
		if l = c.waiting[j.pool]; l == nil {
			l = c.startLane(&j.pool)
			c.waiting[j.pool] = l
		}
	}
	if !l.began.IsZero() && now.Sub(l.began) > stalledAfter {
		return nil, errNoAnswer
	}
	l.queue = append(l.queue, j)
	c.queued += j.size()
	l.wake.Signal()
	return l, nil
}

func (c *committer) withdraw(l *lane, j *task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(l.queue, j); i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
		c.queued -= j.size()
	}
}

func (c *committer) rest(l *lane) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.began = time.Time{}
}

// take returns a lane's next batch, or nil when the lane is to end.
func (c *committer) take(l *lane) []*task {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(l.queue) == 0 {
		if l.pool != nil {
			delete(c.waiting, *l.pool)
			return nil
		}
		if c.closed {
			return nil
		}
		l.wake.Wait()
	}
	count, bytes := 0, 0
	for count < len(l.queue) && (count == 0 || bytes+l.queue[count].size() <= maxBatchBytes) {
		bytes += l.queue[count].size()
		count++
	}
	tasks := slices.Clone(l.queue[:count])
	l.queue = slices.Delete(l.queue, 0, count)
	c.queued -= bytes
	l.began = c.clock.Now()
	return tasks
}

func (c *committer) commit(l *lane, tasks []*task) []outcome {
	// No one request may cancel what it shares with others.
	ctx, cancel := context.WithTimeout(context.Background(), route.Patience)
	defer cancel()
	wait := l.pool != nil
	if wait {
		if err := c.waits.Acquire(ctx, 1); err != nil {
			return slices.Repeat([]outcome{failed(wire.ErrBusy)}, len(tasks))
		}
		defer c.waits.Release(1)
	}
	b, began := &batch{tasks: tasks, wait: wait, rosters: c.rosters, clock: c.clock}, c.clock.Now()
	done := Commit{Shard: c.shard, Requests: len(tasks), Err: b.commit(ctx)}
	if done.Duration = c.clock.Now().Sub(began); done.Err == nil {
		done.Nonces, done.Records = b.nonces, b.records
	}
	c.observe(done)
	return b.outcomes
}

// close refuses new tasks, and waits until every queued one has its answer.
func (c *committer) close() {
	c.mu.Lock()
	c.closed = true
	for _, l := range c.lanes {
		l.wake.Signal()
	}
	c.mu.Unlock()
	c.running.Wait()
}
