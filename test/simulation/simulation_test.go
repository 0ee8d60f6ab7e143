package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/ports"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to simulate")
	seeds     = flag.Uint64("seeds", 200, "how many seeds to simulate")
)

const steps = 300

func TestSimulation(t *testing.T) {
	t.Parallel()
	var total tally
	t.Cleanup(func() {
		t.Logf("%d store calls and turns, %d accepted requests, %d moves done and %d cancelled",
			total.turns.Load(), total.accepted.Load(), total.done.Load(), total.cancelled.Load())
	})
	for n := range *seeds {
		t.Run(strconv.FormatUint(*firstSeed+n, 10), func(t *testing.T) {
			t.Parallel()
			simulate(t, *firstSeed+n, &total)
		})
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	t.Parallel()
	var total tally
	for n := range max(*seeds/50, 4) {
		if seed := *firstSeed + n; !slices.Equal(simulate(t, seed, &total), simulate(t, seed, &total)) {
			t.Errorf("seed %d took two courses", seed)
		}
	}
	if total.done.Load() == 0 || total.accepted.Load() == 0 {
		t.Error("the seeds finished no move, or had no request accepted")
	}
}

// tally shows that the seeds get somewhere.
type tally struct{ turns, accepted, done, cancelled atomic.Int64 }

// simulate runs one seed, and returns its course.
func simulate(t *testing.T, seed uint64, total *tally) (trace []string) {
	random, size := rand.New(rand.NewPCG(seed, 0)), smallPool
	if random.IntN(40) == 0 {
		size = largePool
	}
	inWorld(t, size, func(w *world) {
		s := &simulation{world: w, scheduler: newScheduler(random), poolShare: pick(random, 0, 50, 100, 100)}
		defer func() {
			if trace = s.trace; w.t.Failed() {
				w.t.Logf("replay with -run TestSimulation -seed %d -seeds 1\n%s", seed, strings.Join(trace, "\n"))
			}
		}()
		s.run()

		// Whatever was left behind, a relay's own watch brings everything back.
		relay := w.relay(direct)
		time.Sleep(6 * time.Second)
		w.must(relay.unstick(w.t.Context()))
		w.ownership.wantServing()
		s.count(relay, total)
		w.finish(relay)
	})
	return trace
}

type simulation struct {
	*world
	*scheduler
	poolShare int // of a hundred moves; the others are of buckets
	lastMove  atomic.Int64
	actors    atomic.Int64
	ending    atomic.Bool
}

// An action is one thing that an actor does. Any but an internal error is allowed.
type action func(*process, *rand.Rand) error

func (s *simulation) run() {
	s.cast("relay1", true, 6, s.request)
	s.cast("relay2", true, 20, s.request)
	s.cast("stale relay", true, 90, s.request)
	s.cast("rewriter", false, 50, s.rewriter())
	s.cast("pruner", false, 400, func(p *process, random *rand.Rand) error { return s.ledger.prune(p, pick(random, shardNames...)) })
	s.cast("mover1", false, 6, s.startOrResume)
	s.cast("mover2", false, pick(s.random, 40, 150, 600), s.startOrResume)
	s.cast("canceller", false, pick(s.random, 80, 300, 1000), func(p *process, random *rand.Rand) error {
		_, err := p.Cancel(s.t.Context(), s.someMove(random))
		return err
	})
	s.cast("cleaner", false, 80, func(p *process, random *rand.Rand) error {
		_, err := p.Cleanup(s.t.Context(), s.someMove(random))
		return err
	})
	s.cast("watch", false, 80, func(p *process, _ *rand.Rand) error { return p.unstick(s.t.Context()) })
	for s.step < steps && !s.t.Failed() {
		s.next()
	}
	// Half of the seeds end in a power cut, and the others let the late ones arrive.
	s.ending.Store(true)
	if s.jumpEvery = never; s.random.IntN(2) == 0 {
		s.faultEvery = 1
	}
	for s.actors.Load() > 0 || len(s.parked) > 0 {
		s.next()
	}
}

// cast starts an actor, which rests for up to so many steps before each action,
// and starts a new process after each crash.
func (s *simulation) cast(name string, serves bool, rest int, act action) {
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	live := func(life int) {
		var crashed atomic.Bool
		p, err := s.start(s.interceptor(s.world, fmt.Sprint(name, "#", life), &crashed))
		if err != nil || serves && p.serve(s.t.Context()) != nil {
			return
		}
		defer p.stop()
		for !crashed.Load() {
			if s.idle(name, random.IntN(rest)); s.ending.Load() {
				return
			}
			if err := act(p, random); err != nil && (ports.Classify(err).Kind == ports.Internal || errors.Is(err, ports.ErrRowTaken)) {
				s.t.Errorf("%s: %v", name, err)
			}
		}
	}
	s.actors.Add(1)
	go func() {
		defer s.actors.Add(-1)
		for life := 1; !s.ending.Load(); life++ {
			live(life)
		}
	}()
	synctest.Wait()
}

func (s *simulation) request(p *process, random *rand.Rand) error {
	switch device := random.IntN(len(s.devices)); random.IntN(10) {
	case 0:
		return s.ledger.extend(p)
	case 1:
		return s.ledger.offer(p)
	case 2:
		return s.ledger.pull(p, device)
	case 3, 4:
		return s.ledger.resend(p, random.IntN)
	default:
		return s.ledger.append(p, device)
	}
}

// rewriter keeps its route until a fence turns it away.
func (s *simulation) rewriter() action {
	at := s.ownership.routes[thePool]
	return func(p *process, random *rand.Rand) error {
		err := s.ledger.rewrite(p, at, random.IntN)
		if err != nil {
			at = s.ownership.routes[thePool]
		}
		return err
	}
}

// someMove is mostly the newest.
func (s *simulation) someMove(random *rand.Rand) ports.MoveID {
	return ports.MoveID(s.lastMove.Load() - pick[int64](random, 0, 0, 0, 1, 1, 2))
}

func (s *simulation) startOrResume(p *process, random *rand.Rand) error {
	ctx := s.t.Context()
	order := s.poolOrder(pick(random, shardNames...))
	if random.IntN(100) >= s.poolShare {
		order = bucketOrder(order.Destination, s.buckets[random.IntN(len(s.buckets)):]...)
	}
	started, err := p.Start(ctx, order, "")
	if errors.Is(err, move.ErrInProgress) {
		var live []ports.Move
		if live, err = p.Live(ctx); len(live) == 0 {
			return err
		}
		started = pick(random, live...)
	}
	if err != nil {
		return err
	}
	s.lastMove.Store(max(s.lastMove.Load(), int64(started.ID)))
	_, err = p.Run(ctx, started.ID, quietly)
	return err
}

func (s *simulation) count(p *process, total *tally) {
	total.turns.Add(int64(len(s.trace)))
	for _, r := range s.ledger.sent {
		if r.accepted {
			total.accepted.Add(1)
		}
	}
	for id := ports.MoveID(s.lastMove.Load()); id > 1; id-- { // the first is the template's
		if ended, _ := p.Get(s.t.Context(), id); ended.State == ports.MoveDone {
			total.done.Add(1)
		} else if ended.State == ports.MoveCancelled {
			total.cancelled.Add(1)
		}
	}
}

// unstick takes the moves in turn, so that only the seed decides the order of calls.
func (p *process) unstick(ctx context.Context) error {
	stuck, err := p.Stuck(ctx)
	for _, move := range stuck {
		err = errors.Join(err, p.Unstick(ctx, move))
	}
	return err
}
