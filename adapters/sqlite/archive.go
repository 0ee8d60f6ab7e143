package sqlite

import (
	"context"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Archive() ports.ArchiveReader       { return archive(tx) }
func (tx localTx) ArchiveWriter() ports.ArchiveWriter { return archive(tx) }

type archive localTx

func (a archive) Standings(ctx context.Context, pool ports.PoolID, records []ports.RecordID) (map[ports.RecordID]ports.Standing, error) {
	rows, err := a.q.ArchiveStandings(ctx, localdb.ArchiveStandingsParams{Pool: pool[:], Ids: recordList(records)})
	standings := make(map[ports.RecordID]ports.Standing, len(rows))
	for _, row := range rows {
		standings[ports.RecordID(row.ID)] = ports.Standing(row.Standing)
	}
	return standings, a.db.translate(err)
}

func recordList(records []ports.RecordID) string {
	return hexList(records, func(id ports.RecordID) []byte { return id[:] })
}

func (a archive) Postponed(ctx context.Context, pool ports.PoolID, except ports.Build, limit int) ([]ports.ArchivedRecord, error) {
	rows, err := a.q.ArchivePostponed(ctx, localdb.ArchivePostponedParams{Pool: pool[:], Build: string(except), Most: int64(limit)})
	return ports.Map(rows, archivedOf), a.db.translate(err)
}

func archivedOf(row localdb.ReplicaRecord) ports.ArchivedRecord {
	return ports.ArchivedRecord{
		ID: ports.RecordID(row.ID), Seq: ports.Seq(row.Seq), Author: ports.PublicKey(row.Author),
		Previous: ports.RecordID(row.Previous), Orphan: row.Orphan, Standing: ports.Standing(row.Standing),
		Reason: ports.Code(row.Reason), Build: ports.Build(row.Build), Envelope: row.Envelope,
	}
}

func (a archive) Records(ctx context.Context, pool ports.PoolID, records []ports.RecordID) ([]ports.ArchivedRecord, error) {
	var found []ports.ArchivedRecord
	for _, record := range records {
		rows, err := a.q.ArchiveRecords(ctx, localdb.ArchiveRecordsParams{Pool: pool[:], ID: record[:]})
		if err != nil {
			return nil, a.db.translate(err)
		}
		found = append(found, ports.Map(rows, archivedOf)...)
	}
	return found, nil
}

func (a archive) Outline(ctx context.Context, pool ports.PoolID) ([]ports.RecordOutline, error) {
	rows, err := a.q.ArchiveOutline(ctx, pool[:])
	return ports.Map(rows, func(row localdb.ArchiveOutlineRow) ports.RecordOutline {
		return ports.RecordOutline{
			ID: ports.RecordID(row.ID), Author: ports.PublicKey(row.Author), Previous: ports.RecordID(row.Previous),
			Standing: ports.Standing(row.Standing), Reason: ports.Code(row.Reason), Size: row.Size,
		}
	}), a.db.translate(err)
}

func (a archive) Counts(ctx context.Context, pool ports.PoolID) (ports.ArchiveCounts, error) {
	row, err := a.q.ArchiveCountUnapplied(ctx, pool[:])
	if err != nil {
		return ports.ArchiveCounts{}, a.db.translate(err)
	}
	gaps, err := a.q.ArchiveCountGaps(ctx, pool[:])
	return ports.ArchiveCounts{Postponed: row.Postponed, Quarantined: row.Unapplied - row.Postponed, Gaps: gaps}, a.db.translate(err)
}

func (a archive) Put(ctx context.Context, pool ports.PoolID, records []ports.ArchivedRecord) error {
	return a.db.translate(eachRow(ctx, records, func(ctx context.Context, record ports.ArchivedRecord) error {
		return a.q.ArchivePut(ctx, localdb.ArchivePutParams{
			Pool: pool[:], ID: record.ID[:], Seq: int64(record.Seq), Author: record.Author[:],
			Previous: record.Previous[:], Orphan: record.Orphan, Standing: string(record.Standing),
			Reason: string(record.Reason), Build: string(record.Build), Envelope: record.Envelope,
		})
	}))
}
