package simulation

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// fate is what the scheduler does with a call.
type fate string

const (
	runs        fate = "runs"
	refused     fate = "is refused"
	unanswered  fate = "runs, and its answer is lost"
	crashBefore fate = "crashes before"
	crashAfter  fate = "crashes after"
)

const never = 1 << 30

// scheduler lets one store call run at a time, in an order that only its seed decides.
type scheduler struct {
	random *rand.Rand
	// One call in so many meets a fault, stalls, or is followed by seconds of silence.
	faultEvery, stallEvery, jumpEvery int

	step  int
	trace []string

	mu     sync.Mutex
	parked []*turn
}

// turn is a goroutine that waits to go on.
type turn struct {
	label     string
	isCall    bool
	wait      int // in steps
	scheduled bool
	fate      chan fate
}

func newScheduler(random *rand.Rand) *scheduler {
	return &scheduler{
		random:     random,
		faultEvery: pick(random, 12, 40, 120, never), stallEvery: pick(random, 8, 25, 80), jumpEvery: pick(random, 60, 200, never),
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (s *scheduler) park(t *turn) fate {
	t.fate = make(chan fate)
	s.mu.Lock()
	s.parked = append(s.parked, t)
	s.mu.Unlock()
	return <-t.fate
}

func (s *scheduler) idle(actor string, steps int) {
	s.park(&turn{label: actor + " begins", wait: steps})
}

// interceptor parks each of a process's calls. A parked call outlasts its deadline,
// as a frozen process does. After a crash, nothing more of it reaches a database.
func (s *scheduler) interceptor(w *world, actor string, crashed *atomic.Bool) interceptor {
	return func(ctx context.Context, c call) error {
		if crashed.Load() || ctx.Err() != nil {
			return errInjected
		}
		fate := s.park(&turn{label: fmt.Sprint(actor, " ", c.shard, " ", c.name), isCall: true})
		if crashed.Load() || ctx.Err() != nil || fate == refused {
			return errInjected
		}
		if crashed.Store(fate == crashBefore || fate == crashAfter); fate == crashBefore {
			return errInjected
		}
		if err := w.watched(c).run(); fate == runs {
			return err
		}
		return errInjected
	}
}

// next lets one goroutine go on, and waits until all are at rest again.
func (s *scheduler) next() {
	s.step++
	// Enough for a held request to look at its route again.
	pause := time.Duration(1+s.random.IntN(4)) * time.Millisecond
	if s.random.IntN(s.jumpEvery) == 0 {
		pause = pick(s.random, 1600*time.Millisecond, 6*time.Second)
	}
	time.Sleep(pause)
	synctest.Wait()
	if t := s.choose(); t != nil {
		outcome := runs
		if t.isCall && s.random.IntN(s.faultEvery) == 0 {
			outcome = pick(s.random, refused, unanswered, crashBefore, crashAfter)
		}
		s.trace = append(s.trace, fmt.Sprint(s.step, " ", t.label, " ", outcome))
		t.fate <- outcome
		synctest.Wait()
	}
}

func (s *scheduler) choose() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.parked) == 0 {
		return nil
	}
	slices.SortStableFunc(s.parked, func(a, b *turn) int { return cmp.Compare(a.label, b.label) })
	for _, t := range s.parked {
		if !t.scheduled && t.isCall && s.random.IntN(s.stallEvery) == 0 {
			t.wait = s.random.IntN(150)
		}
		t.scheduled, t.wait = true, max(t.wait-1, 0)
	}
	soonest := slices.MinFunc(s.parked, func(a, b *turn) int { return cmp.Compare(a.wait, b.wait) }).wait
	chosen := pick(s.random, slices.DeleteFunc(slices.Clone(s.parked), func(t *turn) bool { return t.wait > soonest })...)
	s.parked = slices.DeleteFunc(s.parked, func(t *turn) bool { return t == chosen })
	return chosen
}
