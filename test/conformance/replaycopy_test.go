package conformance

import (
	"errors"
	"math"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

type bucketStates = map[ports.Bucket]ports.BucketState

func TestReplayMergesAndReadsBuckets(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx, buckets := t.Context(), []ports.Bucket{1, 2, 9}
		addBuckets(t, db)
		nonces := []ports.Nonce{{Bucket: 1, Hash: math.MinInt64}, {Minute: 5, Bucket: 2}, {Minute: 5, Bucket: 9, Hash: math.MaxInt64}, {Minute: 1 << 30, Bucket: 1}}
		stranger := ports.Nonce{Minute: 3, Bucket: 3}
		commitBatch(t, db, ports.BatchQuery{Nonces: []ports.Nonce{stranger, nonces[1]}}, ports.BatchChange{})
		want := bucketStates{
			1: {Bucket: 1, Fence: servingFence},
			2: {Bucket: 2, Fence: ports.Fence{Generation: 4}, Mark: ports.MoveMark{Generation: 1 << 52, Attempt: 2, Phase: 3}, Pruned: 1},
			9: {Bucket: 9, Fence: servingFence, Pruned: 2},
		}
		merge := func(outcome error) error {
			return db.Replay().Update(ctx, buckets, func(found bucketStates, tx ports.ReplayTx) error {
				yields(t, bucketStates{1: want[1], 2: {Bucket: 2, Fence: servingFence}})(found, nil)
				yields[int64](t, 1)(tx.CountNonces(ctx, nonces))
				err := errors.Join(tx.PutBuckets(ctx, []ports.BucketState{want[2], want[9]}), tx.AddNonces(ctx, nonces), tx.Drain(ctx))
				yields[int64](t, 4)(tx.CountNonces(ctx, nonces))
				return errors.Join(err, outcome)
			})
		}
		failsWith(t, merge(errChangedMind), errChangedMind)
		succeeds(t, merge(nil))
		states, read, err := other.Replay().Read(ctx, append(buckets, 10))
		yields(t, want)(states, err)
		yields(t, nonces)(slices.SortedFunc(slices.Values(read), ports.Nonce.Compare), nil)
	})
}

// The row is new, so no lock on it can do the work.
func TestReplayUpdatesRunOneAtATime(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		const updates = 16
		ctx, buckets := t.Context(), []ports.Bucket{7}
		var group errgroup.Group
		for i := range updates {
			group.Go(func() error {
				return []ports.Database{db, other}[i%2].Replay().Update(ctx, buckets, func(found bucketStates, tx ports.ReplayTx) error {
					return tx.PutBuckets(ctx, []ports.BucketState{{Bucket: 7, Pruned: found[7].Pruned + 1}})
				})
			})
		}
		succeeds(t, group.Wait())
		states, _, err := db.Replay().Read(ctx, buckets)
		yields[ports.Minute](t, updates)(states[7].Pruned, err)
	})
}

// SQLite is exempt: its one writer runs beside no batch.
func TestDrainAwaitsAndHoldsBatches(t *testing.T) {
	t.Parallel()
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		ctx, url := t.Context(), engine.URL(t)
		db, other := testdb.OpenURL(t, url, ports.RoleReplay), testdb.OpenURL(t, url)
		addBuckets(t, db)
		early, closed := ports.Nonce{Bucket: 1, Hash: 1}, ports.BucketState{Bucket: 1}
		var group errgroup.Group
		lateBatch := func() error {
			return other.Batches().Commit(ctx, ports.BatchQuery{Nonces: []ports.Nonce{{Bucket: 1, Hash: 2}}}, func(view ports.BatchView) (ports.BatchChange, error) {
				yields(t, closed)(view.Buckets[1], nil)
				return ports.BatchChange{}, nil
			})
		}
		closeFence := func() error {
			return db.Replay().Update(ctx, []ports.Bucket{1}, func(_ bucketStates, tx ports.ReplayTx) error {
				err := errors.Join(tx.PutBuckets(ctx, []ports.BucketState{closed}), tx.Drain(ctx))
				yields[int64](t, 1)(tx.CountNonces(ctx, []ports.Nonce{early}))
				group.Go(lateBatch)
				return errors.Join(err, testdb.AwaitLockWait(t, url))
			})
		}
		err := other.Batches().Commit(ctx, ports.BatchQuery{Nonces: []ports.Nonce{early}}, func(ports.BatchView) (ports.BatchChange, error) {
			group.Go(closeFence)
			return ports.BatchChange{}, testdb.AwaitLockWait(t, url)
		})
		succeeds(t, err, group.Wait())
	})
}
