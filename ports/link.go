package ports

import "context"

// A Link sends a project's new memories to a pool. That of [AllProjects] leads
// to a person's own devices.
type Link struct {
	Project Project
	Pool    PoolID
}

// A Tombstone says that a record's body is to be dropped, if the device that
// asks wrote the record or owns the pool.
type Tombstone struct {
	Record  RecordID
	Asker   PublicKey
	ByOwner bool
}

// SharingViews reads what is shared by itself, and what was taken back.
type SharingViews interface {
	Links() LinkReader
	Tombstones() TombstoneReader
}

// SharingWriters writes it.
type SharingWriters interface {
	LinkWriter() LinkWriter
	TombstoneWriter() TombstoneWriter
}

// A LinkReader reads links.
type LinkReader interface {
	// List returns all links, by project.
	List(ctx context.Context) ([]Link, error)
}

// A LinkWriter writes them.
type LinkWriter interface {
	// Put adds a project's link, or replaces it.
	Put(ctx context.Context, link Link) error
	// Delete removes a project's link, if it has one.
	Delete(ctx context.Context, project Project) error
}

// A TombstoneReader finds the records that a forget is about.
type TombstoneReader interface {
	// On returns the tombstones of these records, by record and asker.
	On(ctx context.Context, pool PoolID, records []RecordID) ([]Tombstone, error)
	// Carriers returns the records that brought these operations, by ID.
	Carriers(ctx context.Context, pool PoolID, operations []OperationID) ([]RecordID, error)
	// Envelope returns an archived record's envelope, or [ErrNoRow].
	Envelope(ctx context.Context, pool PoolID, record RecordID) ([]byte, error)
}

// A TombstoneWriter carries out forgets.
type TombstoneWriter interface {
	// Add stores a tombstone. Once it is an owner's, it stays so.
	Add(ctx context.Context, pool PoolID, tombstone Tombstone) error
	// Bury replaces an archived record's envelope, unless it is forged, and makes
	// it applied. Where the engine can, the old one stays in none of its files.
	Bury(ctx context.Context, pool PoolID, record RecordID, envelope []byte) error
}
