package ports

import "context"

// Generation numbers the routes that a pool or bucket has had. It only grows.
type Generation int64

// Fence is a shard's own word on whether it serves a pool or bucket.
type Fence struct {
	Serving    bool
	Generation Generation // of the route under which it serves, or last served
}

// Stamp says whose database this is.
type Stamp struct{ Relay, Shard UniqueID }

// A StampKeeper holds the stamp of one role of a database.
type StampKeeper interface {
	// Stamp returns [ErrNoRow] for a database that has none.
	Stamp(ctx context.Context) (Stamp, error)
	// AddStamp stores stamp unless there is one.
	AddStamp(ctx context.Context, stamp Stamp) error
}
