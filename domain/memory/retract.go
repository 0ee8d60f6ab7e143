package memory

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// Retract implements [ports.Applier]. A forget stays: its text is gone.
func (Applier) Retract(ctx context.Context, tx ports.LocalTx, pool ports.PoolID, records []ports.RecordID) error {
	retractor := tx.Retractor()
	operations, err := retractor.DeleteReceipts(ctx, pool, records)
	if err != nil {
		return err
	}
	carried, err := retractor.Receipted(ctx, pool, operations)
	if err != nil {
		return err
	}
	operations = slices.DeleteFunc(operations, func(id ports.OperationID) bool { return slices.Contains(carried, id) })
	targets, err := retractor.DeleteMarks(ctx, pool, operations)
	if err != nil {
		return err
	}
	seqs, err := retractor.DeleteCopies(ctx, pool, operations)
	if err != nil {
		return err
	}
	memories, err := tx.Memories().BySeq(ctx, seqs)
	if err != nil {
		return err
	}
	index, err := recall.NewIndexer(ctx, tx)
	if err != nil {
		return err
	}
	b, err := newBatch(ctx, tx)
	if err != nil {
		return err
	}
	if err := b.adopt(ctx, memories); err != nil {
		return err
	}
	if err := b.loadCopies(ctx, targets); err != nil {
		return err
	}
	if err := b.write(ctx, tx, index); err != nil {
		return err
	}
	return index.Flush(ctx)
}
