package ports

import (
	"context"
	"time"
)

// SignIn is an operator's browser, or a link that signs one in once.
type SignIn struct {
	Hash      Hash // of its secret
	Link      bool
	Token     PublicKey // the operator token under which it was made
	ExpiresAt time.Time
}

// SignInTable holds the sign-ins of a relay's console.
type SignInTable interface {
	Get(ctx context.Context, hash Hash) (SignIn, error)
	// List returns all sign-ins, the first to expire first.
	List(ctx context.Context) ([]SignIn, error)
	Add(ctx context.Context, signIn SignIn) error
	Delete(ctx context.Context, hash Hash) error
}

// TrafficMinute is what all of a relay's processes answered in one minute.
type TrafficMinute struct {
	Start                   time.Time
	Served, Refused, Failed int64
	Latencies               []byte // an encoded histogram, never nil
}

// TrafficLog holds a relay's recent minutes.
type TrafficLog interface {
	// Since returns the minutes that start at or after start, in order.
	Since(ctx context.Context, start time.Time) ([]TrafficMinute, error)
	Put(ctx context.Context, minute TrafficMinute) error
	// Prune deletes the minutes that start before oldest.
	Prune(ctx context.Context, oldest time.Time) error
}

// Footprint is the room that a database takes on this machine, in bytes. It is
// zero for one that a server keeps.
type Footprint struct {
	File, Log int64
	Page      int64
	Free      int64 // the part of the file that waits to be used again
}
