package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/controldb"
	"github.com/tarnmem/tarn/adapters/sqlite/pooldb"
	"github.com/tarnmem/tarn/ports"
)

func statisticsOf(row pooldb.PoolCountRow) ports.PoolStatistics {
	return ports.PoolStatistics{Pool: ports.PoolID(row.Pool), Label: string(row.Label), Records: row.Records, Devices: row.Devices}
}

func (s poolStore) Count(ctx context.Context, after, last ports.PoolID) ([]ports.PoolStatistics, error) {
	rows, err := query(ctx, s.db, func(c *conn) ([]pooldb.PoolCountRow, error) {
		return pooldb.New(c).PoolCount(ctx, pooldb.PoolCountParams{After: after[:], Last: last[:]})
	})
	return ports.Map(rows, statisticsOf), err
}

type statisticsTable controlTable

func (t statisticsTable) Put(ctx context.Context, pools []ports.PoolStatistics) error {
	return each(pools, func(p ports.PoolStatistics) error {
		return t.q.StatisticsPut(ctx, controldb.StatisticsPutParams{Pool: p.Pool[:], Label: []byte(p.Label), Records: p.Records, Devices: p.Devices})
	})
}

func (t statisticsTable) Routed(ctx context.Context, shard ports.ShardName, after ports.PoolID, limit int64) ([]ports.PoolStatistics, error) {
	rows, err := t.q.StatisticsRouted(ctx, controldb.StatisticsRoutedParams{Shard: string(shard), After: after[:], Most: limit})
	return ports.Map(rows, func(row controldb.StatisticsRoutedRow) ports.PoolStatistics {
		return statisticsOf(pooldb.PoolCountRow(row))
	}), err
}
