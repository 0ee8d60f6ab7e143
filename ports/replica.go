package ports

import (
	"context"
	"time"
)

// ReplicaViews reads a device's copy of its pools.
type ReplicaViews interface {
	Replicas() ReplicaReader
	Rosters() RosterReader
	Archive() ArchiveReader
	Outbox() OutboxReader
	Invites() InviteReader
}

// ReplicaWriters writes a device's copy of its pools.
type ReplicaWriters interface {
	ReplicaWriter() ReplicaWriter
	RosterWriter() RosterWriter
	ArchiveWriter() ArchiveWriter
	OutboxWriter() OutboxWriter
	InviteWriter() InviteWriter
}

// ReplicaState is how far a device has come into a pool.
type ReplicaState string

// The states of a replica. A sync finishes the first two.
const (
	ReplicaCreating ReplicaState = "creating"
	ReplicaJoining  ReplicaState = "joining"
	ReplicaActive   ReplicaState = "active"
)

// Replica is where a device stands in one pool.
type Replica struct {
	Pool   PoolID
	Device PublicKey // the key that this database is known by in the pool
	Name   string    // empty while joining
	Relay  RelayAddress
	State  ReplicaState
	Role   MemberRole // empty while joining

	// Voucher is the public half of the grant or invitation that the device came
	// with, and Request what that signed: a creation's proof, or a claim.
	Voucher PublicKey
	Request []byte

	Chain    ChainHead
	Cursor   Cursor
	OwnHead  RecordID  // this device's last record before the cursor
	SyncedAt time.Time // zero until a sync succeeds
	Problem  *Error    // why the last sync failed: its code, message and hint
}

// A ReplicaReader reads a device's pools.
type ReplicaReader interface {
	// Get returns one replica, or [ErrNoRow].
	Get(ctx context.Context, pool PoolID) (Replica, error)
	// List returns all replicas, by name and then by ID.
	List(ctx context.Context) ([]Replica, error)
}

// A ReplicaWriter writes a device's pools.
type ReplicaWriter interface {
	// Put adds or replaces a replica.
	Put(ctx context.Context, replica Replica) error
	// Delete removes a replica, with all that the other ports hold of its pool.
	Delete(ctx context.Context, pool PoolID) error
}

// Peer is a device that a pool's chain has added, this one included.
type Peer struct {
	Key    PublicKey
	Name   string
	Role   MemberRole
	Joined time.Time
}

// A RosterReader reads membership chains, and the devices that they add up to.
type RosterReader interface {
	// Entries returns the entries that follow the first after ones, in order.
	Entries(ctx context.Context, pool PoolID, after int64) ([][]byte, error)
	// Peers returns a pool's devices in the order of joining.
	Peers(ctx context.Context, pool PoolID) ([]Peer, error)
}

// A RosterWriter writes them.
type RosterWriter interface {
	// AddEntries numbers entries from after+1. A taken number is [ErrRowTaken].
	AddEntries(ctx context.Context, pool PoolID, after int64, entries [][]byte) error
	// ClearEntries deletes a pool's entries.
	ClearEntries(ctx context.Context, pool PoolID) error
	// PutPeers stores every device of the chain, in the order of joining.
	PutPeers(ctx context.Context, pool PoolID, peers []Peer) error
}

// Standing is what a device made of a record.
type Standing string

// The standings. Only a forged record lacks its author's signature for the pool.
const (
	StandingApplied     Standing = "applied"
	StandingPostponed   Standing = "postponed"
	StandingQuarantined Standing = "quarantined"
	StandingForged      Standing = "forged"
	// StandingAbandoned is for a record of a fork's losing branch, which a person has
	// taken note of. It is in no count.
	StandingAbandoned Standing = "abandoned"
)

// ArchivedRecord is an envelope as a relay delivered it.
type ArchivedRecord struct {
	ID       RecordID
	Seq      Seq
	Author   PublicKey
	Previous RecordID
	// Orphan says that Previous was missing when the record arrived.
	Orphan   bool
	Standing Standing
	Reason   Code  // why it is not applied
	Build    Build // the build that postponed it
	Envelope []byte
}

// RecordOutline is an archived record without its envelope.
type RecordOutline struct {
	ID       RecordID
	Author   PublicKey
	Previous RecordID
	Standing Standing
	Reason   Code
	Size     int64 // of the envelope
}

// Build tells one release of tarn from another.
type Build string

// ArchiveCounts counts the records that need attention.
type ArchiveCounts struct {
	Postponed   int64
	Quarantined int64 // the forged ones included
	Gaps        int64 // orphans whose previous record is still missing
}

// An ArchiveReader reads the envelopes that a device has pulled.
type ArchiveReader interface {
	// Standings returns the standing of those records that the archive holds.
	Standings(ctx context.Context, pool PoolID, records []RecordID) (map[RecordID]Standing, error)
	// Postponed returns at most limit records that another build postponed, by ID.
	Postponed(ctx context.Context, pool PoolID, except Build, limit int) ([]ArchivedRecord, error)
	Counts(ctx context.Context, pool PoolID) (ArchiveCounts, error)
	// Outline lists all records that are not forged, by Seq and then by ID.
	Outline(ctx context.Context, pool PoolID) ([]RecordOutline, error)
	// Records returns those of the records that the archive holds, in the order given.
	Records(ctx context.Context, pool PoolID, records []RecordID) ([]ArchivedRecord, error)
}

// An ArchiveWriter writes them.
type ArchiveWriter interface {
	// Put adds or replaces records, whose IDs must differ.
	Put(ctx context.Context, pool PoolID, records []ArchivedRecord) error
}

// Outgoing is an operation that its pool's log does not yet show.
type Outgoing struct {
	Position  int64 // above zero
	Operation []byte
	Record    RecordID // zero until sealed
	Envelope  []byte   // empty until sealed
}

// An OutboxReader reads what waits to be sent.
type OutboxReader interface {
	Count(ctx context.Context, pool PoolID) (int64, error)
	// Sizes returns the lengths of the operations that Oldest would return.
	Sizes(ctx context.Context, pool PoolID, after, limit int64) ([]int64, error)
	// Oldest returns at most limit operations that follow a position, in order.
	Oldest(ctx context.Context, pool PoolID, after, limit int64) ([]Outgoing, error)
}

// An OutboxWriter writes it.
type OutboxWriter interface {
	// Add puts operations behind those that wait.
	Add(ctx context.Context, pool PoolID, operations [][]byte) error
	// Seal stores the record and envelope of each position.
	Seal(ctx context.Context, pool PoolID, sealed []Outgoing) error
	// Rewrite replaces the operation at a position, and keeps its envelope.
	Rewrite(ctx context.Context, pool PoolID, position int64, operation []byte) error
	// Unseal drops these envelopes, keeps their operations, and counts them.
	Unseal(ctx context.Context, pool PoolID, records []RecordID) (int64, error)
	// Remove deletes the operations sealed as these records, and counts them.
	Remove(ctx context.Context, pool PoolID, records []RecordID) (int64, error)
}

// Invite is a sponsor's own record of an offer.
type Invite struct {
	Locator   PublicKey
	Role      MemberRole // Removed once it is revoked, until the relay is told
	ExpiresAt time.Time
	SealedKey []byte // opens the newcomer's name; sealed under the device's seed
}

// An InviteReader reads the offers that a device has made.
type InviteReader interface {
	// List returns a pool's invites, the first to expire first.
	List(ctx context.Context, pool PoolID) ([]Invite, error)
}

// An InviteWriter writes them.
type InviteWriter interface {
	Add(ctx context.Context, pool PoolID, invite Invite) error
	// Delete removes an invite, if it is there.
	Delete(ctx context.Context, pool PoolID, locator PublicKey) error
}
