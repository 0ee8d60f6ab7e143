package main

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// warmUp passes before a load is counted, so that connections, prepared
// statements and caches are in place.
const warmUp = 300 * time.Millisecond

// A sender sends one client's request number i, and waits for its answer.
type sender func(i int) error

// A load is closed-loop: each client has one request under way.
type load struct {
	clients  []sender
	requests int // that each client has ready
	duration time.Duration
}

// A sample is what one run of a load measured.
type sample struct {
	perSecond float64 // requests
	p50, p99  time.Duration
}

// run ends after the duration, or as soon as one client has sent all that it
// had, so that every client is busy throughout the time that counts.
func (l load) run(ctx context.Context) (sample, error) {
	// No run pays for the garbage or the unwritten pages of the one before.
	runtime.GC()
	syscall.Sync()

	var (
		group     errgroup.Group
		stopped   atomic.Pointer[time.Time]
		latencies = make([][]time.Duration, len(l.clients))
		counted   = time.Now().Add(warmUp)
		deadline  = counted.Add(l.duration)
	)
	for c, send := range l.clients {
		latencies[c] = make([]time.Duration, 0, l.requests)
		group.Go(func() error {
			defer func() { stopped.CompareAndSwap(nil, new(time.Now())) }()
			sent := time.Now()
			for i := 0; i < l.requests && sent.Before(deadline) && ctx.Err() == nil; i++ {
				if err := send(i); err != nil || stopped.Load() != nil {
					return err
				}
				answered := time.Now()
				if answered.After(counted) {
					latencies[c] = append(latencies[c], answered.Sub(sent))
				}
				sent = answered
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return sample{}, err
	}
	all := slices.Concat(latencies...)
	if len(all) == 0 {
		return sample{}, errors.New("no request was answered after the warm-up")
	}
	slices.Sort(all)
	return sample{
		perSecond: float64(len(all)) / stopped.Load().Sub(counted).Seconds(),
		p50:       all[len(all)/2],
		p99:       all[len(all)*99/100],
	}, nil
}
