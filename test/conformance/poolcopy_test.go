package conformance

import (
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

// fillPool gives a pool rows of each kind, changed at 1, 2 and 2, and returns
// them in the order of their change and key.
func fillPool(t *testing.T, db ports.Database, pool ports.PoolID) (rows ports.ChangedRows) {
	t.Helper()
	ctx := t.Context()
	for i, key := range []byte{3, 1, 2} {
		change := ports.Change(min(i+1, 2))
		rows.Entries = append(rows.Entries, ports.ChainEntry{Number: int64(key), Entry: []byte(awkwardLabel), Changed: change})
		rows.Devices = append(rows.Devices, ports.Device{Key: ports.PublicKey{key}, Role: ports.Writer, Changed: change})
		rows.Offers = append(rows.Offers, ports.Offer{
			Locator: ports.PublicKey{key}, ExpiresAt: someTime, State: ports.OfferClaimed, Claim: []byte{key}, Changed: change,
		})
		record := recordAt(pool, ports.Seq(key), "rewritten")
		record.Changed = change
		rows.Records = append(rows.Records, record)
	}
	succeeds(t, db.Pools().Update(ctx, pool, func(_ ports.PoolState, tx ports.PoolTx) error {
		err := tx.AddRecords(ctx, logOf(pool, "a", "b", "c", "d").Records)
		for _, i := range []int{2, 0, 1} {
			err = errors.Join(err, tx.PutEntry(ctx, rows.Entries[i]), tx.PutDevice(ctx, rows.Devices[i]), tx.PutOffer(ctx, rows.Offers[i]), tx.RewriteRecord(ctx, rows.Records[i]))
		}
		return err
	}))
	return rows
}

func expectChanged(t *testing.T, db ports.Database, pool ports.PoolID, after, last ports.Change, want ports.ChangedRows) {
	t.Helper()
	viewPool(t, db, pool, func(_ ports.PoolState, view ports.PoolView) {
		got, err := view.Changed(t.Context(), after, last)
		yields(t, want.Entries)(got.Entries, err)
		yields(t, want.Devices)(got.Devices, err)
		yields(t, want.Offers)(got.Offers, err)
		yields(t, want.Records)(got.Records, err)
	})
}

func TestPoolListsWhatChanged(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		addPools(t, db)
		rows := fillPool(t, db, firstPool)
		fillPool(t, db, secondPool)
		part := func(from, to int) ports.ChangedRows {
			return ports.ChangedRows{Entries: rows.Entries[from:to], Devices: rows.Devices[from:to], Offers: rows.Offers[from:to], Records: rows.Records[from:to]}
		}
		expectChanged(t, other, firstPool, 0, math.MaxInt64, rows)
		expectChanged(t, other, firstPool, 0, 1, part(0, 1))
		expectChanged(t, other, firstPool, 1, 2, part(1, 3))
		expectChanged(t, other, firstPool, 2, 3, ports.ChangedRows{})
	})
}

func TestPoolCopyIsEmptiedAlone(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		rows, neighbour := fillPool(t, db, firstPool), fillPool(t, db, secondPool)
		marked := ports.PoolState{ID: firstPool, Mark: ports.MoveMark{Generation: 1 << 52, Attempt: 2, Phase: 3}}
		updatePool(t, db, func(tx ports.PoolTx) error {
			return errors.Join(tx.DeleteRecords(ctx, 1, 3), tx.DeleteMembers(ctx), tx.RewriteRecord(ctx, rows.Records[0]), tx.PutState(ctx, marked))
		})
		expectPoolState(t, other, marked)
		expectChanged(t, other, firstPool, 0, 2, ports.ChangedRows{Records: rows.Records[1:2]})
		expectChanged(t, other, secondPool, 0, 2, neighbour)
		viewPool(t, other, firstPool, func(_ ports.PoolState, view ports.PoolView) {
			yields(t, []ports.Record{rows.Records[1], recordAt(firstPool, 4, "d")})(view.Records(ctx, 0, math.MaxInt64))
		})
	})
}

// A driver may take another way for many records than for few.
func TestPoolAddsRecordsAsNeverRewritten(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		var stored []ports.Record
		for _, count := range []int{1, 1000} {
			var batch []ports.Record
			for range count {
				record := recordAt(firstPool, ports.Seq(len(stored)+1), awkwardLabel)
				binary.BigEndian.PutUint32(record.ID[4:], uint32(len(stored)))
				stored = append(stored, record)
				record.Changed = 1
				batch = append(batch, record)
			}
			updatePool(t, db, func(tx ports.PoolTx) error { return tx.AddRecords(ctx, batch) })
			failsWith(t, db.Pools().Update(ctx, firstPool, func(_ ports.PoolState, tx ports.PoolTx) error { return tx.AddRecords(ctx, batch) }), ports.ErrRowTaken)
		}
		expectPoolState(t, other, ports.PoolState{ID: firstPool})
		viewPool(t, other, firstPool, func(_ ports.PoolState, view ports.PoolView) { yields(t, stored)(view.Records(ctx, 0, math.MaxInt64)) })
	})
}
