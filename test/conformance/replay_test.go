package conformance

import (
	"math"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

var servingFence = ports.Fence{Serving: true, Generation: 1 << 50}

func addBuckets(t *testing.T, db ports.Database) {
	t.Helper()
	succeeds(t, db.Replay().AddBuckets(t.Context(), ports.BucketRange{First: 0, Last: 3}, servingFence))
}

func TestReplayAddsOnlyMissingBuckets(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		addBuckets(t, db)
		succeeds(t, db.Replay().AddBuckets(t.Context(), ports.BucketRange{First: 3, Last: 4}, ports.Fence{Generation: 2}))
		view := commitBatch(t, other, ports.BatchQuery{Nonces: []ports.Nonce{{Bucket: 3}, {Bucket: 4}, {Bucket: 5}}}, ports.BatchChange{})
		yields(t, map[ports.Bucket]ports.BucketState{
			3: {Bucket: 3, Fence: servingFence}, 4: {Bucket: 4, Fence: ports.Fence{Generation: 2}},
		})(view.Buckets, nil)
	})
}

func TestReplayMarksWhatItPrunes(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		addBuckets(t, db)
		nonces := []ports.Nonce{
			{Minute: 10, Bucket: 0, Hash: math.MinInt64}, {Minute: 10, Bucket: 1, Hash: math.MaxInt64},
			{Minute: 11, Bucket: 0}, {Minute: 12, Bucket: 1}, {Minute: 20, Bucket: 2},
		}
		commitBatch(t, db, ports.BatchQuery{Nonces: nonces}, ports.BatchChange{})
		expect := func(gone []ports.Nonce, marks ...ports.Minute) {
			t.Helper()
			err := other.Batches().Commit(t.Context(), ports.BatchQuery{Nonces: nonces}, func(view ports.BatchView) (ports.BatchChange, error) {
				yields(t, gone)(insertedNonces(view, nonces), nil)
				yields(t, marks)([]ports.Minute{view.Buckets[0].Pruned, view.Buckets[1].Pruned, view.Buckets[2].Pruned}, nil)
				return ports.BatchChange{}, errChangedMind
			})
			failsWith(t, err, errChangedMind)
		}
		yields[int64](t, 0)(db.Replay().Prune(t.Context(), 0, 10, 100))
		expect(nil, 0, 0, 0)
		yields[int64](t, 3)(db.Replay().Prune(t.Context(), 0, 20, 3))
		expect(nonces[:3], 11, 10, 0)
		yields[int64](t, 1)(db.Replay().Prune(t.Context(), 0, 20, 3))
		expect(nonces[:4], 11, 12, 0)

		commitBatch(t, db, ports.BatchQuery{Nonces: nonces[:1]}, ports.BatchChange{})
		yields[int64](t, 1)(db.Replay().Prune(t.Context(), 0, 20, 3))
		expect(nonces[:4], 11, 12, 0) // a mark never goes back

		commitBatch(t, db, ports.BatchQuery{Nonces: nonces}, ports.BatchChange{})
		yields[int64](t, 1)(db.Replay().Prune(t.Context(), 20, math.MaxInt64, 3))
		expect(nonces[4:], 11, 12, 20)
	})
}
