package ports

import (
	"cmp"
	"context"
)

// BucketCount is the number of buckets over which devices' nonces are spread.
const BucketCount = 4096

// Bucket is the unit in which nonces are placed on shards.
type Bucket int64

// BucketRange is the buckets from First to Last, both included.
type BucketRange struct{ First, Last Bucket }

// AllBuckets is the whole range.
var AllBuckets = BucketRange{0, BucketCount - 1}

// Minute counts minutes since 1970.
type Minute int64

// Nonce is what a relay remembers of a signed request.
type Nonce struct {
	Minute Minute // of the request's own time
	Bucket Bucket
	Hash   int64
}

// Compare orders nonces as their table does.
func (n Nonce) Compare(other Nonce) int {
	return cmp.Or(cmp.Compare(n.Minute, other.Minute), cmp.Compare(n.Bucket, other.Bucket), cmp.Compare(n.Hash, other.Hash))
}

// BucketState is a shard's row for one bucket.
type BucketState struct {
	Bucket Bucket
	Fence  Fence
	Mark   MoveMark
	Pruned Minute // the newest minute of which a nonce was deleted
}

// ReplayStore holds buckets and their nonces. A [BatchStore] spends nonces.
type ReplayStore interface {
	StampKeeper
	// AddBuckets stores, with this fence, the rows of a range that are missing.
	AddBuckets(ctx context.Context, buckets BucketRange, fence Fence) error
	// Update shows work the rows that these buckets have, in one transaction that
	// no other Update or Prune runs beside, and that is durable on return.
	Update(ctx context.Context, buckets []Bucket, work func(map[Bucket]BucketState, ReplayTx) error) error
	// Read returns these buckets' rows and nonces from one snapshot.
	Read(ctx context.Context, buckets []Bucket) (map[Bucket]BucketState, []Nonce, error)
	// Prune deletes the oldest nonces of the minutes from first until before, at
	// most limit, and in the same transaction raises their buckets' marks.
	Prune(ctx context.Context, first, before Minute, limit int64) (deleted int64, err error)
}

// ReplayTx moves buckets.
type ReplayTx interface {
	// PutBuckets stores or replaces rows.
	PutBuckets(ctx context.Context, buckets []BucketState) error
	// Drain waits for the batches under way, and holds new ones until the
	// transaction ends. A fence may close only with it.
	Drain(ctx context.Context) error
	// AddNonces stores those that are missing.
	AddNonces(ctx context.Context, nonces []Nonce) error
	// CountNonces returns how many of these are stored.
	CountNonces(ctx context.Context, nonces []Nonce) (int64, error)
}
