package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/adapters/postgres/replaydb"
	"github.com/tarnmem/tarn/ports"
)

type replayStore struct{ db *database }

func (db *database) Replay() ports.ReplayStore { return replayStore{db} }

func bucketStateOf(row replaydb.Bucket) ports.BucketState {
	return ports.BucketState{
		Bucket: ports.Bucket(row.Bucket),
		Fence:  ports.Fence{Serving: row.Serving, Generation: ports.Generation(row.Generation)},
		Mark:   moveMarkOf(row.MoveGeneration, row.MoveAttempt, row.MovePhase),
		Pruned: ports.Minute(row.PrunedMinute),
	}
}

func (s replayStore) AddBuckets(ctx context.Context, buckets ports.BucketRange, fence ports.Fence) error {
	return s.db.write(ctx, func(c *pgx.Conn) error {
		return replaydb.New(c).BucketAdd(ctx, replaydb.BucketAddParams{
			First: int64(buckets.First), Last: int64(buckets.Last), Serving: fence.Serving, Generation: int64(fence.Generation),
		})
	})
}

func (s replayStore) Prune(ctx context.Context, first, before ports.Minute, limit int64) (deleted int64, err error) {
	err = s.db.write(ctx, func(c *pgx.Conn) error {
		q := replaydb.New(c)
		if err := q.BucketLock(ctx); err != nil {
			return err
		}
		deleted, err = q.NoncePrune(ctx, replaydb.NoncePruneParams{First: int64(first), Before: int64(before), Most: limit})
		return err
	})
	return deleted, err
}
