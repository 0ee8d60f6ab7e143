// Package fence holds the rule that keeps a pool or bucket on one shard at a time.
package fence

import "github.com/tarnmem/tarn/ports"

// ErrClosed means that a shard does not serve a pool or bucket under the
// caller's route: it is moving, or has moved.
var ErrClosed = ports.NewError(ports.Unavailable, "fenced", "the pool or bucket is moving between shards", "try again")

// Check lets a request through only where shard and route agree. It belongs
// inside the request's transaction.
func Check(fence ports.Fence, route ports.Route) error {
	if !fence.Serving || fence.Generation != route.Generation {
		return ErrClosed
	}
	return nil
}
