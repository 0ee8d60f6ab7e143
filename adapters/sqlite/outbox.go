package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Outbox() ports.OutboxReader       { return outbox(tx) }
func (tx localTx) OutboxWriter() ports.OutboxWriter { return outbox(tx) }

type outbox localTx

func (o outbox) Count(ctx context.Context, pool ports.PoolID) (int64, error) {
	count, err := o.q.OutboxCount(ctx, pool[:])
	return count, o.db.translate(err)
}

func (o outbox) Sizes(ctx context.Context, pool ports.PoolID, after, limit int64) ([]int64, error) {
	sizes, err := o.q.OutboxSizes(ctx, localdb.OutboxSizesParams{Pool: pool[:], AfterPlace: after, Most: limit})
	return sizes, o.db.translate(err)
}

func (o outbox) Oldest(ctx context.Context, pool ports.PoolID, after, limit int64) ([]ports.Outgoing, error) {
	rows, err := o.q.OutboxOldest(ctx, localdb.OutboxOldestParams{Pool: pool[:], AfterPlace: after, Most: limit})
	oldest := make([]ports.Outgoing, len(rows))
	for i, row := range rows {
		oldest[i] = ports.Outgoing{Position: row.Place, Operation: row.Operation, Envelope: row.Envelope}
		copy(oldest[i].Record[:], row.Record)
	}
	return oldest, o.db.translate(err)
}

func (o outbox) Add(ctx context.Context, pool ports.PoolID, operations [][]byte) error {
	last, err := o.q.OutboxLastPlace(ctx, pool[:])
	if err != nil {
		return o.db.translate(err)
	}
	for i, operation := range operations {
		if err := o.q.OutboxAdd(ctx, localdb.OutboxAddParams{Pool: pool[:], Place: last + int64(i) + 1, Operation: operation}); err != nil {
			return o.db.translate(err)
		}
	}
	return nil
}

func (o outbox) Seal(ctx context.Context, pool ports.PoolID, sealed []ports.Outgoing) error {
	for _, item := range sealed {
		if err := o.q.OutboxSeal(ctx, localdb.OutboxSealParams{Pool: pool[:], Place: item.Position, Record: item.Record[:], Envelope: item.Envelope}); err != nil {
			return o.db.translate(err)
		}
	}
	return nil
}

func (o outbox) Rewrite(ctx context.Context, pool ports.PoolID, position int64, operation []byte) error {
	return o.db.translate(o.q.OutboxRewrite(ctx, localdb.OutboxRewriteParams{Pool: pool[:], Place: position, Operation: operation}))
}

func (o outbox) Unseal(ctx context.Context, pool ports.PoolID, records []ports.RecordID) (int64, error) {
	return o.sum(records, func(record []byte) (int64, error) {
		return o.q.OutboxUnseal(ctx, localdb.OutboxUnsealParams{Pool: pool[:], Record: record})
	})
}

func (o outbox) Remove(ctx context.Context, pool ports.PoolID, records []ports.RecordID) (int64, error) {
	return o.sum(records, func(record []byte) (int64, error) {
		return o.q.OutboxRemove(ctx, localdb.OutboxRemoveParams{Pool: pool[:], Record: record})
	})
}

// sum changes each record in turn, and adds up the rows changed.
func (o outbox) sum(records []ports.RecordID, change func(record []byte) (int64, error)) (total int64, err error) {
	for i := range records {
		count, err := change(records[i][:])
		if err != nil {
			return 0, o.db.translate(err)
		}
		total += count
	}
	return total, nil
}
