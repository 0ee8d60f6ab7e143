package ports

import "context"

// A Scrubber removes what erasures have left in a database's files. An erasure
// stays owed, across crashes too, until a scrub that began after it has ended.
type Scrubber interface {
	// Owed is cheap, and waits for no writer.
	Owed(ctx context.Context) (bool, error)
	// Scrub does what is owed. It may read the whole database, and holds up
	// writers only for moments.
	Scrub(ctx context.Context) error
}

// ErrErasurePending ends a scrub that did not finish. The erasure itself is
// committed.
var ErrErasurePending = NewError(Busy, "erasure_pending",
	"the content is erased, but pieces of it may still be in the database's files", "run the command again, with no other program reading the database")
