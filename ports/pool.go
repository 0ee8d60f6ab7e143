package ports

import (
	"context"
	"time"
)

// Change is a reading of a pool's change counter, which every write but an
// append advances.
type Change int64

// PoolState is a shard's row for one pool: its lock, fence and heads.
type PoolState struct {
	ID          PoolID
	Fence       Fence
	Mark        MoveMark
	Label       string
	Heads       Heads
	Epoch       Hash
	RotationDue bool
	Changes     Change
}

// ChainEntry is a stored entry of a membership chain. One past the chain's head
// is left from a replaced chain: rows are only overwritten, so that a move sees
// every change.
type ChainEntry struct {
	Number  int64
	Entry   []byte
	Changed Change
}

// Device is what a relay checks of a member on each request.
type Device struct {
	Key       PublicKey
	Role      MemberRole // empty if only a replaced chain had the device
	Suspended bool
	Changed   Change
}

// Offer is an invitation as a relay keeps it.
type Offer struct {
	Locator   PublicKey
	Sponsor   PublicKey
	ExpiresAt time.Time
	State     OfferState
	Claimant  PublicKey
	Claim     []byte
	Changed   Change
}

// Record is an envelope at its place in a pool's log.
type Record struct {
	Cursor
	ID       RecordID
	Envelope []byte
	Changed  Change // 0 until it is rewritten
}

// PoolStore holds pools. A [BatchStore] appends their records.
type PoolStore interface {
	StampKeeper
	// Add stores an empty, fenced row for the pool, unless it has one.
	Add(ctx context.Context, pool PoolID) error
	// Update waits for the pool's lock, and runs work in one transaction, which
	// is durable once Update returns nil. Without a row it returns [ErrNoRow].
	Update(ctx context.Context, pool PoolID, work func(PoolState, PoolTx) error) error
	// View runs work on one snapshot. Without a row it returns [ErrNoRow].
	View(ctx context.Context, pool PoolID, work func(PoolState, PoolView) error) error
	// Count describes the serving pools that follow after, up to and including
	// last, by ID.
	Count(ctx context.Context, after, last PoolID) ([]PoolStatistics, error)
}

// PoolView reads one pool.
type PoolView interface {
	MemberView
	LogView
	// Changed returns the rows last written after one reading of the change
	// counter, up to and including another.
	Changed(ctx context.Context, after, last Change) (ChangedRows, error)
}

// ChangedRows are sorted by their change, and then by their key.
type ChangedRows struct {
	Entries []ChainEntry
	Devices []Device
	Offers  []Offer
	Records []Record
}

// MemberView reads a pool's chain, devices and offers.
type MemberView interface {
	// EntrySizes returns the sizes of what Entries would return.
	EntrySizes(ctx context.Context, after, last int64) ([]int64, error)
	// Entries returns the entries that follow after, up to and including last.
	Entries(ctx context.Context, after, last int64) ([]ChainEntry, error)
	// Devices returns those that changed after since, the oldest change first.
	Devices(ctx context.Context, since Change) ([]Device, error)
	// Offer returns [ErrNoRow] for an unknown locator.
	Offer(ctx context.Context, locator PublicKey) (Offer, error)
	// LiveOffers returns those that are neither accepted nor expired.
	LiveOffers(ctx context.Context, now time.Time) ([]Offer, error)
}

// LogView reads a pool's records.
type LogView interface {
	// Digest returns the running digest at seq, or [ErrNoRow].
	Digest(ctx context.Context, seq Seq) (Hash, error)
	// Find returns the sequences of those records that are stored, in any pool.
	Find(ctx context.Context, records []RecordID) (map[RecordID]Seq, error)
	// RecordSizes returns the sizes of the envelopes that Records would return.
	RecordSizes(ctx context.Context, after, last Seq) ([]int64, error)
	// Records returns the records that follow after, up to and including last.
	Records(ctx context.Context, after, last Seq) ([]Record, error)
}

// PoolTx writes one pool under its lock. Each put replaces the row of that key.
type PoolTx interface {
	PoolView
	PutState(ctx context.Context, state PoolState) error
	PutEntry(ctx context.Context, entry ChainEntry) error
	PutDevice(ctx context.Context, device Device) error
	PutOffer(ctx context.Context, offer Offer) error
	// Delete removes the pool's own row, and with it its fence.
	Delete(ctx context.Context) error
	BulkWriter
}

// BulkWriter fills and empties a copy of a pool.
type BulkWriter interface {
	// AddRecords stores new records as never rewritten. It moves no head.
	AddRecords(ctx context.Context, records []Record) error
	// RewriteRecord replaces the envelope and change of a record, if it is there.
	// After it, as after DeleteRecords, a [Scrubber] is owed a turn.
	RewriteRecord(ctx context.Context, record Record) error
	// DeleteRecords deletes those that follow after, up to and including last.
	DeleteRecords(ctx context.Context, after, last Seq) error
	// DeleteMembers deletes the chain, the devices and the offers.
	DeleteMembers(ctx context.Context) error
}
