package conformance

import (
	"errors"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestStatisticsFollowTheRoutes(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		registerShards(t, db)
		here := []ports.PoolStatistics{{Pool: firstPool, Label: awkwardLabel, Records: 1 << 40, Devices: 2}, {Pool: secondPool}, {Pool: ports.PoolID{0xff}, Records: 3}}
		elsewhere, unrouted := ports.PoolStatistics{Pool: ports.PoolID{3}, Records: 4}, ports.PoolStatistics{Pool: ports.PoolID{4}, Records: 5}
		updateControl(t, db, func(tx ports.ControlTx) error {
			err := tx.Routes.PutPool(ctx, elsewhere.Pool, ports.Route{Shard: "aa"})
			for _, pool := range here {
				err = errors.Join(err, tx.Routes.PutPool(ctx, pool.Pool, ports.Route{Shard: "a-z"}))
			}
			return errors.Join(err, tx.Statistics.Put(ctx, nil),
				tx.Statistics.Put(ctx, []ports.PoolStatistics{{Pool: firstPool, Label: "old"}, elsewhere, unrouted}),
				tx.Statistics.Put(ctx, []ports.PoolStatistics{here[2], here[0]}))
		})
		viewControl(t, other, func(tx ports.ControlTx) {
			yields(t, here)(tx.Statistics.Routed(ctx, "a-z", ports.PoolID{}, 10))
			yields(t, []ports.RoutedPool{{PoolStatistics: here[1], Shard: "a-z"}, {PoolStatistics: elsewhere, Shard: "aa"}})(tx.Statistics.List(ctx, firstPool, 2))
			yields(t, []ports.RoutedPool{{PoolStatistics: here[2], Shard: "a-z"}})(tx.Statistics.List(ctx, elsewhere.Pool, 2))
			yields(t, here[1:2])(tx.Statistics.Routed(ctx, "a-z", firstPool, 1))
			yields[[]ports.PoolStatistics](t, nil)(tx.Statistics.Routed(ctx, "a_b", ports.PoolID{}, 10))
		})
	})
}

func TestPoolsAreCountedWhereTheyServe(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		addPools(t, db)
		updatePool(t, db, func(tx ports.PoolTx) error {
			return errors.Join(
				tx.PutState(ctx, ports.PoolState{Fence: servingFence, Label: awkwardLabel, Heads: ports.Heads{Log: ports.Cursor{Seq: 7}}}),
				tx.PutDevice(ctx, ports.Device{Key: ports.PublicKey{1}, Role: ports.Owner}),
				tx.PutDevice(ctx, ports.Device{Key: ports.PublicKey{2}, Role: ports.Removed}))
		})
		counted := []ports.PoolStatistics{{Pool: firstPool, Label: awkwardLabel, Records: 7, Devices: 1}}
		yields(t, counted)(other.Pools().Count(ctx, ports.PoolID{}, secondPool))
		yields(t, counted)(other.Pools().Count(ctx, ports.PoolID{}, firstPool))
		yields[[]ports.PoolStatistics](t, nil)(other.Pools().Count(ctx, firstPool, secondPool))
	})
}
