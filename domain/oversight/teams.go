package oversight

import (
	"context"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

const (
	poolPrefix = "pol_"
	// A search by label reads this many pools at a time, and so many for one page.
	scanBatch = 1000
	scanLimit = 20 * scanBatch
)

// TeamFilter narrows the list of teams. Its zero value lists all.
type TeamFilter struct {
	Search string // the start of an ID, with "pol_", or else a part of a label
	Shard  ports.ShardName
	After  ports.PoolID
}

// Teams lists pools by ID, as they were last counted. It asks only control. A
// search by label may stop short of a full page, and still have a next one.
func (r Relay) Teams(ctx context.Context, filter TeamFilter) (Page[ports.RoutedPool, ports.PoolID], error) {
	search := strings.ToLower(strings.TrimSpace(filter.Search))
	matches, batch := func(ports.RoutedPool) bool { return true }, int64(PageSize+1)
	byID := strings.HasPrefix(search, poolPrefix)
	if byID {
		matches = func(pool ports.RoutedPool) bool { return strings.HasPrefix(pool.Pool.String(), search) }
		if filter.After == (ports.PoolID{}) {
			filter.After = before(firstWithPrefix(search))
		}
	} else if search != "" {
		matches, batch = func(pool ports.RoutedPool) bool { return strings.Contains(strings.ToLower(pool.Label), search) }, scanBatch
	}
	return inControl(ctx, r, func(ctx context.Context, tx ports.ControlTx) (page Page[ports.RoutedPool, ports.PoolID], _ error) {
		for range scanLimit / scanBatch {
			pools, err := listPools(ctx, tx, filter, batch)
			for _, pool := range pools {
				if matches(pool) {
					page.Rows = append(page.Rows, pool)
				}
			}
			if err != nil || byID || len(page.Rows) > PageSize || int64(len(pools)) < batch {
				return pageOf(page.Rows, func(pool ports.RoutedPool) ports.PoolID { return pool.Pool }), err
			}
			filter.After = pools[len(pools)-1].Pool
		}
		page.Next = &filter.After
		return page, nil
	})
}

func listPools(ctx context.Context, tx ports.ControlTx, filter TeamFilter, limit int64) ([]ports.RoutedPool, error) {
	if filter.Shard == "" {
		return tx.Statistics.List(ctx, filter.After, limit)
	}
	pools, err := tx.Statistics.Routed(ctx, filter.Shard, filter.After, limit)
	return ports.Map(pools, func(pool ports.PoolStatistics) ports.RoutedPool {
		return ports.RoutedPool{PoolStatistics: pool, Shard: filter.Shard}
	}), err
}

// firstWithPrefix returns the lowest ID whose spelling starts so, if any does.
func firstWithPrefix(prefix string) ports.PoolID {
	lowest := ports.PoolID{}.String()
	first, _ := ports.ParsePoolID(prefix + lowest[min(len(prefix), len(lowest)):])
	return first
}

// before returns the ID just below id. No pool has the lowest, which is its own.
func before(id ports.PoolID) ports.PoolID {
	for i := len(id) - 1; i >= 0; i-- {
		if id[i]--; id[i] != 0xff {
			return id
		}
	}
	return ports.PoolID{}
}
