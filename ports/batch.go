package ports

import "context"

// A BatchStore commits many requests at once: their nonces, their appends, or,
// in a database with both roles, the two together.
type BatchStore interface {
	// Lanes is how many batches are worth running side by side.
	Lanes() int
	// Commit inserts query's nonces, locks its pools, shows decide what it found
	// and stores what decide returns, all in one transaction that is durable once
	// Commit returns nil. No fence that decide sees can close before that.
	Commit(ctx context.Context, query BatchQuery, decide func(BatchView) (BatchChange, error)) error
}

// BatchQuery names what a batch is about.
type BatchQuery struct {
	Nonces  []Nonce // sorted and distinct, so that two batches cannot deadlock
	Pools   []PoolID
	Records []RecordID
	// Wait blocks on a locked pool. Otherwise the view leaves that pool out.
	Wait bool
}

// BatchView is what a batch found.
type BatchView struct {
	Inserted map[Nonce]bool // the nonces that were not there yet
	// Buckets are read after the nonces are inserted, so a mark covers any nonce
	// whose pruning made room.
	Buckets map[Bucket]BucketState
	Pools   map[PoolID]PoolState
	Stored  map[RecordID]Seq // read under the pools' locks
	// Devices reads all devices of one of the Pools.
	Devices func(PoolID) ([]Device, error)
}

// BatchChange is what a batch stores.
type BatchChange struct {
	Refused []Nonce // inserted, and to be taken out again
	Appends []LogAppend
}

// LogAppend extends one pool's log. The last record becomes its head.
type LogAppend struct {
	Pool    PoolID
	Records []Record
}

// Head returns where the log ends after the append.
func (a LogAppend) Head() Cursor { return a.Records[len(a.Records)-1].Cursor }

// NewBatchView returns an empty view with room for what query may find.
func NewBatchView(query BatchQuery, devices func(PoolID) ([]Device, error)) BatchView {
	return BatchView{
		Inserted: make(map[Nonce]bool, len(query.Nonces)),
		Buckets:  make(map[Bucket]BucketState, len(query.Nonces)),
		Pools:    make(map[PoolID]PoolState, len(query.Pools)),
		Stored:   map[RecordID]Seq{},
		Devices:  devices,
	}
}
