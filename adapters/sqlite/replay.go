package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/replaydb"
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
	return s.db.write(ctx, func(c *conn) error {
		row := replaydb.BucketAddParams{Serving: fence.Serving, Generation: int64(fence.Generation)}
		for row.Bucket = int64(buckets.First); row.Bucket <= int64(buckets.Last); row.Bucket++ {
			if err := replaydb.New(c).BucketAdd(ctx, row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s replayStore) Prune(ctx context.Context, first, before ports.Minute, limit int64) (deleted int64, err error) {
	err = s.db.write(ctx, func(c *conn) error {
		q := replaydb.New(c)
		oldest, err := q.NonceListOldest(ctx, replaydb.NonceListOldestParams{First: int64(first), Before: int64(before), Most: limit})
		if err != nil || len(oldest) == 0 {
			return err
		}
		deleted = int64(len(oldest))
		newest := map[int64]int64{}
		for _, row := range oldest {
			newest[row.Bucket] = row.Minute
		}
		for bucket, minute := range newest {
			if err := q.BucketMarkPruned(ctx, replaydb.BucketMarkPrunedParams{Bucket: bucket, Minute: minute}); err != nil {
				return err
			}
		}
		last := oldest[deleted-1]
		return q.NonceDeleteUpTo(ctx, replaydb.NonceDeleteUpToParams{First: int64(first), Minute: last.Minute, Bucket: last.Bucket, Hash: last.Hash})
	})
	return deleted, err
}
