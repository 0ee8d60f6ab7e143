package conformance

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/ports"
)

func updateControl(t *testing.T, db ports.Database, work func(ports.ControlTx) error) {
	t.Helper()
	succeeds(t, db.Control().Update(t.Context(), work))
}

func viewControl(t *testing.T, db ports.Database, look func(ports.ControlTx)) {
	t.Helper()
	succeeds(t, db.Control().View(t.Context(), func(tx ports.ControlTx) error {
		look(tx)
		return nil
	}))
}

// registerShards returns shards in the order of their names' bytes, which is not
// a locale's.
func registerShards(t *testing.T, db ports.Database) []ports.Shard {
	t.Helper()
	shards := []ports.Shard{
		{Name: "a-z", ID: ports.UniqueID{3}, Pool: ports.ShardActive, Replay: ports.ShardNone},
		{Name: "a_b", ID: ports.UniqueID{2}, Pool: ports.ShardDraining, Replay: ports.ShardActive},
		{Name: "aa", ID: ports.UniqueID{1}, Pool: ports.ShardNone, Replay: ports.ShardDraining},
	}
	updateControl(t, db, func(tx ports.ControlTx) error {
		ctx := t.Context()
		return errors.Join(tx.Registry.PutShard(ctx, shards[2]), tx.Registry.PutShard(ctx, shards[0]), tx.Registry.PutShard(ctx, shards[1]))
	})
	return shards
}

func TestControlRegistry(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		shards := registerShards(t, db)
		shards[0].Pool = ports.ShardDraining
		identity := ports.RelayIdentity{ID: ports.UniqueID{1}, Incarnation: ports.Incarnation{2}}
		updateControl(t, db, func(tx ports.ControlTx) error {
			failsWith(t, errorOf(tx.Registry.Identity(ctx)), ports.ErrNoRow)
			return errors.Join(tx.Registry.PutIdentity(ctx, ports.RelayIdentity{}), tx.Registry.PutIdentity(ctx, identity), tx.Registry.PutShard(ctx, shards[0]))
		})
		err := db.Control().Update(ctx, func(tx ports.ControlTx) error {
			return tx.Registry.PutShard(ctx, ports.Shard{Name: "alias", ID: shards[0].ID})
		})
		failsWith(t, err, ports.ErrRowTaken)
		viewControl(t, other, func(tx ports.ControlTx) {
			yields(t, identity)(tx.Registry.Identity(ctx))
			yields(t, shards)(tx.Registry.Shards(ctx))
		})
	})
}

func TestControlRoutes(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		shards := registerShards(t, db)
		first, moved := ports.Route{Shard: shards[0].Name, Generation: 1}, ports.Route{Shard: shards[1].Name, Generation: 1 << 52}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(
				tx.Routes.PutPool(ctx, ports.PoolID{1}, first), tx.Routes.PutPool(ctx, ports.PoolID{2}, first), tx.Routes.PutPool(ctx, ports.PoolID{2}, moved),
				tx.Routes.PutBuckets(ctx, []ports.BucketRoute{{Bucket: 4095, Route: first}, {Bucket: 7, Route: first}, {Bucket: 0, Route: first}}),
				tx.Routes.PutBuckets(ctx, []ports.BucketRoute{{Bucket: 7, Route: moved}}), tx.Routes.PutBuckets(ctx, nil),
			)
		})
		viewControl(t, other, func(tx ports.ControlTx) {
			yields(t, moved)(tx.Routes.Pool(ctx, ports.PoolID{2}))
			failsWith(t, errorOf(tx.Routes.Pool(ctx, ports.PoolID{3})), ports.ErrNoRow)
			all := []ports.BucketRoute{{Bucket: 0, Route: first}, {Bucket: 7, Route: moved}, {Bucket: 4095, Route: first}}
			yields(t, all)(tx.Routes.Buckets(ctx, ports.AllBuckets))
			yields(t, all[1:2])(tx.Routes.Buckets(ctx, ports.BucketRange{First: 7, Last: 7}))
			yields(t, map[ports.ShardName]ports.RouteCount{
				shards[0].Name: {Pools: 1, Buckets: 2}, shards[1].Name: {Pools: 1, Buckets: 1}, shards[2].Name: {},
			})(tx.Routes.Counts(ctx))
		})
	})
}

func TestControlGrants(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx, at := t.Context(), time.UnixMilli(1_800_000_000_123).UTC()
		older := ports.Grant{Key: ports.PublicKey{9}, Operator: true, Revoked: true, IssuedAt: at, ExpiresAt: at}
		newer := ports.Grant{Key: ports.PublicKey{1}, Label: awkwardLabel, IssuedAt: at.Add(time.Millisecond), ExpiresAt: at.Add(time.Hour)}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Grants.Put(ctx, newer), tx.Grants.Put(ctx, older))
		})
		updateControl(t, other, func(tx ports.ControlTx) error {
			yields(t, newer)(tx.Grants.Get(ctx, newer.Key))
			failsWith(t, errorOf(tx.Grants.Get(ctx, ports.PublicKey{})), ports.ErrNoRow)
			newer.Pool = &ports.PoolID{5}
			return tx.Grants.Put(ctx, newer)
		})
		viewControl(t, db, func(tx ports.ControlTx) { yields(t, []ports.Grant{older, newer})(tx.Grants.List(ctx)) })
	})
}

func TestControlProvisions(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx, shard := t.Context(), registerShards(t, db)[0].Name
		kept := ports.Provision{Pool: ports.PoolID{1}, Shard: shard, Genesis: []byte{0, 0xff}, Label: awkwardLabel}
		done := ports.Provision{Pool: ports.PoolID{2}, Shard: shard, Genesis: []byte{1}}
		updateControl(t, db, func(tx ports.ControlTx) error {
			return errors.Join(tx.Provisions.Put(ctx, kept), tx.Provisions.Put(ctx, done))
		})
		updateControl(t, other, func(tx ports.ControlTx) error {
			yields(t, done)(tx.Provisions.Get(ctx, done.Pool))
			return errors.Join(tx.Provisions.Delete(ctx, done.Pool), tx.Provisions.Delete(ctx, done.Pool))
		})
		viewControl(t, db, func(tx ports.ControlTx) {
			failsWith(t, errorOf(tx.Provisions.Get(ctx, done.Pool)), ports.ErrNoRow)
			yields(t, []ports.Provision{kept})(tx.Provisions.List(ctx))
		})
	})
}

func TestControlTransactions(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		ctx := t.Context()
		put := func(tx ports.ControlTx) error { return tx.Grants.Put(ctx, ports.Grant{}) }
		failsWith(t, db.Control().Update(ctx, func(tx ports.ControlTx) error { return errors.Join(put(tx), errChangedMind) }), errChangedMind)
		if db.Control().View(ctx, put) == nil {
			t.Error("a view wrote")
		}
		viewControl(t, db, func(tx ports.ControlTx) {
			yields[[]ports.Grant](t, nil)(tx.Grants.List(ctx))
			updateControl(t, other, put)
			yields[[]ports.Grant](t, nil)(tx.Grants.List(ctx))
		})
	})
}

func TestControlUpdatesRunOneAtATime(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, other ports.Database) {
		const updates = 24
		ctx := t.Context()
		var group errgroup.Group
		for i := range updates {
			group.Go(func() error {
				return []ports.Database{db, other}[i%2].Control().Update(ctx, func(tx ports.ControlTx) error {
					grants, err := tx.Grants.List(ctx)
					return errors.Join(err, tx.Grants.Put(ctx, ports.Grant{Key: ports.PublicKey{byte(len(grants))}}))
				})
			})
		}
		succeeds(t, group.Wait())
		viewControl(t, db, func(tx ports.ControlTx) {
			grants, err := tx.Grants.List(ctx)
			yields(t, updates)(len(grants), err)
		})
	})
}
