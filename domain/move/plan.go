package move

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

// Step is one move of a plan.
type Step struct {
	Order
	Source ports.ShardName
}

// PlanEvacuation returns the moves that empty the draining roles of a shard.
func (m *Mover) PlanEvacuation(ctx context.Context, name ports.ShardName, roles ...ports.Role) ([]Step, error) {
	return m.plan(ctx, roles, func(load *load) {
		if load.state[name] == ports.ShardDraining {
			load.shed(name, load.count[name])
		}
	})
}

// PlanRebalance returns the fewest moves that empty the draining shards, and
// leave the active ones within one pool and one bucket of each other.
func (m *Mover) PlanRebalance(ctx context.Context) ([]Step, error) {
	return m.plan(ctx, route.ShardRoles, func(load *load) {
		for _, name := range slices.Sorted(maps.Keys(load.state)) {
			if load.state[name] == ports.ShardDraining {
				load.shed(name, load.count[name])
			}
		}
		for len(load.active) > 0 {
			fullest := slices.MaxFunc(load.active, load.compare)
			if load.count[fullest]-load.count[load.emptiest()] <= 1 || !load.shed(fullest, 1) {
				return
			}
		}
	})
}

// load is one role's routes, as a plan changes them.
type load struct {
	state  map[ports.ShardName]ports.ShardState
	active []ports.ShardName
	// count takes what is moving to be where it is going.
	count map[ports.ShardName]int
	// free holds, by shard, the pools and buckets that no move has.
	free  map[ports.ShardName][]unit
	steps []Step
}

type unit struct {
	pool   *ports.PoolID
	bucket ports.Bucket
}

func (l *load) compare(a, b ports.ShardName) int { return cmp.Compare(l.count[a], l.count[b]) }

func (l *load) emptiest() ports.ShardName { return slices.MinFunc(l.active, l.compare) }

// shed sends up to n of a shard's units to the emptiest shards, and reports
// whether it sent any.
func (l *load) shed(from ports.ShardName, n int) bool {
	if n = min(n, len(l.free[from])); len(l.active) == 0 {
		return false
	}
	for _, u := range l.free[from][:n] {
		to := l.emptiest()
		l.count[from]--
		l.count[to]++
		if u.pool != nil {
			l.steps = append(l.steps, Step{Order{Pool: u.pool, Destination: to}, from})
			continue
		}
		i := slices.IndexFunc(l.steps, func(s Step) bool { return s.Source == from && s.Destination == to })
		if i < 0 {
			i, l.steps = len(l.steps), append(l.steps, Step{Order{Destination: to}, from})
		}
		l.steps[i].Buckets.Add(u.bucket)
	}
	l.free[from] = l.free[from][n:]
	return n > 0
}

func (m *Mover) plan(ctx context.Context, roles []ports.Role, arrange func(*load)) (steps []Step, err error) {
	err = m.shards.Control().View(ctx, func(tx ports.ControlTx) error {
		for _, role := range roles {
			load, err := readLoad(ctx, tx, role)
			if err != nil {
				return err
			}
			arrange(load)
			steps = append(load.steps, steps...) // buckets first: they take moments
		}
		return nil
	})
	return steps, err
}

func readLoad(ctx context.Context, tx ports.ControlTx, role ports.Role) (*load, error) {
	l := &load{state: map[ports.ShardName]ports.ShardState{}, count: map[ports.ShardName]int{}, free: map[ports.ShardName][]unit{}}
	shards, err := tx.Registry.Shards(ctx)
	if err != nil {
		return nil, err
	}
	live, err := tx.Moves.Live(ctx)
	if err != nil {
		return nil, err
	}
	add := func(at ports.ShardName, u unit) {
		if i := slices.IndexFunc(live, func(move ports.Move) bool { return holds(&move, u) }); i >= 0 {
			at = live[i].Destination
		} else {
			l.free[at] = append(l.free[at], u)
		}
		l.count[at]++
	}
	for _, shard := range shards {
		if l.state[shard.Name] = shard.State(role); shard.State(role) == ports.ShardActive {
			l.active = append(l.active, shard.Name)
		}
		if role == ports.RolePool {
			pools, err := route.PoolsOn(ctx, tx, shard.Name)
			if err != nil {
				return nil, err
			}
			// The smallest go first, and move soonest.
			slices.SortStableFunc(pools, func(a, b ports.PoolStatistics) int { return cmp.Compare(a.Records, b.Records) })
			for i := range pools {
				add(shard.Name, unit{pool: &pools[i].Pool})
			}
		}
	}
	if role == ports.RolePool {
		return l, nil
	}
	routes, err := tx.Routes.Buckets(ctx, ports.AllBuckets)
	for _, at := range routes {
		add(at.Shard, unit{bucket: at.Bucket})
	}
	return l, err
}

func holds(move *ports.Move, u unit) bool {
	if u.pool != nil {
		return move.Pool != nil && *move.Pool == *u.pool
	}
	return move.Buckets.Has(u.bucket) || move.Queued.Has(u.bucket)
}
