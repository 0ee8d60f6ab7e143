package ports

import "context"

// LocalStore is an instance's database.
type LocalStore interface {
	// Update runs work in one transaction, which is durable once Update returns
	// nil. The updates of all of an instance's processes run one at a time.
	Update(ctx context.Context, work func(LocalTx) error) error
	// View runs work on one snapshot.
	View(ctx context.Context, work func(LocalView) error) error
}

// LocalView reads an instance's tables.
type LocalView interface {
	MemoryViews
	NamingViews
	SharingViews
	ReplicaViews
	EventViews
	ExtractionViews
	RecallViews
}

// LocalTx reads and writes them.
type LocalTx interface {
	LocalView
	MemoryWriters
	NamingWriters
	SharingWriters
	ReplicaWriters
	EventWriters
	ExtractionWriters
	RecallWriters
}
