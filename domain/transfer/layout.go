package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// layout is a relay that is about to be filled.
type layout struct {
	databases ports.RelayDatabases
	clock     ports.Clock
	// shards and sites have the same order, with control first.
	shards     []ports.Shard
	sites      []*site
	registered bool
	buckets    [ports.BucketCount]int // indexes into shards

	// incarnation and pruned are those of a new relay, unless a transfer brings its own.
	incarnation ports.Incarnation
	pruned      *prunedMinutes
}

// planLayout changes nothing. It keeps to the target's registry if that has
// shards, and otherwise takes all that are configured.
func (s *session) planLayout(ctx context.Context, control *site, databases ports.RelayDatabases) (*layout, error) {
	l := &layout{databases: databases, clock: s.Clock, sites: []*site{control}, incarnation: route.NewIncarnation(), pruned: new(prunedMinutes)}
	if err := control.checkCurrent(); err != nil {
		return nil, err
	}
	found, err := readRegistry(ctx, control)
	if err != nil {
		return nil, err
	}
	l.shards, l.registered = found.shards, len(found.shards) > 1
	if !l.registered {
		l.shards = configuredShards(databases)
	}
	for _, shard := range l.shards[1:] {
		i := slices.IndexFunc(databases.Shards, func(c ports.ShardConfig) bool { return c.Name == shard.Name })
		if i < 0 {
			return nil, ports.ErrConfig.Withf("shard %s of the target is not configured", shard.Name).WithHint("add it to database.relay.shards in config.json")
		}
		opened, err := s.open(ctx, migrate.RelayTarget(databases.Shards[i]))
		if err == nil {
			err = checkStamps(ctx, opened, found.identity.ID, shard)
		}
		if err != nil {
			return nil, err
		}
		l.sites = append(l.sites, opened)
	}
	return l, l.planBuckets(found.buckets)
}

type registry struct {
	identity ports.RelayIdentity
	shards   []ports.Shard // control first
	buckets  []ports.BucketRoute
}

func readRegistry(ctx context.Context, control *site) (found registry, err error) {
	if control.found.Has(migrate.Empty) {
		return found, nil
	}
	settled := control.found.Mark.State == migrate.Verified // and so may be serving
	err = control.Database.Control().View(ctx, func(tx ports.ControlTx) error {
		if found.identity, err = tx.Registry.Identity(ctx); err != nil {
			return err
		}
		if found.shards, err = tx.Registry.Shards(ctx); err != nil {
			return err
		}
		if found.buckets, err = tx.Routes.Buckets(ctx, ports.AllBuckets); err != nil {
			return err
		}
		moves, err := tx.Moves.Live(ctx)
		if len(moves) > 0 && !settled {
			return ErrNotEmpty.Withf("%s of the target is still %s", moves[0].ID, moves[0].State).WithHint("finish it with `tarn move resume %s`", moves[0].ID)
		}
		return err
	})
	if errors.Is(err, ports.ErrNoRow) {
		return found, nil
	} else if err == nil && !settled {
		err = checkStopped(ctx, control)
	}
	if i := slices.IndexFunc(found.shards, func(s ports.Shard) bool { return s.Name == ports.ControlShard }); i > 0 {
		found.shards = slices.Concat(found.shards[i:i+1], found.shards[:i], found.shards[i+1:])
	}
	return found, err
}

// configuredShards returns what registering them all would give, in the
// registry's order.
func configuredShards(databases ports.RelayDatabases) []ports.Shard {
	shards := []ports.Shard{{Name: ports.ControlShard, Pool: ports.ShardActive, Replay: ports.ShardActive}}
	for _, config := range databases.Shards {
		shard := ports.Shard{Name: config.Name, Pool: ports.ShardNone, Replay: ports.ShardNone}
		for _, role := range config.Roles {
			shard.SetState(role, ports.ShardActive)
			shards[0].SetState(role, ports.ShardDraining)
		}
		shards = append(shards, shard)
	}
	slices.SortFunc(shards[1:], func(a, b ports.Shard) int { return slices.Compare([]byte(a.Name), []byte(b.Name)) })
	return shards
}

// checkStamps refuses another relay's shard, and one that is not the database
// that was registered.
func checkStamps(ctx context.Context, opened *site, relay ports.UniqueID, shard ports.Shard) error {
	for _, role := range opened.Roles {
		var stamp ports.Stamp
		if opened.found.Version(role) > 0 {
			var err error
			if stamp, err = route.KeeperOf(opened.Database, role).Stamp(ctx); err != nil && !errors.Is(err, ports.ErrNoRow) {
				return err
			}
		}
		registered := shard.ID != ports.UniqueID{} && shard.State(role) != ports.ShardNone
		if registered && stamp != (ports.Stamp{Relay: relay, Shard: shard.ID}) || stamp != (ports.Stamp{}) && stamp.Relay != relay {
			return route.ErrShardIdentity.Withf("%s belongs to another relay, or is not the database that was registered under its name", opened)
		}
	}
	return nil
}

// planBuckets keeps routes that all lead to active shards, and otherwise gives
// each of those an equal range.
func (l *layout) planBuckets(routes []ports.BucketRoute) error {
	var active []int
	for i, shard := range l.shards {
		if shard.Replay == ports.ShardActive {
			active = append(active, i)
		}
	}
	if len(active) == 0 || len(route.Prefer(l.shards, ports.PoolID{})) == 0 {
		return route.ErrLastShard.Withf("the target needs an active pool shard and an active replay shard")
	}
	placed := len(routes) == ports.BucketCount
	for _, at := range routes {
		l.buckets[at.Bucket] = l.indexOf(at.Shard)
		placed = placed && slices.Contains(active, l.buckets[at.Bucket])
	}
	for bucket := 0; !placed && bucket < ports.BucketCount; bucket++ {
		l.buckets[bucket] = active[bucket*len(active)/ports.BucketCount]
	}
	return nil
}

func (l *layout) indexOf(name ports.ShardName) int {
	return slices.IndexFunc(l.shards, func(s ports.Shard) bool { return s.Name == name })
}

// filling sends each pool to the shard that a new pool would get, and each nonce
// to its bucket's.
func (l *layout) filling(these tables, source stream) filling {
	var last ports.PoolID
	home := -1
	place := func(t *table, row ports.Row) int {
		switch t.class {
		case ofPool:
			if pool := poolOf(t, row); home < 0 || pool != last {
				last, home = pool, l.indexOf(route.Prefer(l.shards, pool)[0].Name)
			}
			return home
		case ofBucket:
			return l.buckets[bucketOf(t, row)]
		default:
			return 0
		}
	}
	spelled := fmt.Append(nil, l.buckets)
	for _, shard := range l.shards {
		spelled = fmt.Appendln(spelled, shard.Name, shard.Pool, shard.Replay)
	}
	return filling{
		course: course{these, source, l.sites, place}, layout: ports.HashOf("tarn/v1/copy/layout", spelled),
		prepare: l.on(l.establish),
		finish: l.on(func(ctx context.Context, shards *route.Shards) error {
			return l.publish(ctx, shards, these.named(poolsTable))
		}),
	}
}

// on lets step use the marked databases as a relay.
func (l *layout) on(step func(context.Context, *route.Shards) error) func(context.Context) error {
	return func(ctx context.Context) error {
		shards, err := route.OpenShards(ctx, route.Fixed(l.databases), func(_ context.Context, config ports.ShardConfig) (ports.Database, error) {
			return lent{l.sites[l.indexOf(config.Name)].Database}, nil
		}, l.clock)
		if err != nil {
			return err
		}
		return errors.Join(step(ctx, shards), shards.Close())
	}
}

// establish registers the shards and places the buckets. Nothing is being served,
// so no move is needed; the routes come last, so that a rerun does the same.
func (l *layout) establish(ctx context.Context, shards *route.Shards) error {
	if !l.registered {
		if err := shards.Register(ctx, ports.Map(l.shards[1:], func(s ports.Shard) ports.ShardName { return s.Name })); err != nil {
			return err
		}
	}
	routes, err := bucketRoutes(ctx, shards.Control())
	if err != nil {
		return err
	}
	fences := make([][]ports.BucketState, len(l.shards))
	for bucket := range routes {
		at, to := &routes[bucket], l.buckets[bucket]
		if from := l.indexOf(at.Shard); from != to {
			fences[from] = append(fences[from], ports.BucketState{Bucket: at.Bucket, Fence: ports.Fence{Generation: at.Generation}})
			at.Route = ports.Route{Shard: l.shards[to].Name, Generation: at.Generation + 1}
		}
		serving := ports.Fence{Serving: true, Generation: at.Generation}
		fences[to] = append(fences[to], ports.BucketState{Bucket: at.Bucket, Fence: serving, Pruned: l.pruned[bucket]})
	}
	for i, states := range fences {
		if len(states) == 0 {
			continue
		}
		err := l.sites[i].Database.Replay().Update(ctx, nil, func(_ map[ports.Bucket]ports.BucketState, tx ports.ReplayTx) error {
			return tx.PutBuckets(ctx, states)
		})
		if err != nil {
			return err
		}
	}
	return shards.Control().Update(ctx, func(tx ports.ControlTx) error { return tx.Routes.PutBuckets(ctx, routes) })
}

// publish routes every pool to where it lies, and counts it.
func (l *layout) publish(ctx context.Context, shards *route.Shards, pools *table) error {
	routes := map[ports.PoolID]ports.Route{}
	for i, shard := range l.sites {
		if !shard.has(pools) {
			continue
		}
		err := shard.rows(tables{pools})(ctx, func(t *table, row ports.Row) error {
			routes[poolOf(t, row)] = ports.Route{Shard: l.shards[i].Name, Generation: fenceGeneration(t, row)}
			return nil
		})
		if err != nil {
			return err
		}
	}
	err := shards.Control().Update(ctx, func(tx ports.ControlTx) error {
		for pool, at := range routes {
			if err := tx.Routes.PutPool(ctx, pool, at); err != nil {
				return err
			}
		}
		return tx.Registry.PutIdentity(ctx, ports.RelayIdentity{ID: shards.Identity.ID, Incarnation: l.incarnation})
	})
	if err != nil {
		return err
	}
	return shards.CollectStatistics(ctx)
}
