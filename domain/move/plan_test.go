package move_test

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

var names = []ports.ShardName{"a", "b", "c", "d", ports.ControlShard}

const pools = 40

// site is a control database with routes to shards that a plan never opens.
type site struct {
	*move.Mover
	t       *testing.T
	control ports.ControlStore
	active  []ports.ShardName
	pools   map[ports.PoolID]ports.ShardName
	buckets map[ports.Bucket]ports.ShardName
}

func newSite(t *testing.T) *site {
	layout := func() (ports.RelayDatabases, error) { return ports.RelayDatabases{}, nil }
	open := func(_ context.Context, shard ports.ShardConfig) (ports.Database, error) {
		return testdb.SQLite.Open(t, shard.Roles...), nil
	}
	shards, err := route.OpenShards(t.Context(), layout, open, ports.SystemClock{})
	if err != nil {
		t.Fatal(err)
	}
	return &site{Mover: move.NewMover(shards, ports.SystemClock{}), t: t, control: shards.Control()}
}

// scatter drains some shards, and spreads pools and buckets unevenly over all.
func (s *site) scatter(random *rand.Rand) {
	ctx := s.t.Context()
	s.active, s.pools, s.buckets = names[:1+random.IntN(len(names))], map[ports.PoolID]ports.ShardName{}, map[ports.Bucket]ports.ShardName{}
	var weighted []ports.ShardName
	for range 7 {
		weighted = append(weighted, names[random.IntN(len(names))])
	}
	err := s.control.Update(ctx, func(tx ports.ControlTx) (err error) {
		for i, name := range names {
			state := ports.ShardDraining
			if i < len(s.active) {
				state = ports.ShardActive
			}
			err = errors.Join(err, tx.Registry.PutShard(ctx, ports.Shard{Name: name, ID: ports.UniqueID{byte(i)}, Pool: state, Replay: state}))
		}
		for i := range pools {
			id := ports.PoolID{byte(i + 1)}
			s.pools[id] = weighted[random.IntN(len(weighted))]
			err = errors.Join(err, tx.Routes.PutPool(ctx, id, ports.Route{Shard: s.pools[id]}))
		}
		var routes []ports.BucketRoute
		for bucket := range ports.Bucket(ports.BucketCount) {
			s.buckets[bucket] = weighted[random.IntN(len(weighted))]
			routes = append(routes, ports.BucketRoute{Bucket: bucket, Route: ports.Route{Shard: s.buckets[bucket]}})
		}
		return errors.Join(err, tx.Routes.PutBuckets(ctx, routes))
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// follow applies a plan to the site's maps, and counts what it moves.
func (s *site) follow(steps []move.Step, err error) (pools, buckets int) {
	if err != nil {
		s.t.Fatal(err)
	}
	check := func(step move.Step, at ports.ShardName) {
		if at != step.Source || !slices.Contains(s.active, step.Destination) {
			s.t.Fatalf("a step leads from %s to %s, for something on %s", step.Source, step.Destination, at)
		}
	}
	for _, step := range steps {
		if step.Pool != nil {
			check(step, s.pools[*step.Pool])
			s.pools[*step.Pool] = step.Destination
			pools++
		}
		for bucket := range step.Buckets.All() {
			check(step, s.buckets[bucket])
			s.buckets[bucket] = step.Destination
			buckets++
		}
	}
	return pools, buckets
}

// excess is the fewest moves that leave the active shards even, and the others empty.
func excess[K comparable](at map[K]ports.ShardName, active []ports.ShardName) int {
	counts := make([]int, len(active))
	for _, name := range at {
		if i := slices.Index(active, name); i >= 0 {
			counts[i]++
		}
	}
	slices.Sort(counts)
	moves := len(at)
	for i, count := range counts {
		moves -= min(count, (len(at)+i)/len(active))
	}
	return moves
}

func TestARebalanceIsEvenAndMinimal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for seed := range uint64(12) {
		s.scatter(rand.New(rand.NewPCG(seed, 0)))
		wantPools, wantBuckets := excess(s.pools, s.active), excess(s.buckets, s.active)
		if pools, buckets := s.follow(s.PlanRebalance(t.Context())); pools != wantPools || buckets != wantBuckets {
			t.Errorf("seed %d moves %d pools and %d buckets, want %d and %d", seed, pools, buckets, wantPools, wantBuckets)
		}
		if excess(s.pools, s.active)+excess(s.buckets, s.active) > 0 {
			t.Errorf("seed %d ends uneven", seed)
		}
	}
}

func TestAnEvacuationEmptiesOneShardAndLeavesLiveMovesAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for seed := uint64(0); slices.Contains(s.active, ports.ControlShard) || s.pools[ports.PoolID{1}] != ports.ControlShard; seed++ {
		s.scatter(rand.New(rand.NewPCG(seed, 0)))
	}
	if _, err := s.Start(t.Context(), move.Order{Pool: &ports.PoolID{1}, Destination: "a"}, ""); err != nil {
		t.Fatal(err)
	}
	s.pools[ports.PoolID{1}] = "a"
	before := maps.Clone(s.pools)
	s.follow(s.PlanEvacuation(t.Context(), ports.ControlShard, route.ShardRoles...))
	for id, was := range before {
		if moved := s.pools[id] != was; moved != (was == ports.ControlShard) {
			t.Errorf("a pool on %s ends on %s", was, s.pools[id])
		}
	}
	if slices.Contains(slices.Collect(maps.Values(s.buckets)), ports.ControlShard) {
		t.Error("buckets are left")
	}
	if pools, buckets := s.follow(s.PlanEvacuation(t.Context(), "a", route.ShardRoles...)); pools+buckets > 0 {
		t.Error("an active shard is evacuated")
	}
}
