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

func (t statisticsTable) List(ctx context.Context, after ports.PoolID, limit int64) ([]ports.RoutedPool, error) {
	rows, err := t.q.StatisticsList(ctx, controldb.StatisticsListParams{After: after[:], Most: limit})
	return ports.Map(rows, func(row controldb.StatisticsListRow) ports.RoutedPool {
		counted := pooldb.PoolCountRow{Pool: row.Pool, Label: row.Label, Records: row.Records, Devices: row.Devices}
		return ports.RoutedPool{PoolStatistics: statisticsOf(counted), Shard: ports.ShardName(row.Shard)}
	}), err
}

func (t statisticsTable) PutShard(ctx context.Context, shard ports.ShardName, sums ports.ShardStatistics) error {
	return t.q.ShardStatisticsPut(ctx, controldb.ShardStatisticsPutParams{
		Shard: string(shard), Records: sums.Records, Devices: sums.Devices, CountedAt: ports.Millis(sums.CountedAt),
	})
}

func (t statisticsTable) Shards(ctx context.Context) (map[ports.ShardName]ports.ShardStatistics, error) {
	rows, err := t.q.ShardStatisticsList(ctx)
	sums := map[ports.ShardName]ports.ShardStatistics{}
	for _, row := range rows {
		sums[ports.ShardName(row.Shard)] = ports.ShardStatistics{Records: row.Records, Devices: row.Devices, CountedAt: ports.FromMillis(row.CountedAt)}
	}
	return sums, err
}
