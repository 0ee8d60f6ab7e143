package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Retractor() ports.Retractor { return retractor(tx) }

type retractor localTx

func (r retractor) DeleteReceipts(ctx context.Context, pool ports.PoolID, records []ports.RecordID) ([]ports.OperationID, error) {
	return r.operations(r.q.ReceiptDelete(ctx, localdb.ReceiptDeleteParams{Pool: pool[:], Ids: hexList(records, func(id ports.RecordID) []byte { return id[:] })}))
}

func (r retractor) Receipted(ctx context.Context, pool ports.PoolID, operations []ports.OperationID) ([]ports.OperationID, error) {
	return r.operations(r.q.ReceiptListByOperation(ctx, localdb.ReceiptListByOperationParams{Pool: pool[:], Ids: hexList(operations, operationBytes)}))
}

func (r retractor) DeleteCopies(ctx context.Context, pool ports.PoolID, operations []ports.OperationID) ([]ports.MemorySeq, error) {
	rows, err := r.q.CopyDelete(ctx, localdb.CopyDeleteParams{Pool: pool[:], Ids: hexList(operations, operationBytes)})
	return ports.Map(rows, func(seq int64) ports.MemorySeq { return ports.MemorySeq(seq) }), r.db.translate(err)
}

func (r retractor) DeleteMarks(ctx context.Context, pool ports.PoolID, operations []ports.OperationID) ([]ports.OperationID, error) {
	return r.operations(r.q.MarkDelete(ctx, localdb.MarkDeleteParams{Pool: pool[:], Ids: hexList(operations, operationBytes)}))
}

func (r retractor) operations(rows [][]byte, err error) ([]ports.OperationID, error) {
	return ports.Map(rows, func(id []byte) ports.OperationID { return ports.OperationID(id) }), r.db.translate(err)
}
