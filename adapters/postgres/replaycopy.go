package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/adapters/postgres/replaydb"
	"github.com/tarnmem/tarn/ports"
)

func bucketList(buckets []ports.Bucket) []int64 {
	return ports.Map(buckets, func(b ports.Bucket) int64 { return int64(b) })
}

func findBuckets(ctx context.Context, q *replaydb.Queries, buckets []ports.Bucket) (map[ports.Bucket]ports.BucketState, error) {
	rows, err := q.BucketFind(ctx, bucketList(buckets))
	states := make(map[ports.Bucket]ports.BucketState, len(rows))
	for _, row := range rows {
		states[ports.Bucket(row.Bucket)] = bucketStateOf(row)
	}
	return states, err
}

func (s replayStore) Update(ctx context.Context, buckets []ports.Bucket, work func(map[ports.Bucket]ports.BucketState, ports.ReplayTx) error) error {
	return s.db.write(ctx, func(c *pgx.Conn) error {
		q := replaydb.New(c)
		if err := q.BucketLock(ctx); err != nil {
			return err
		}
		states, err := findBuckets(ctx, q, buckets)
		if err != nil {
			return err
		}
		return work(states, replayTx{q})
	})
}

func (s replayStore) Read(ctx context.Context, buckets []ports.Bucket) (states map[ports.Bucket]ports.BucketState, nonces []ports.Nonce, err error) {
	err = s.db.read(ctx, func(c *pgx.Conn) error {
		q := replaydb.New(c)
		if states, err = findBuckets(ctx, q, buckets); err != nil {
			return err
		}
		wanted := replaydb.NonceListParams{Minute: -1, Buckets: bucketList(buckets)}
		for {
			if wanted.Minute, err = q.NonceNextMinute(ctx, wanted.Minute); errors.Is(err, pgx.ErrNoRows) {
				return nil
			} else if err != nil {
				return err
			}
			rows, err := q.NonceList(ctx, wanted)
			if err != nil {
				return err
			}
			for _, row := range rows {
				nonces = append(nonces, ports.Nonce{Minute: ports.Minute(row.Minute), Bucket: ports.Bucket(row.Bucket), Hash: row.Hash})
			}
		}
	})
	return states, nonces, err
}

type replayTx struct{ q *replaydb.Queries }

func (tx replayTx) PutBuckets(ctx context.Context, buckets []ports.BucketState) error {
	var c replaydb.BucketPutParams
	for _, b := range buckets {
		c.Buckets, c.PrunedMinutes = append(c.Buckets, int64(b.Bucket)), append(c.PrunedMinutes, int64(b.Pruned))
		c.Serving, c.Generations = append(c.Serving, b.Fence.Serving), append(c.Generations, int64(b.Fence.Generation))
		c.MoveGenerations = append(c.MoveGenerations, int64(b.Mark.Generation))
		c.MoveAttempts, c.MovePhases = append(c.MoveAttempts, int64(b.Mark.Attempt)), append(c.MovePhases, int64(b.Mark.Phase))
	}
	return tx.q.BucketPut(ctx, c)
}

func (tx replayTx) Drain(ctx context.Context) error { return tx.q.BucketDrain(ctx) }

func (tx replayTx) AddNonces(ctx context.Context, nonces []ports.Nonce) error {
	_, err := tx.q.NonceAdd(ctx, nonceColumns(nonces))
	return err
}

func (tx replayTx) CountNonces(ctx context.Context, nonces []ports.Nonce) (int64, error) {
	return tx.q.NonceCount(ctx, replaydb.NonceCountParams(nonceColumns(nonces)))
}
