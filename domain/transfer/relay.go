package transfer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// relay reads a relay of any layout as if it were one database.
type relay struct {
	control *site
	shards  *route.Shards
	opened  map[ports.Database]*site
	tables  tables
	clock   ports.Clock
	// patience is how long a pool may take to finish moving.
	patience time.Duration
	pruned   prunedMinutes // as of the last pass over the nonces
}

type prunedMinutes [ports.BucketCount]ports.Minute

// openRelay opens control, and each shard when it is first needed.
func (s *session) openRelay(ctx context.Context, layout route.Layout) (*relay, error) {
	databases, err := layout()
	if err != nil {
		return nil, err
	}
	r := &relay{opened: map[ports.Database]*site{}, clock: s.Clock}
	if r.control, err = s.openSource(ctx, controlOf(databases)); err != nil {
		return nil, err
	}
	if r.tables, err = tablesAt(s.Opener.Histories, r.control.versions()); err != nil {
		return nil, err
	}
	if routed, err := r.control.firstFilled(ctx, tables{r.tables.named("bucket_routes")}); err != nil {
		return nil, err
	} else if routed == nil {
		return nil, errNoSource.Withf("no relay has run on %s", r.control)
	}
	r.shards, err = route.OpenShards(ctx, layout, func(ctx context.Context, config ports.ShardConfig) (ports.Database, error) {
		shard := r.control
		if config.Name != ports.ControlShard {
			var err error
			if shard, err = s.openSource(ctx, migrate.RelayTarget(config)); err != nil {
				return nil, err
			}
		}
		for role, version := range shard.versions() {
			if version != r.control.found.Version(role) {
				return nil, migrate.ErrPending.Withf("it is at another schema version than control").WithHint("run `tarn migrate up --relay`")
			}
		}
		r.opened[lent{shard.Database}] = shard
		return lent{shard.Database}, nil
	}, s.Clock)
	s.shards = r.shards
	return r, err
}

func (r *relay) site(ctx context.Context, name ports.ShardName) (*site, error) {
	db, err := r.shards.Get(ctx, name)
	if cause, ok := errors.AsType[*ports.Error](errors.Unwrap(err)); ok && !cause.Kind.Retryable() {
		return nil, cause.Withf("shard %s cannot be used: %s", name, cause.Message) // trying again would not help
	} else if err != nil {
		return nil, err
	}
	return r.opened[db], nil
}

// sites returns control and every registered shard.
func (r *relay) sites(ctx context.Context) (sites []*site, _ error) {
	shards, err := r.shards.List(ctx)
	for _, shard := range shards {
		opened, err := r.site(ctx, shard.Name)
		if err != nil {
			return nil, err
		}
		sites = append(sites, opened)
	}
	return sites, err
}

// checkStopped refuses a control database whose relay is running.
func checkStopped(ctx context.Context, control *site) error {
	return control.Database.Control().View(ctx, func(tx ports.ControlTx) error {
		nodes, err := tx.Nodes.List(ctx)
		for _, node := range nodes {
			if alive, err := tx.Nodes.Alive(ctx, node.Name); err != nil {
				return err
			} else if alive {
				return ErrInUse.Withf("%s is running on %s", node.Name, control)
			}
		}
		return err
	})
}

func (r *relay) checkFinished(ctx context.Context) error {
	return r.shards.Control().View(ctx, func(tx ports.ControlTx) error {
		moves, err := tx.Moves.Live(ctx)
		if len(moves) > 0 {
			return ErrUnfinished.Withf("%s of the source is still %s", moves[0].ID, moves[0].State)
		} else if err != nil {
			return err
		}
		provisions, err := tx.Provisions.List(ctx)
		if len(provisions) > 0 {
			return ErrUnfinished.Withf("the creation of %s was interrupted", provisions[0].Pool)
		}
		return err
	})
}

func (r *relay) checkControlServesNothing(ctx context.Context) error {
	return r.shards.Control().View(ctx, func(tx ports.ControlTx) error {
		counts, err := tx.Routes.Counts(ctx)
		if own := counts[ports.ControlShard]; own != (ports.RouteCount{}) {
			return route.ErrNotEmpty.Withf("control still serves pools (%d) and buckets (%d)", own.Pools, own.Buckets).
				WithHint("register shards and run `tarn shard evacuate control`, or transfer the whole relay")
		}
		return err
	})
}

func (r *relay) everything(ctx context.Context, yield func(*table, ports.Row) error) error {
	if err := r.pools(ctx, yield); err != nil {
		return err
	}
	return r.nonces(ctx, yield)
}

// pools streams the relay's own rows from one snapshot of control, then each pool
// that had a route in it.
func (r *relay) pools(ctx context.Context, yield func(*table, ports.Row) error) error {
	type routed struct {
		pool ports.PoolID
		ports.Route
	}
	var all []routed
	routes := r.tables.named(routesTable)
	err := r.control.rows(append(r.tables.of(ofRelay), routes))(ctx, func(t *table, row ports.Row) error {
		if t != routes {
			return yield(t, row)
		}
		all = append(all, routed{poolOf(t, row), ports.Route{Shard: ports.ShardName(t.cell(row, "shard").Bytes), Generation: fenceGeneration(t, row)}})
		return nil
	})
	for i := 0; err == nil && i < len(all); i++ {
		err = r.follow(ctx, all[i].pool, all[i].Route, yield)
	}
	return err
}

const followPause = 20 * time.Millisecond

// follow reads a pool wherever it has moved to.
func (r *relay) follow(ctx context.Context, pool ports.PoolID, at ports.Route, yield func(*table, ports.Row) error) error {
	for deadline := r.clock.Now().Add(r.patience); ; {
		switch err := r.pool(ctx, pool, at, yield); {
		case !errors.Is(err, fence.ErrClosed):
			return err
		case !r.clock.Now().Before(deadline):
			return ErrUnfinished.Withf("shard %s does not serve %s, whose route leads there", at.Shard, pool)
		}
		if err := r.clock.Sleep(ctx, followPause); err != nil {
			return err
		}
		err := r.shards.Control().View(ctx, func(tx ports.ControlTx) (err error) {
			at, err = tx.Routes.Pool(ctx, pool)
			return err
		})
		if err != nil {
			return err
		}
	}
}

// pool streams one snapshot of a pool, or nothing if its fence is closed there.
func (r *relay) pool(ctx context.Context, pool ports.PoolID, at ports.Route, yield func(*table, ports.Row) error) error {
	shard, err := r.site(ctx, at.Shard)
	if err != nil {
		return err
	}
	parts := r.tables.of(ofPool)
	return shard.Database.Copier().Snapshot(ctx, func(scanner ports.Scanner) error {
		served := false
		err := scan(ctx, scanner, parts[:1], pool[:], func(t *table, row ports.Row) error {
			if served = fence.Check(fenceOf(t, row), at) == nil; !served {
				return nil
			}
			// The moves that left these marks are not copied.
			for _, column := range []string{"move_generation", "move_attempt", "move_phase"} {
				if slices.Contains(t.Columns, column) {
					t.cell(row, column).Number = 0
				}
			}
			return yield(t, row)
		})
		if err != nil {
			return err
		} else if !served {
			return fence.ErrClosed
		}
		return scan(ctx, scanner, parts[1:], pool[:], yield)
	})
}

// nonces streams those of each bucket from the shard that serves it.
func (r *relay) nonces(ctx context.Context, yield func(*table, ports.Row) error) error {
	routes, err := bucketRoutes(ctx, r.shards.Control())
	if err != nil {
		return err
	}
	buckets, served := r.tables.named(bucketsTable), 0
	for _, name := range shardsOf(routes) {
		shard, err := r.site(ctx, name)
		if err != nil {
			return err
		}
		err = shard.rows(append(tables{buckets}, r.tables.of(ofBucket)...))(ctx, func(t *table, row ports.Row) error {
			switch at := routes[bucketOf(t, row)]; {
			case at.Shard != name:
			case t != buckets:
				return yield(t, row)
			case fence.Check(fenceOf(t, row), at.Route) == nil:
				r.pruned[at.Bucket] = ports.Minute(t.cell(row, "pruned_minute").Number)
				served++
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if served < ports.BucketCount {
		return ErrUnfinished.Withf("%d buckets are not served where their routes lead", ports.BucketCount-served)
	}
	return nil
}

func bucketRoutes(ctx context.Context, control ports.ControlStore) (routes []ports.BucketRoute, err error) {
	err = control.View(ctx, func(tx ports.ControlTx) error {
		routes, err = tx.Routes.Buckets(ctx, ports.AllBuckets)
		return err
	})
	return routes, err
}

func shardsOf(routes []ports.BucketRoute) []ports.ShardName {
	names := ports.Map(routes, func(at ports.BucketRoute) ports.ShardName { return at.Shard })
	slices.Sort(names)
	return slices.Compact(names)
}

func poolOf(t *table, row ports.Row) (pool ports.PoolID) {
	copy(pool[:], t.cell(row, t.Key[0]).Bytes)
	return pool
}

func bucketOf(t *table, row ports.Row) ports.Bucket {
	return ports.Bucket(uint64(t.cell(row, "bucket").Number) % ports.BucketCount)
}

func fenceOf(t *table, row ports.Row) ports.Fence {
	return ports.Fence{Serving: t.cell(row, "serving").Number == 1, Generation: fenceGeneration(t, row)}
}

func fenceGeneration(t *table, row ports.Row) ports.Generation {
	return ports.Generation(t.cell(row, "generation").Number)
}
