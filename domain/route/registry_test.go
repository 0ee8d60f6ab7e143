package route_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

var (
	onlyPools  = []ports.Role{ports.RolePool}
	onlyReplay = []ports.Role{ports.RoleReplay}
)

// relay is a control database, and a configuration that a test edits.
type relay struct {
	*route.Shards
	t      *testing.T
	layout ports.RelayDatabases
	opens  func(ports.ShardConfig) // is told of each opening
}

func newRelay(t *testing.T) *relay {
	t.Helper()
	r := &relay{t: t, layout: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)}}, opens: func(ports.ShardConfig) {}}
	open := func(_ context.Context, shard ports.ShardConfig) (ports.Database, error) {
		r.opens(shard)
		return testdb.OpenURL(t, shard.URL, shard.Roles...), nil
	}
	var err error
	r.Shards, err = route.OpenShards(t.Context(), func() (ports.RelayDatabases, error) { return r.layout, nil }, open, ports.SystemClock{})
	r.want(err, nil)
	return r
}

func (r *relay) want(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r *relay) configure(name ports.ShardName, url ports.DatabaseURL, roles []ports.Role) {
	others := slices.DeleteFunc(slices.Clone(r.layout.Shards), func(c ports.ShardConfig) bool { return c.Name == name })
	r.layout.Shards = slices.Concat(others, []ports.ShardConfig{{Name: name, Roles: roles, DatabaseConfig: ports.DatabaseConfig{URL: url}}})
}

func (r *relay) register(names ...ports.ShardName) error { return r.Register(r.t.Context(), names) }

func (r *relay) add(name ports.ShardName, roles []ports.Role) ports.DatabaseURL {
	r.t.Helper()
	url := testdb.SQLite.URL(r.t)
	r.configure(name, url, roles)
	r.want(r.register(name), nil)
	return url
}

// wantShards takes each shard as "name pool-state replay-state".
func (r *relay) wantShards(want ...string) {
	r.t.Helper()
	shards, err := r.List(r.t.Context())
	got := ports.Map(shards, func(s ports.Shard) string { return string(s.Name) + " " + string(s.Pool) + " " + string(s.Replay) })
	if err != nil || !slices.Equal(got, want) {
		r.t.Errorf("the shards are %q, %v\nwant %q", got, err, want)
	}
}

func (r *relay) update(work func(context.Context, ports.ControlTx) error) error {
	return r.Control().Update(r.t.Context(), func(tx ports.ControlTx) error { return work(r.t.Context(), tx) })
}

func TestOnlyTheFirstShardOfARoleDrainsControl(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	r.add("a", onlyPools)
	r.wantShards("a active none", "control draining active")
	r.want(r.register(ports.ControlShard), nil)
	r.add("b", route.ShardRoles)
	r.wantShards("a active none", "b active active", "control active draining")
}

func TestOneDatabaseCannotHaveTwoNames(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	url := testdb.SQLite.URL(t)
	r.configure("a", url, onlyPools)
	r.configure("b", url, onlyReplay)
	r.want(r.register("a", "b"), route.ErrShardIdentity)
	r.wantShards("control active active")
	r.want(r.register("a"), nil)
	r.want(r.register("b"), route.ErrShardIdentity)
	r.wantShards("a active none", "control draining active")
}

func TestAnotherRelaysShardIsRefused(t *testing.T) {
	t.Parallel()
	r, other := newRelay(t), newRelay(t)
	url := other.add("a", onlyPools)
	for _, roles := range [][]ports.Role{onlyPools, onlyReplay} {
		r.configure("a", url, roles)
		r.want(r.register("a"), route.ErrShardIdentity)
	}
	r.wantShards("control active active")
	other.want(other.Probe(t.Context(), "a", ports.RolePool), nil)
}

func TestANameThatReachesAnotherDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	own, sibling := r.add("a", onlyPools), r.add("b", onlyPools)
	for _, url := range []ports.DatabaseURL{testdb.SQLite.URL(t), sibling} {
		r.configure("a", url, onlyPools)
		r.want(r.register("a"), route.ErrShardIdentity)
		err := r.Probe(t.Context(), "a", ports.RolePool)
		r.want(err, route.ErrShardIdentity)
		if !ports.Classify(err).Kind.Retryable() {
			t.Errorf("a request would not be tried again after %v", err)
		}
		r.want(r.Probe(t.Context(), "b", ports.RolePool), nil)
	}
	r.configure("a", own, onlyPools)
	r.want(r.Reload(), nil)
	r.want(r.Probe(t.Context(), "a", ports.RolePool), nil)
}

func TestAChangeWhileAShardOpensIsTakenUp(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	r.add("a", onlyPools)
	elsewhere := testdb.SQLite.URL(t)
	r.opens = func(ports.ShardConfig) {
		r.configure("a", elsewhere, onlyPools)
		_ = r.Reload()
	}
	r.want(r.Probe(t.Context(), "a", ports.RolePool), nil)
	r.want(r.Reload(), nil)
	r.want(r.Probe(t.Context(), "a", ports.RolePool), route.ErrShardIdentity)
}

func TestAShardInUseKeepsItsRole(t *testing.T) {
	t.Parallel()
	pool := ports.PoolID{1}
	for name, use := range map[string]struct {
		kept []ports.Role
		put  func(context.Context, ports.ControlTx) error
	}{
		"pool": {onlyReplay, func(ctx context.Context, tx ports.ControlTx) error {
			return tx.Routes.PutPool(ctx, pool, ports.Route{Shard: "a"})
		}},
		"creation": {onlyReplay, func(ctx context.Context, tx ports.ControlTx) error {
			return tx.Provisions.Put(ctx, ports.Provision{Pool: pool, Shard: "a", Genesis: []byte{1}})
		}},
		"pool on its way": {onlyReplay, func(ctx context.Context, tx ports.ControlTx) error {
			return tx.Moves.Put(ctx, ports.Move{ID: 1, Pool: &pool, Source: ports.ControlShard, Destination: "a", State: ports.MoveCopying})
		}},
		"bucket": {onlyPools, func(ctx context.Context, tx ports.ControlTx) error {
			return tx.Routes.PutBuckets(ctx, []ports.BucketRoute{{Bucket: 7, Route: ports.Route{Shard: "a"}}})
		}},
		"buckets on their way": {onlyPools, func(ctx context.Context, tx ports.ControlTx) error {
			return tx.Moves.Put(ctx, ports.Move{ID: 1, Source: ports.ControlShard, Destination: "a", State: ports.MoveCopying})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRelay(t)
			url := r.add("a", route.ShardRoles)
			r.want(r.register(ports.ControlShard), nil)
			r.want(r.update(use.put), nil)
			r.configure("a", url, use.kept)
			r.want(r.register("a"), route.ErrNotEmpty)
			r.want(r.update(func(ctx context.Context, tx ports.ControlTx) error { return route.CheckRemovable(ctx, tx, "a") }), route.ErrNotEmpty)
			r.wantShards("a active active", "control active active")
			// The other role is empty, and can go.
			r.configure("a", url, slices.DeleteFunc(slices.Clone(route.ShardRoles), func(role ports.Role) bool { return role == use.kept[0] }))
			r.want(r.register("a"), nil)
		})
	}
}

func TestTheLastActiveShardOfARoleStays(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	removable := func(name ports.ShardName) error {
		return r.update(func(ctx context.Context, tx ports.ControlTx) error { return route.CheckRemovable(ctx, tx, name) })
	}
	r.want(r.Drain(t.Context(), ports.ControlShard, onlyPools), route.ErrLastShard)
	url := r.add("a", route.ShardRoles)
	r.want(r.Drain(t.Context(), "a", onlyReplay), route.ErrLastShard)
	r.want(removable("a"), route.ErrLastShard)
	r.configure("a", url, onlyPools)
	r.want(r.register("a"), route.ErrLastShard)
	r.wantShards("a active active", "control draining draining")

	r.add("b", route.ShardRoles)
	r.want(r.Drain(t.Context(), "a", route.ShardRoles), nil)
	r.want(removable("a"), nil)
	r.want(removable(ports.ControlShard), route.ErrNotEmpty)
	r.want(removable("c"), route.ErrShardUnknown)
}
