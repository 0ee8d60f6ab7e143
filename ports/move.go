package ports

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"
)

// Attempt numbers the runs of a move or a job. It only grows.
type Attempt int64

// Phase is how far one attempt of a move has come on one shard.
type Phase int64

// MoveMark is the highest step of any move that a fence row has seen.
type MoveMark struct {
	Generation Generation
	Attempt    Attempt
	Phase      Phase
}

// Compare orders marks by generation, then attempt, then phase.
func (m MoveMark) Compare(other MoveMark) int {
	return cmp.Or(cmp.Compare(m.Generation, other.Generation), cmp.Compare(m.Attempt, other.Attempt), cmp.Compare(m.Phase, other.Phase))
}

// MoveID numbers a relay's moves from 1.
type MoveID int64

func (id MoveID) String() string { return "mov_" + strconv.FormatInt(int64(id), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (id MoveID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads an ID with or without its prefix.
func (id *MoveID) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(strings.TrimPrefix(string(text), "mov_"), 10, 63)
	if err != nil {
		return fmt.Errorf("%.40q is not a move's ID", text)
	}
	*id = MoveID(number)
	return nil
}

// MoveState is how far a move has come.
type MoveState string

// The states of a move.
const (
	MoveCopying    MoveState = "copying"
	MoveFencing    MoveState = "fencing" // the source may be closed
	MoveFlipped    MoveState = "flipped" // the route leads to the destination
	MoveDone       MoveState = "done"
	MoveCancelling MoveState = "cancelling"
	MoveCancelled  MoveState = "cancelled"
)

// Live reports whether the move still holds its routes.
func (s MoveState) Live() bool { return s != MoveDone && s != MoveCancelled }

// Move takes one pool, or a set of buckets, to another shard.
type Move struct {
	ID   MoveID
	Pool *PoolID // nil in a move of buckets
	// Buckets move in groups that share a source: this one now, the queued later.
	Buckets, Queued     BucketSet
	Source, Destination ShardName
	Generation          Generation // of the new route, and never used again
	Attempt             Attempt
	State               MoveState
	Done, Total         int64         // records or buckets
	Pause               time.Duration // the longest from fence to activation
	UpdatedAt           time.Time
}

// MoveLog holds all moves ever made.
type MoveLog interface {
	Get(ctx context.Context, id MoveID) (Move, error)
	// Last returns the newest move.
	Last(ctx context.Context) (Move, error)
	// Live returns the moves that have not ended, the oldest first.
	Live(ctx context.Context) ([]Move, error)
	// Ended returns at most limit of the other moves below an ID, the newest first.
	Ended(ctx context.Context, before MoveID, limit int64) ([]Move, error)
	Put(ctx context.Context, move Move) error
}

// BucketSet is a set of buckets, a bit for each.
type BucketSet [BucketCount / 8]byte

// Add puts bucket in the set.
func (s *BucketSet) Add(bucket Bucket) { s[bucket/8] |= 1 << (bucket % 8) }

// Remove takes bucket out of the set.
func (s *BucketSet) Remove(bucket Bucket) { s[bucket/8] &^= 1 << (bucket % 8) }

// Has reports whether bucket is in the set.
func (s *BucketSet) Has(bucket Bucket) bool { return s[bucket/8]&(1<<(bucket%8)) != 0 }

// All yields the set's buckets in order.
func (s *BucketSet) All() iter.Seq[Bucket] {
	return func(yield func(Bucket) bool) {
		for bucket := range Bucket(BucketCount) {
			if s.Has(bucket) && !yield(bucket) {
				return
			}
		}
	}
}

// Len returns the number of buckets in the set.
func (s *BucketSet) Len() (n int64) {
	for range s.All() {
		n++
	}
	return n
}

// Set returns the range's buckets.
func (r BucketRange) Set() (set BucketSet) {
	for bucket := r.First; bucket <= r.Last; bucket++ {
		set.Add(bucket)
	}
	return set
}

// UnmarshalText reads "N" or "N-M".
func (r *BucketRange) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 12)
	last, lastErr := strconv.ParseUint(to, 10, 12)
	if firstErr != nil || lastErr != nil || first > last {
		return fmt.Errorf("%.40q is not a bucket from 0 to %d, or a range such as 0-255", text, BucketCount-1)
	}
	*r = BucketRange{Bucket(first), Bucket(last)}
	return nil
}
