package conformance

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func commitBatch(t *testing.T, db ports.Database, query ports.BatchQuery, change ports.BatchChange) (seen ports.BatchView) {
	t.Helper()
	succeeds(t, db.Batches().Commit(t.Context(), query, func(view ports.BatchView) (ports.BatchChange, error) {
		seen = view
		return change, nil
	}))
	return seen
}

func insertedNonces(view ports.BatchView, asked []ports.Nonce) []ports.Nonce {
	return slices.DeleteFunc(slices.Clone(asked), func(nonce ports.Nonce) bool { return !view.Inserted[nonce] })
}

func recordAt(pool ports.PoolID, seq ports.Seq, envelope string) ports.Record {
	return ports.Record{Cursor: ports.Cursor{Seq: seq, Digest: ports.Hash{byte(seq)}}, ID: ports.RecordID{pool[0], byte(seq)}, Envelope: []byte(envelope)}
}

func logOf(pool ports.PoolID, envelopes ...string) ports.LogAppend {
	log := ports.LogAppend{Pool: pool}
	for i, envelope := range envelopes {
		log.Records = append(log.Records, recordAt(pool, ports.Seq(i+1), envelope))
	}
	return log
}

func TestBatchStoresWhatIsDecided(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		addBuckets(t, db)
		addPools(t, db)
		owner := ports.Device{Key: ports.PublicKey{1}, Role: ports.Owner, Changed: 1}
		updatePool(t, db, func(tx ports.PoolTx) error { return tx.PutDevice(t.Context(), owner) })
		first, second := logOf(firstPool, "one", "two"), logOf(secondPool, "other")
		query := ports.BatchQuery{
			Nonces:  []ports.Nonce{{Minute: 1, Hash: -1}, {Minute: 1, Hash: 1}},
			Pools:   []ports.PoolID{secondPool, {9}, firstPool},
			Records: []ports.RecordID{first.Records[1].ID, {9}, second.Records[0].ID, first.Records[1].ID},
		}
		succeeds(t, db.Batches().Commit(t.Context(), query, func(view ports.BatchView) (ports.BatchChange, error) {
			yields(t, query.Nonces)(insertedNonces(view, query.Nonces), nil)
			yields[map[ports.RecordID]ports.Seq](t, nil)(view.Stored, nil)
			yields(t, []ports.Device{owner})(view.Devices(firstPool))
			return ports.BatchChange{Refused: query.Nonces[1:], Appends: []ports.LogAppend{first, second}}, nil
		}))
		view := commitBatch(t, other, query, ports.BatchChange{})
		yields(t, query.Nonces[1:])(insertedNonces(view, query.Nonces), nil)
		yields(t, map[ports.RecordID]ports.Seq{first.Records[1].ID: 2, second.Records[0].ID: 1})(view.Stored, nil)
		yields(t, map[ports.PoolID]ports.PoolState{
			firstPool: {ID: firstPool, Heads: ports.Heads{Log: first.Head()}}, secondPool: {ID: secondPool, Heads: ports.Heads{Log: second.Head()}},
		})(view.Pools, nil)
	})
}

func TestBatchIsAllOrNothing(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, _ ports.Database) {
		addBuckets(t, db)
		addPools(t, db)
		good, twice := logOf(firstPool, "one"), logOf(secondPool, "one", "two")
		twice.Records[1].ID = twice.Records[0].ID
		query := ports.BatchQuery{Nonces: []ports.Nonce{{Minute: 1}}, Pools: []ports.PoolID{firstPool, secondPool}, Records: []ports.RecordID{good.Records[0].ID}}
		failsWith(t, db.Batches().Commit(t.Context(), query, func(ports.BatchView) (ports.BatchChange, error) {
			return ports.BatchChange{Appends: []ports.LogAppend{good}}, errChangedMind
		}), errChangedMind)
		failsWith(t, db.Batches().Commit(t.Context(), query, func(ports.BatchView) (ports.BatchChange, error) {
			return ports.BatchChange{Appends: []ports.LogAppend{good, twice}}, nil
		}), ports.ErrRowTaken)

		view := commitBatch(t, db, query, ports.BatchChange{})
		if !view.Inserted[query.Nonces[0]] || len(view.Stored) > 0 || view.Pools[firstPool].Heads.Log.Seq != 0 {
			t.Errorf("a failed batch left something: %+v", view)
		}
	})
}

func TestBatchNeedsOnlyTheRoleThatItUses(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		pools, replay := engine.Open(t, ports.RolePool), engine.Open(t, ports.RoleReplay)
		addPools(t, pools)
		addBuckets(t, replay)
		yields(t, 1)(len(commitBatch(t, pools, ports.BatchQuery{Pools: []ports.PoolID{firstPool}}, ports.BatchChange{}).Pools), nil)
		yields(t, 1)(len(commitBatch(t, replay, ports.BatchQuery{Nonces: []ports.Nonce{{}}}, ports.BatchChange{}).Buckets), nil)
	})
}

func TestBatchGivesANonceToOneOfMany(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		addBuckets(t, db)
		for round := range int64(10) {
			contested := ports.Nonce{Minute: 1, Bucket: 1, Hash: round}
			var winners atomic.Int64
			var group errgroup.Group
			for i := range int64(8) {
				query := ports.BatchQuery{Nonces: []ports.Nonce{{Minute: 1, Hash: round*8 + i}, contested}}
				group.Go(func() error {
					return []ports.Database{db, other}[i%2].Batches().Commit(t.Context(), query, func(view ports.BatchView) (ports.BatchChange, error) {
						if view.Inserted[contested] {
							winners.Add(1)
						}
						return ports.BatchChange{}, nil
					})
				})
			}
			succeeds(t, group.Wait())
			yields[int64](t, 1)(winners.Load(), nil)
		}
	})
}

// Each batch must see the head, and the records, of the one that it waited for.
func TestBatchesThatWaitSeeEachOther(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		const batches = 24
		addPools(t, db)
		query := ports.BatchQuery{Pools: []ports.PoolID{firstPool}, Wait: true}
		for seq := range ports.Seq(batches) {
			query.Records = append(query.Records, recordAt(firstPool, seq+1, "").ID)
		}
		var group errgroup.Group
		for i := range batches {
			group.Go(func() error {
				return []ports.Database{db, other}[i%2].Batches().Commit(t.Context(), query, func(view ports.BatchView) (ports.BatchChange, error) {
					head := view.Pools[firstPool].Heads.Log.Seq
					yields(t, int(head))(len(view.Stored), nil)
					return ports.BatchChange{Appends: []ports.LogAppend{{Pool: firstPool, Records: []ports.Record{recordAt(firstPool, head+1, "x")}}}}, nil
				})
			})
		}
		succeeds(t, group.Wait())
		expectPoolState(t, db, ports.PoolState{ID: firstPool, Heads: ports.Heads{Log: recordAt(firstPool, batches, "").Cursor}})
	})
}

// SQLite is exempt: it has one writer, and so no lock on a single pool.
func TestBatchSkipsOrAwaitsALockedPool(t *testing.T) {
	t.Parallel()
	testdb.EachPostgres(t, func(t *testing.T, engine testdb.Engine) {
		ctx, url := t.Context(), engine.URL(t)
		db, other := testdb.OpenURL(t, url, ports.RolePool), testdb.OpenURL(t, url)
		addPools(t, db)
		query := ports.BatchQuery{Pools: []ports.PoolID{firstPool, secondPool}}
		changed := ports.PoolState{ID: firstPool, Changes: 7}
		var waiter errgroup.Group
		updatePool(t, db, func(tx ports.PoolTx) error {
			yields(t, map[ports.PoolID]ports.PoolState{secondPool: {ID: secondPool}})(commitBatch(t, other, query, ports.BatchChange{}).Pools, nil)
			query.Wait = true
			waiter.Go(func() error {
				return other.Batches().Commit(ctx, query, func(view ports.BatchView) (ports.BatchChange, error) {
					yields(t, changed)(view.Pools[firstPool], nil)
					return ports.BatchChange{}, nil
				})
			})
			return errors.Join(testdb.AwaitLockWait(t, url), tx.PutState(ctx, changed))
		})
		succeeds(t, waiter.Wait())
	})
}
