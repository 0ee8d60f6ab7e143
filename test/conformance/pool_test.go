package conformance

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
)

// Each test's rows go to the first pool. The second shows that they stay there.
var firstPool, secondPool = ports.PoolID{1}, ports.PoolID{2}

func addPools(t *testing.T, db ports.Database) {
	t.Helper()
	succeeds(t, db.Pools().Add(t.Context(), firstPool), db.Pools().Add(t.Context(), secondPool))
}

func updatePool(t *testing.T, db ports.Database, work func(ports.PoolTx) error) {
	t.Helper()
	succeeds(t, db.Pools().Update(t.Context(), firstPool, func(_ ports.PoolState, tx ports.PoolTx) error { return work(tx) }))
}

func viewPool(t *testing.T, db ports.Database, pool ports.PoolID, look func(ports.PoolState, ports.PoolView)) {
	t.Helper()
	succeeds(t, db.Pools().View(t.Context(), pool, func(state ports.PoolState, view ports.PoolView) error {
		look(state, view)
		return nil
	}))
}

func expectPoolState(t *testing.T, db ports.Database, want ports.PoolState) {
	t.Helper()
	viewPool(t, db, want.ID, func(state ports.PoolState, _ ports.PoolView) { yields(t, want)(state, nil) })
}

func TestPoolState(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		failsWith(t, db.Pools().View(ctx, firstPool, func(ports.PoolState, ports.PoolView) error { return nil }), ports.ErrNoRow)
		failsWith(t, db.Pools().Update(ctx, firstPool, func(ports.PoolState, ports.PoolTx) error { return nil }), ports.ErrNoRow)
		addPools(t, db)
		state := ports.PoolState{
			ID: firstPool, Fence: ports.Fence{Serving: true, Generation: 1 << 40}, Label: awkwardLabel, Epoch: ports.Hash{1}, RotationDue: true, Changes: 2,
			Heads: ports.Heads{Log: ports.Cursor{Seq: 3, Digest: ports.Hash{4}}, Chain: ports.ChainHead{Length: 5, Hash: ports.Hash{6}}},
		}
		updatePool(t, db, func(tx ports.PoolTx) error { return tx.PutState(ctx, state) })
		addPools(t, db)
		expectPoolState(t, other, state)
		expectPoolState(t, other, ports.PoolState{ID: secondPool})
	})
}

func TestPoolEntries(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		entries := []ports.ChainEntry{{Number: 1, Entry: []byte{1}, Changed: 1}, {Number: 2, Entry: []byte(awkwardLabel), Changed: 4}, {Number: 3, Entry: make([]byte, 2<<20), Changed: 3}}
		updatePool(t, db, func(tx ports.PoolTx) error {
			replaced := ports.ChainEntry{Number: 2, Entry: []byte{2}}
			return errors.Join(tx.PutEntry(ctx, entries[2]), tx.PutEntry(ctx, replaced), tx.PutEntry(ctx, entries[1]), tx.PutEntry(ctx, entries[0]))
		})
		viewPool(t, other, firstPool, func(_ ports.PoolState, view ports.PoolView) {
			yields(t, entries[:2])(view.Entries(ctx, 0, 2))
			yields(t, []int64{int64(len(awkwardLabel)), 2 << 20})(view.EntrySizes(ctx, 1, 1000))
			yields(t, entries[3:])(view.Entries(ctx, 3, 1000))
		})
		viewPool(t, other, secondPool, func(_ ports.PoolState, view ports.PoolView) {
			yields[[]ports.ChainEntry](t, nil)(view.Entries(ctx, 0, 9))
			yields[[]int64](t, nil)(view.EntrySizes(ctx, 0, 9))
		})
	})
}

func TestPoolDevices(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		devices := []ports.Device{{Key: ports.PublicKey{2}, Role: ports.Owner, Changed: 2}, {Key: ports.PublicKey{1}, Role: ports.Removed, Suspended: true, Changed: 3}}
		updatePool(t, db, func(tx ports.PoolTx) error {
			replaced := ports.Device{Key: devices[1].Key, Role: ports.Writer, Changed: 1}
			return errors.Join(tx.PutDevice(ctx, replaced), tx.PutDevice(ctx, devices[0]), tx.PutDevice(ctx, devices[1]))
		})
		viewPool(t, other, firstPool, func(_ ports.PoolState, view ports.PoolView) {
			yields(t, devices)(view.Devices(ctx, 0))
			yields(t, devices[1:])(view.Devices(ctx, 2))
		})
		viewPool(t, other, secondPool, func(_ ports.PoolState, view ports.PoolView) { yields[[]ports.Device](t, nil)(view.Devices(ctx, 0)) })
	})
}

func TestPoolOffers(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx, now := t.Context(), time.UnixMilli(1_800_000_000_123).UTC()
		addPools(t, db)
		soon := now.Add(time.Millisecond)
		claimed := ports.Offer{
			Locator: ports.PublicKey{1}, Sponsor: ports.PublicKey{8}, ExpiresAt: soon,
			State: ports.OfferClaimed, Claimant: ports.PublicKey{9}, Claim: []byte(awkwardLabel), Changed: 5,
		}
		updatePool(t, db, func(tx ports.PoolTx) error {
			return errors.Join(
				tx.PutOffer(ctx, ports.Offer{Locator: claimed.Locator, ExpiresAt: now, State: ports.OfferOpen, Changed: 1}),
				tx.PutOffer(ctx, ports.Offer{Locator: ports.PublicKey{2}, ExpiresAt: soon, State: ports.OfferOpen, Changed: 2}),
				tx.PutOffer(ctx, ports.Offer{Locator: ports.PublicKey{3}, ExpiresAt: now, State: ports.OfferOpen, Changed: 3}),
				tx.PutOffer(ctx, ports.Offer{Locator: ports.PublicKey{4}, ExpiresAt: soon, State: ports.OfferAccepted, Changed: 4}),
				tx.PutOffer(ctx, claimed),
			)
		})
		viewPool(t, other, firstPool, func(_ ports.PoolState, view ports.PoolView) {
			yields(t, claimed)(view.Offer(ctx, claimed.Locator))
			live, err := view.LiveOffers(ctx, now)
			yields(t, []ports.PublicKey{{2}, {1}})(ports.Map(live, func(offer ports.Offer) ports.PublicKey { return offer.Locator }), err)
		})
		viewPool(t, other, secondPool, func(_ ports.PoolState, view ports.PoolView) {
			failsWith(t, errorOf(view.Offer(ctx, claimed.Locator)), ports.ErrNoRow)
			yields[[]ports.Offer](t, nil)(view.LiveOffers(ctx, now))
		})
	})
}

func TestPoolLog(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		log := logOf(firstPool, "one", awkwardLabel, "three")
		commitBatch(t, db, ports.BatchQuery{Pools: []ports.PoolID{firstPool}}, ports.BatchChange{Appends: []ports.LogAppend{log}})
		viewPool(t, other, firstPool, func(_ ports.PoolState, view ports.PoolView) {
			yields(t, log.Records[1:2])(view.Records(ctx, 1, 2))
			yields(t, []int64{int64(len(awkwardLabel)), 5})(view.RecordSizes(ctx, 1, 1000))
			yields(t, log.Head().Digest)(view.Digest(ctx, 3))
			failsWith(t, errorOf(view.Digest(ctx, 4)), ports.ErrNoRow)
		})
		viewPool(t, other, secondPool, func(_ ports.PoolState, view ports.PoolView) {
			yields[[]ports.Record](t, nil)(view.Records(ctx, 0, 9))
			yields[[]int64](t, nil)(view.RecordSizes(ctx, 0, 9))
			failsWith(t, errorOf(view.Digest(ctx, 1)), ports.ErrNoRow)
		})
	})
}

func TestPoolTransactions(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		put := func(tx ports.PoolTx) error { return tx.PutDevice(ctx, ports.Device{Role: ports.Owner, Changed: 1}) }
		err := db.Pools().Update(ctx, firstPool, func(_ ports.PoolState, tx ports.PoolTx) error { return errors.Join(put(tx), errChangedMind) })
		failsWith(t, err, errChangedMind)
		viewPool(t, db, firstPool, func(_ ports.PoolState, view ports.PoolView) {
			updatePool(t, other, put)
			yields[[]ports.Device](t, nil)(view.Devices(ctx, 0))
		})
	})
}

func TestPoolUpdatesRunOneAtATime(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		const updates = 24
		addPools(t, db)
		var group errgroup.Group
		for i := range updates {
			group.Go(func() error {
				return []ports.Database{db, other}[i%2].Pools().Update(t.Context(), firstPool, func(state ports.PoolState, tx ports.PoolTx) error {
					state.Changes++
					return tx.PutState(t.Context(), state)
				})
			})
		}
		succeeds(t, group.Wait())
		expectPoolState(t, db, ports.PoolState{ID: firstPool, Changes: updates})
	})
}
