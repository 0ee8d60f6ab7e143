package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/pooldb"
	"github.com/tarnmem/tarn/ports"
)

type poolStore struct{ db *database }

func (db *database) Pools() ports.PoolStore { return poolStore{db} }

func (s poolStore) Add(ctx context.Context, pool ports.PoolID) error {
	return s.db.write(ctx, func(c *conn) error {
		return pooldb.New(c).PoolAdd(ctx, pooldb.PoolAddParams{ID: pool[:], ZeroHash: new(ports.Hash)[:]})
	})
}

func (s poolStore) Update(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolTx) error) error {
	return s.db.write(ctx, func(c *conn) error {
		tx := poolTx{s.db, c, pooldb.New(c), pool[:]}
		row, err := tx.q.PoolGet(ctx, tx.pool)
		if err != nil {
			return err
		}
		return work(poolStateOf(row), tx)
	})
}

func (s poolStore) View(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolView) error) error {
	return s.db.read(ctx, func(c *conn) error {
		tx := poolTx{s.db, c, pooldb.New(c), pool[:]}
		row, err := tx.q.PoolGet(ctx, tx.pool)
		if err != nil {
			return err
		}
		return work(poolStateOf(row), tx)
	})
}

func poolStateOf(row pooldb.Pool) ports.PoolState {
	return ports.PoolState{
		ID:    ports.PoolID(row.ID),
		Fence: ports.Fence{Serving: row.Serving, Generation: ports.Generation(row.Generation)},
		Mark:  moveMarkOf(row.MoveGeneration, row.MoveAttempt, row.MovePhase),
		Label: string(row.Label),
		Heads: ports.Heads{
			Log:   ports.Cursor{Seq: ports.Seq(row.LastSeq), Digest: ports.Hash(row.Digest)},
			Chain: ports.ChainHead{Length: row.ChainLength, Hash: ports.Hash(row.ChainHash)},
		},
		Epoch:       ports.Hash(row.Epoch),
		RotationDue: row.RotationDue,
		Changes:     ports.Change(row.Changes),
	}
}

// poolTx is one transaction on one pool.
type poolTx struct {
	db   *database
	conn *conn
	q    *pooldb.Queries
	pool []byte
}

func (tx poolTx) PutState(ctx context.Context, state ports.PoolState) error {
	return tx.q.PoolPut(ctx, pooldb.PoolPutParams{
		ID: tx.pool, Serving: state.Fence.Serving, Generation: int64(state.Fence.Generation), Label: []byte(state.Label),
		LastSeq: int64(state.Heads.Log.Seq), Digest: state.Heads.Log.Digest[:],
		ChainLength: state.Heads.Chain.Length, ChainHash: state.Heads.Chain.Hash[:],
		Epoch: state.Epoch[:], RotationDue: state.RotationDue, Changes: int64(state.Changes),
		MoveGeneration: int64(state.Mark.Generation), MoveAttempt: int64(state.Mark.Attempt), MovePhase: int64(state.Mark.Phase),
	})
}

func (tx poolTx) Digest(ctx context.Context, seq ports.Seq) (ports.Hash, error) {
	digest, err := tx.q.RecordDigest(ctx, pooldb.RecordDigestParams{Pool: tx.pool, Seq: int64(seq)})
	if err != nil {
		return ports.Hash{}, tx.db.translate(err)
	}
	return ports.Hash(digest), nil
}

func (tx poolTx) RecordSizes(ctx context.Context, after, last ports.Seq) ([]int64, error) {
	return tx.q.RecordSizes(ctx, pooldb.RecordSizesParams{Pool: tx.pool, After: int64(after), Last: int64(last)})
}

func (tx poolTx) Records(ctx context.Context, after, last ports.Seq) ([]ports.Record, error) {
	rows, err := tx.q.RecordList(ctx, pooldb.RecordListParams{Pool: tx.pool, After: int64(after), Last: int64(last)})
	return ports.Map(rows, recordOf), err
}

func recordOf(row pooldb.RecordListRow) ports.Record {
	record := ports.Record{
		Cursor: ports.Cursor{Seq: ports.Seq(row.Seq), Digest: ports.Hash(row.Digest)},
		ID:     ports.RecordID(row.ID), Envelope: row.Envelope,
	}
	if row.Changed != nil {
		record.Changed = ports.Change(*row.Changed)
	}
	return record
}

func (tx poolTx) Find(ctx context.Context, records []ports.RecordID) (map[ports.RecordID]ports.Seq, error) {
	rows, err := tx.q.RecordFind(ctx, recordList(records))
	seqs := make(map[ports.RecordID]ports.Seq, len(rows))
	for _, row := range rows {
		seqs[ports.RecordID(row.ID)] = ports.Seq(row.Seq)
	}
	return seqs, err
}
