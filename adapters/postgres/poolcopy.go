package postgres

import (
	"cmp"
	"context"

	"github.com/tarnmem/tarn/adapters/postgres/pooldb"
	"github.com/tarnmem/tarn/ports"
)

func (tx poolTx) Changed(ctx context.Context, after, last ports.Change) (ports.ChangedRows, error) {
	window := pooldb.EntryListChangedParams{Pool: tx.pool, After: int64(after), Last: int64(last)}
	entries, entriesErr := tx.q.EntryListChanged(ctx, window)
	devices, devicesErr := tx.q.DeviceListChanged(ctx, pooldb.DeviceListChangedParams(window))
	offers, offersErr := tx.q.OfferListChanged(ctx, pooldb.OfferListChangedParams(window))
	records, recordsErr := tx.q.RecordListChanged(ctx, pooldb.RecordListChangedParams(window))
	return ports.ChangedRows{
		Entries: ports.Map(entries, func(row pooldb.EntryListChangedRow) ports.ChainEntry { return chainEntryOf(pooldb.EntryListRow(row)) }),
		Devices: ports.Map(devices, func(row pooldb.DeviceListChangedRow) ports.Device { return deviceOf(pooldb.DeviceListRow(row)) }),
		Offers:  ports.Map(offers, poolOfferOf),
		Records: ports.Map(records, func(row pooldb.RecordListChangedRow) ports.Record { return recordOf(pooldb.RecordListRow(row)) }),
	}, cmp.Or(entriesErr, devicesErr, offersErr, recordsErr)
}

// copyFrom is the number of records from which COPY, which fills whole pages at
// a time, is worth its own round trip.
const copyFrom = 128

func (tx poolTx) AddRecords(ctx context.Context, records []ports.Record) error {
	if len(records) < copyFrom {
		return tx.q.RecordAdd(ctx, recordColumns(tx.pool, records))
	}
	rows := make([]pooldb.RecordCopyParams, len(records))
	for i := range records {
		record := &records[i]
		rows[i] = pooldb.RecordCopyParams{Pool: tx.pool, Seq: int64(record.Seq), ID: record.ID[:], Digest: record.Digest[:], Envelope: record.Envelope}
	}
	_, err := tx.q.RecordCopy(ctx, rows)
	return err
}

func recordColumns(pool []byte, records []ports.Record) pooldb.RecordAddParams {
	n := len(records)
	c := pooldb.RecordAddParams{Pool: pool, Seqs: make([]int64, n), Ids: make([][]byte, n), Digests: make([][]byte, n), Envelopes: make([][]byte, n)}
	for i := range records {
		record := &records[i]
		c.Seqs[i], c.Ids[i], c.Digests[i], c.Envelopes[i] = int64(record.Seq), record.ID[:], record.Digest[:], record.Envelope
	}
	return c
}

func (tx poolTx) RewriteRecord(ctx context.Context, record ports.Record) error {
	return tx.q.RecordRewrite(ctx, pooldb.RecordRewriteParams{
		Pool: tx.pool, Seq: int64(record.Seq), Envelope: record.Envelope, Changed: new(int64(record.Changed)),
	})
}

func (tx poolTx) DeleteRecords(ctx context.Context, after, last ports.Seq) error {
	return tx.q.RecordDelete(ctx, pooldb.RecordDeleteParams{Pool: tx.pool, After: int64(after), Last: int64(last)})
}

func (tx poolTx) DeleteMembers(ctx context.Context) error {
	return cmp.Or(tx.q.EntryDeleteAll(ctx, tx.pool), tx.q.DeviceDeleteAll(ctx, tx.pool), tx.q.OfferDeleteAll(ctx, tx.pool))
}

func (tx poolTx) Delete(ctx context.Context) error { return tx.q.PoolDelete(ctx, tx.pool) }
