package conformance

import (
	"errors"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

func TestSignInTable(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		link := ports.SignIn{Hash: ports.Hash{9}, Link: true, Token: ports.PublicKey{1}, ExpiresAt: someTime}
		browser := ports.SignIn{Hash: ports.Hash{1}, Token: ports.PublicKey{2}, ExpiresAt: someTime.Add(time.Millisecond)}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.SignIns.Add(ctx, browser), tx.SignIns.Add(ctx, link))
		})
		updateControl(t, other, func(tx ports.ControlTx) error {
			yields(t, link)(tx.SignIns.Get(ctx, link.Hash))
			yields(t, []ports.SignIn{link, browser})(tx.SignIns.List(ctx))
			return errors.Join(tx.SignIns.Delete(ctx, link.Hash), tx.SignIns.Delete(ctx, ports.Hash{}))
		})
		viewControl(t, db, func(tx ports.ControlTx) {
			failsWith(t, errorOf(tx.SignIns.Get(ctx, link.Hash)), ports.ErrNoRow)
			yields(t, []ports.SignIn{browser})(tx.SignIns.List(ctx))
		})
	})
}

func TestTrafficLog(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		first := ports.TrafficMinute{Start: someTime, Served: 1 << 40, Refused: 2, Failed: 3, Latencies: []byte{0, 0xff}}
		second := ports.TrafficMinute{Start: someTime.Add(time.Minute), Served: 1, Latencies: []byte{1}}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Traffic.Put(ctx, second), tx.Traffic.Put(ctx, ports.TrafficMinute{Start: someTime, Latencies: []byte{}}), tx.Traffic.Put(ctx, first))
		})
		updateControl(t, other, func(tx ports.ControlTx) error {
			yields(t, []ports.TrafficMinute{first, second})(tx.Traffic.Since(ctx, first.Start))
			yields(t, []ports.TrafficMinute{second})(tx.Traffic.Since(ctx, second.Start))
			return tx.Traffic.Prune(ctx, second.Start)
		})
		viewControl(t, db, func(tx ports.ControlTx) { yields(t, []ports.TrafficMinute{second})(tx.Traffic.Since(ctx, time.Time{})) })
	})
}

func TestGrantsPageThroughOneInstant(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, _ ports.Database) {
		ctx := t.Context()
		grant := func(key byte, at time.Time) ports.Grant {
			return ports.Grant{Key: ports.PublicKey{key}, IssuedAt: at, ExpiresAt: at}
		}
		newest, tied, tiedBelow := grant(1, someTime.Add(time.Millisecond)), grant(0xf0, someTime), grant(2, someTime)
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Grants.Put(ctx, tiedBelow), tx.Grants.Put(ctx, newest), tx.Grants.Put(ctx, tied))
		})
		viewControl(t, db, func(tx ports.ControlTx) {
			yields(t, []ports.Grant{newest, tied})(tx.Grants.Before(ctx, grant(0, someTime.Add(time.Hour)), 2))
			yields(t, []ports.Grant{tiedBelow})(tx.Grants.Before(ctx, tied, 2))
		})
	})
}

func TestShardStatistics(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		sums := ports.ShardStatistics{Records: 1 << 40, Devices: 2, CountedAt: someTime}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Statistics.PutShard(ctx, "a", ports.ShardStatistics{}), tx.Statistics.PutShard(ctx, "a", sums))
		})
		viewControl(t, other, func(tx ports.ControlTx) {
			yields(t, map[ports.ShardName]ports.ShardStatistics{"a": sums})(tx.Statistics.Shards(ctx))
		})
	})
}

func TestOnlyAFileHasAFootprint(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, _ ports.Database) {
		registerShards(t, db)
		size, err := db.Footprint(t.Context())
		succeeds(t, err)
		if db.Dialect() == ports.Postgres {
			yields(t, ports.Footprint{})(size, nil)
		} else if size.Page == 0 || size.File < 10*size.Page || size.File%size.Page != 0 || size.Log < size.Page || size.Free >= size.File {
			t.Errorf("the footprint is %+v", size)
		}
	})
}
