package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/adapters/postgres/pooldb"
	"github.com/tarnmem/tarn/adapters/postgres/replaydb"
	"github.com/tarnmem/tarn/ports"
)

// batchStore commits in two round trips. sqlc cannot pipeline different
// queries, so this file queues the statements that it exports.
type batchStore struct{ db *database }

func (db *database) Batches() ports.BatchStore { return batchStore{db} }

// Lanes leaves most connections to reads and to pools that must wait.
func (s batchStore) Lanes() int {
	return min(max(int(s.db.pool.Config().MaxConns)/4, 1), 8)
}

func (s batchStore) Commit(ctx context.Context, query ports.BatchQuery, decide func(ports.BatchView) (ports.BatchChange, error)) error {
	var view ports.BatchView
	start := func(conn *pgx.Conn) (found finding, err error) {
		view = ports.NewBatchView(query, func(pool ports.PoolID) ([]ports.Device, error) {
			return poolTx{s.db, pooldb.New(conn), pool[:]}.Devices(ctx, 0)
		})
		var first pgx.Batch
		first.Queue(beginWrite)
		first.Queue(s.db.writeProbe()).QueryRow(func(row pgx.Row) error { return row.Scan(found.columns()...) })
		queueNonces(&first, query.Nonces, view)
		queuePools(&first, query, view)
		err = conn.SendBatch(ctx, &first).Close()
		return found, err
	}
	return s.db.change(ctx, start, func(conn *pgx.Conn, second *pgx.Batch) error {
		change, err := decide(view)
		if err != nil {
			return err
		}
		for _, n := range change.Refused {
			second.Queue(replaydb.NonceDelete, int64(n.Minute), int64(n.Bucket), n.Hash)
		}
		for _, log := range change.Appends {
			if err := queueLog(ctx, second, poolTx{s.db, pooldb.New(conn), log.Pool[:]}, log); err != nil {
				return err
			}
		}
		return nil
	})
}

// nonceColumns returns the arguments of [replaydb.NonceAdd].
func nonceColumns(nonces []ports.Nonce) replaydb.NonceAddParams {
	return replaydb.NonceAddParams{
		Minutes: ports.Map(nonces, func(n ports.Nonce) int64 { return int64(n.Minute) }),
		Buckets: ports.Map(nonces, func(n ports.Nonce) int64 { return int64(n.Bucket) }),
		Hashes:  ports.Map(nonces, func(n ports.Nonce) int64 { return n.Hash }),
	}
}

func queueNonces(batch *pgx.Batch, nonces []ports.Nonce, view ports.BatchView) {
	if len(nonces) == 0 {
		return
	}
	columns := nonceColumns(nonces)
	batch.Queue(replaydb.BucketShare)
	var minute, bucket, hash int64
	onRow(batch.Queue(replaydb.NonceAdd, columns.Minutes, columns.Buckets, columns.Hashes), func() {
		view.Inserted[ports.Nonce{Minute: ports.Minute(minute), Bucket: ports.Bucket(bucket), Hash: hash}] = true
	}, &minute, &bucket, &hash)
	var row replaydb.Bucket
	onRow(batch.Queue(replaydb.BucketFind, columns.Buckets), func() {
		view.Buckets[ports.Bucket(row.Bucket)] = bucketStateOf(row)
	}, &row.Bucket, &row.Serving, &row.Generation, &row.PrunedMinute, &row.MoveGeneration, &row.MoveAttempt, &row.MovePhase)
}

func queuePools(batch *pgx.Batch, query ports.BatchQuery, view ports.BatchView) {
	if len(query.Pools) == 0 {
		return
	}
	lock := pooldb.PoolLockFree
	if query.Wait {
		lock = pooldb.PoolLockAll
	}
	batch.Queue(lock, ports.Map(query.Pools, func(id ports.PoolID) []byte { return id[:] })).Query(func(rows pgx.Rows) error {
		locked, err := pgx.CollectRows(rows, pgx.RowToStructByPos[pooldb.Pool])
		for _, row := range locked {
			view.Pools[ports.PoolID(row.ID)] = poolStateOf(row)
		}
		return err
	})
	ids := make([][]byte, len(query.Records))
	for i := range ids {
		ids[i] = query.Records[i][:]
	}
	var row pooldb.RecordFindRow
	onRow(batch.Queue(pooldb.RecordFind, ids), func() {
		view.Stored[ports.RecordID(row.ID)] = ports.Seq(row.Seq)
	}, &row.ID, &row.Seq)
}

// queueLog queues a log's records, or copies them at once if they are many.
func queueLog(ctx context.Context, batch *pgx.Batch, tx poolTx, log ports.LogAppend) error {
	head := log.Head()
	batch.Queue(pooldb.PoolAdvance, int64(head.Seq), head.Digest[:], tx.pool)
	if len(log.Records) >= copyFrom {
		return tx.AddRecords(ctx, log.Records)
	}
	c := recordColumns(tx.pool, log.Records)
	batch.Queue(pooldb.RecordAdd, c.Pool, c.Seqs, c.Ids, c.Digests, c.Envelopes)
	return nil
}

// onRow scans each of a queued query's rows into columns, and then calls use.
func onRow(query *pgx.QueuedQuery, use func(), columns ...any) {
	query.Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, columns, func() error {
			use()
			return nil
		})
		return err
	})
}
