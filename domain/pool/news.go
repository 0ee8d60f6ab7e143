package pool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	// signalWaiting says that devices wait at some process. The others signal the
	// pools that they write only while they keep hearing it.
	signalWaiting ports.Signal = "waiting"
	interestEvery              = 15 * time.Second
	interestLasts              = time.Minute

	// signalGap lets the writes of a busy relay share one signal.
	signalGap      = 5 * time.Millisecond
	listenAgain    = time.Second
	waitsPerDevice = 8
)

// newsroom wakes the devices that wait for a pool. A wake is only a hint: each
// of them then reads the pool, on whichever shard serves it by then.
type newsroom struct {
	clock   ports.Clock
	stopped chan struct{}
	due     chan struct{} // holds a token while unsent has something

	// These two are all that a write reads while nobody waits.
	waiting  atomic.Int64
	audience atomic.Int64 // until when others wait, in milliseconds, or 0

	mu       sync.Mutex
	waiters  map[ports.PoolID]map[ports.PublicKey][]chan struct{}
	unsent   map[ports.Signal]bool
	interest time.Time // when this process last showed its own
}

func newNewsroom(clock ports.Clock) *newsroom {
	return &newsroom{
		clock: clock, stopped: make(chan struct{}), due: make(chan struct{}, 1),
		waiters: map[ports.PoolID]map[ports.PublicKey][]chan struct{}{}, unsent: map[ports.Signal]bool{},
	}
}

func (n *newsroom) enter(pool ports.PoolID, device ports.PublicKey) (<-chan struct{}, func(), error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiters[pool] == nil {
		n.waiters[pool] = map[ports.PublicKey][]chan struct{}{}
	}
	devices, woken := n.waiters[pool], make(chan struct{}, 1)
	if len(devices[device]) >= waitsPerDevice {
		return nil, nil, wire.ErrBusy
	}
	devices[device] = append(devices[device], woken)
	n.waiting.Add(1)
	return woken, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.waiting.Add(-1)
		if devices[device] = slices.DeleteFunc(devices[device], func(c chan struct{}) bool { return c == woken }); len(devices[device]) == 0 {
			delete(devices, device)
		}
		if len(devices) == 0 {
			delete(n.waiters, pool)
		}
	}, nil
}

// pause reports whether the pool is worth another look, or the wait is over.
func (n *newsroom) pause(ctx context.Context, woken <-chan struct{}) bool {
	look, cancel := context.WithTimeout(ctx, lookAgain)
	defer cancel()
	select {
	case <-woken:
	case <-look.Done():
	case <-n.stopped:
		return false
	}
	return ctx.Err() == nil
}

// announce follows a committed write to a pool.
func (n *newsroom) announce(pool ports.PoolID) {
	heard := n.audience.Load() > n.clock.Now().UnixMilli()
	if !heard && n.waiting.Load() == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wake(pool)
	if heard {
		n.queue(ports.Signal(pool.String()))
	}
}

func (n *newsroom) showInterest() {
	now := n.clock.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.interest).Abs() >= interestEvery {
		n.interest = now
		n.queue(signalWaiting)
	}
}

func (n *newsroom) hear(signal ports.Signal) {
	now := n.clock.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	switch signal {
	case signalWaiting:
		if n.audience.Swap(now.Add(interestLasts).UnixMilli()) <= now.UnixMilli() {
			n.queue(ports.SignalAny) // for the writes that went unsignalled until now
		}
	case ports.SignalAny:
		n.interest = time.Time{} // the sender may be new
		for pool := range n.waiters {
			n.wake(pool)
		}
	default:
		if pool, ok := ports.ParsePoolID(string(signal)); ok {
			n.wake(pool)
		}
	}
}

// wake and queue need the lock.
func (n *newsroom) wake(pool ports.PoolID) {
	for _, waits := range n.waiters[pool] {
		for _, woken := range waits {
			ports.Nudge(woken)
		}
	}
}

func (n *newsroom) queue(signal ports.Signal) {
	n.unsent[signal] = true
	ports.Nudge(n.due)
}

func (n *newsroom) takeUnsent() []ports.Signal {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer clear(n.unsent)
	return slices.Collect(maps.Keys(n.unsent))
}

// SpreadNews passes wakes between the relay's processes until ctx ends, and then
// answers every waiting device. Call it once.
func (r *Relay) SpreadNews(ctx context.Context) {
	n, signals := r.news, r.shards.Signals()
	var sending sync.WaitGroup
	defer sending.Wait()
	context.AfterFunc(ctx, func() { close(n.stopped) })
	sending.Go(func() {
		for r.clock.Sleep(ctx, signalGap) == nil {
			select {
			case <-n.due:
			case <-ctx.Done():
				return
			}
			patient, cancel := context.WithTimeout(ctx, route.Patience)
			if err := signals.Send(patient, ports.TopicRelay, n.takeUnsent()...); err != nil {
				r.log.DebugContext(ctx, "cannot signal the other processes", "error", err)
			}
			cancel()
		}
	})
	greet := func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.queue(ports.SignalAny)
	}
	for {
		err := signals.Listen(ctx, ports.TopicRelay, greet, n.hear)
		if r.clock.Sleep(ctx, listenAgain) != nil {
			return
		}
		r.log.DebugContext(ctx, "cannot hear the other processes", "error", err)
	}
}
