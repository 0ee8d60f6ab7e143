package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/tarnmem/tarn/adapters/sqlite/pooldb"
	"github.com/tarnmem/tarn/adapters/sqlite/replaydb"
	"github.com/tarnmem/tarn/ports"
)

// batchStore needs no locks of its own: its transaction is the only writer.
type batchStore struct{ db *database }

func (db *database) Batches() ports.BatchStore { return batchStore{db} }

func (batchStore) Lanes() int { return 1 }

func (s batchStore) Commit(ctx context.Context, query ports.BatchQuery, decide func(ports.BatchView) (ports.BatchChange, error)) error {
	return s.db.write(ctx, func(c *conn) error {
		// A context that can end would cost each statement a goroutine.
		ctx := context.WithoutCancel(ctx)
		replay, pools := replaydb.New(c), pooldb.New(c)
		view := ports.NewBatchView(query, func(pool ports.PoolID) ([]ports.Device, error) {
			return poolTx{s.db, c, pools, pool[:]}.Devices(ctx, 0)
		})
		if err := insertNonces(ctx, replay, query.Nonces, view); err != nil {
			return err
		}
		if err := readPools(ctx, poolTx{db: s.db, q: pools}, query, &view); err != nil {
			return err
		}
		change, err := decide(view)
		if err != nil {
			return err
		}
		err = each(change.Refused, func(n ports.Nonce) error {
			return replay.NonceDelete(ctx, replaydb.NonceDeleteParams(nonceRow(n)))
		})
		if err != nil {
			return err
		}
		return each(change.Appends, func(log ports.LogAppend) error { return appendLog(ctx, poolTx{s.db, c, pools, log.Pool[:]}, log) })
	})
}

func nonceRow(n ports.Nonce) replaydb.NonceAddParams {
	return replaydb.NonceAddParams{Minute: int64(n.Minute), Bucket: int64(n.Bucket), Hash: n.Hash}
}

func insertNonces(ctx context.Context, q *replaydb.Queries, nonces []ports.Nonce, view ports.BatchView) error {
	if len(nonces) == 0 {
		return nil
	}
	for _, nonce := range nonces {
		inserted, err := q.NonceAdd(ctx, nonceRow(nonce))
		if err != nil {
			return err
		}
		view.Inserted[nonce] = inserted == 1
	}
	rows, err := q.BucketFind(ctx, bucketList(ports.Map(nonces, func(n ports.Nonce) ports.Bucket { return n.Bucket })))
	for _, row := range rows {
		view.Buckets[ports.Bucket(row.Bucket)] = bucketStateOf(row)
	}
	return err
}

func readPools(ctx context.Context, tx poolTx, query ports.BatchQuery, view *ports.BatchView) (err error) {
	if len(query.Pools) == 0 {
		return nil
	}
	for _, pool := range query.Pools {
		if row, err := tx.q.PoolGet(ctx, pool[:]); err == nil {
			view.Pools[pool] = poolStateOf(row)
		} else if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	view.Stored, err = tx.Find(ctx, query.Records)
	return err
}

func appendLog(ctx context.Context, tx poolTx, log ports.LogAppend) error {
	if err := tx.AddRecords(ctx, log.Records); err != nil {
		return err
	}
	head := log.Head()
	return tx.q.PoolAdvance(ctx, pooldb.PoolAdvanceParams{ID: tx.pool, LastSeq: int64(head.Seq), Digest: head.Digest[:]})
}
