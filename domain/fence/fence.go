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

// ErrOvertaken means that a later run or a later move has been at a fence row.
var ErrOvertaken = ports.NewError(ports.Conflict, "move_overtaken", "another run has taken over the move", "`tarn move status` shows how it stands")

// Raise moves a row's mark up to a runner's, or refuses that runner. Every
// shard transaction of a move begins with it, so a late one does no harm.
func Raise(mark *ports.MoveMark, to ports.MoveMark) error {
	if to.Compare(*mark) < 0 {
		return ErrOvertaken
	}
	*mark = to
	return nil
}
