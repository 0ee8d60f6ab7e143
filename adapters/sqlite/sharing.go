package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Links() ports.LinkReader      { return links(tx) }
func (tx localTx) LinkWriter() ports.LinkWriter { return links(tx) }

type links localTx

func (l links) List(ctx context.Context) ([]ports.Link, error) {
	rows, err := l.q.LinkList(ctx)
	return ports.Map(rows, func(row localdb.ProjectLink) ports.Link {
		return ports.Link{Project: ports.Project(row.Project), Pool: ports.PoolID(row.Pool)}
	}), l.db.translate(err)
}

func (l links) Put(ctx context.Context, link ports.Link) error {
	return l.db.translate(l.q.LinkPut(ctx, localdb.LinkPutParams{Project: []byte(link.Project), Pool: link.Pool[:]}))
}

func (l links) Delete(ctx context.Context, project ports.Project) error {
	return l.db.translate(l.q.LinkDelete(ctx, []byte(project)))
}

func (tx localTx) Tombstones() ports.TombstoneReader      { return tombstones(tx) }
func (tx localTx) TombstoneWriter() ports.TombstoneWriter { return tombstones(tx) }

type tombstones localTx

func (t tombstones) On(ctx context.Context, pool ports.PoolID, records []ports.RecordID) ([]ports.Tombstone, error) {
	ids := recordList(records)
	rows, err := t.q.TombstoneList(ctx, localdb.TombstoneListParams{Pool: pool[:], Ids: ids})
	return ports.Map(rows, func(row localdb.ReplicaTombstone) ports.Tombstone {
		return ports.Tombstone{Record: ports.RecordID(row.Record), Asker: ports.PublicKey(row.Asker), ByOwner: row.ByOwner}
	}), t.db.translate(err)
}

func (t tombstones) Carriers(ctx context.Context, pool ports.PoolID, operations []ports.OperationID) ([]ports.RecordID, error) {
	ids := hexList(operations, func(id ports.OperationID) []byte { return id[:] })
	rows, err := t.q.TombstoneCarriers(ctx, localdb.TombstoneCarriersParams{Pool: pool[:], Ids: ids})
	return ports.Map(rows, func(id []byte) ports.RecordID { return ports.RecordID(id) }), t.db.translate(err)
}

func (t tombstones) Envelope(ctx context.Context, pool ports.PoolID, record ports.RecordID) ([]byte, error) {
	envelope, err := t.q.TombstoneEnvelope(ctx, localdb.TombstoneEnvelopeParams{Pool: pool[:], ID: record[:]})
	return envelope, t.db.translate(err)
}

func (t tombstones) Add(ctx context.Context, pool ports.PoolID, stone ports.Tombstone) error {
	return t.db.translate(t.q.TombstoneAdd(ctx, localdb.TombstoneAddParams{Pool: pool[:], Record: stone.Record[:], Asker: stone.Asker[:], ByOwner: stone.ByOwner}))
}

func (t tombstones) Bury(ctx context.Context, pool ports.PoolID, record ports.RecordID, envelope []byte) error {
	if err := t.conn.oweScrub(ctx); err != nil {
		return t.db.translate(err)
	}
	return t.db.translate(t.q.TombstoneBury(ctx, localdb.TombstoneBuryParams{Pool: pool[:], ID: record[:], Envelope: envelope}))
}
