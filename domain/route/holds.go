package route

import (
	"sync/atomic"
	"time"
)

// Holds counts the requests that met a closed fence, and waited for a new route.
type Holds struct {
	Count    int64
	TimedOut int64
	Duration time.Duration // of all together
}

// Holds returns the counts since the router was made.
func (r *Router) Holds() (pools, buckets Holds) { return r.pools.holds.read(), r.buckets.holds.read() }

type holdCounters struct{ count, timedOut, nanos atomic.Int64 }

func (c *holdCounters) add(held time.Duration) {
	c.count.Add(1)
	c.nanos.Add(int64(max(held, 0)))
}

func (c *holdCounters) read() Holds {
	return Holds{Count: c.count.Load(), TimedOut: c.timedOut.Load(), Duration: time.Duration(c.nanos.Load())}
}
