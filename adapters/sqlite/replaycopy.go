package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strconv"

	"github.com/tarnmem/tarn/adapters/sqlite/replaydb"
	"github.com/tarnmem/tarn/ports"
)

func bucketList(buckets []ports.Bucket) string {
	return jsonList(buckets, func(list []byte, b ports.Bucket) []byte { return strconv.AppendInt(list, int64(b), 10) })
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
	return s.db.write(ctx, func(c *conn) error {
		q := replaydb.New(c)
		states, err := findBuckets(ctx, q, buckets)
		if err != nil {
			return err
		}
		return work(states, replayTx{q})
	})
}

func (s replayStore) Read(ctx context.Context, buckets []ports.Bucket) (states map[ports.Bucket]ports.BucketState, nonces []ports.Nonce, err error) {
	err = s.db.read(ctx, func(c *conn) error {
		q := replaydb.New(c)
		if states, err = findBuckets(ctx, q, buckets); err != nil {
			return err
		}
		wanted := replaydb.NonceListParams{Minute: -1, Numbers: bucketList(buckets)}
		for {
			if wanted.Minute, err = q.NonceNextMinute(ctx, wanted.Minute); errors.Is(err, sql.ErrNoRows) {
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
	return each(buckets, func(b ports.BucketState) error {
		return tx.q.BucketPut(ctx, replaydb.BucketPutParams{
			Bucket: int64(b.Bucket), Serving: b.Fence.Serving, Generation: int64(b.Fence.Generation), PrunedMinute: int64(b.Pruned),
			MoveGeneration: int64(b.Mark.Generation), MoveAttempt: int64(b.Mark.Attempt), MovePhase: int64(b.Mark.Phase),
		})
	})
}

// Drain has nothing to wait for: this transaction is the only writer.
func (replayTx) Drain(context.Context) error { return nil }

func (tx replayTx) AddNonces(ctx context.Context, nonces []ports.Nonce) error {
	return each(nonces, func(n ports.Nonce) error {
		_, err := tx.q.NonceAdd(ctx, nonceRow(n))
		return err
	})
}

func (tx replayTx) CountNonces(ctx context.Context, nonces []ports.Nonce) (total int64, err error) {
	err = each(nonces, func(n ports.Nonce) error {
		count, err := tx.q.NonceCount(ctx, replaydb.NonceCountParams(nonceRow(n)))
		total += count
		return err
	})
	return total, err
}
