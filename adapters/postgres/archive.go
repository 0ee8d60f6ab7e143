package postgres

import (
	"context"

	"github.com/tarnmem/tarn/adapters/postgres/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Archive() ports.ArchiveReader       { return archive(tx) }
func (tx localTx) ArchiveWriter() ports.ArchiveWriter { return archive(tx) }

type archive localTx

func (a archive) Standings(ctx context.Context, pool ports.PoolID, records []ports.RecordID) (map[ports.RecordID]ports.Standing, error) {
	rows, err := a.q.ArchiveStandings(ctx, localdb.ArchiveStandingsParams{Pool: pool[:], Ids: recordIDBytes(records)})
	standings := make(map[ports.RecordID]ports.Standing, len(rows))
	for _, row := range rows {
		standings[ports.RecordID(row.ID)] = ports.Standing(row.Standing)
	}
	return standings, a.db.translate(err)
}

func recordIDBytes(records []ports.RecordID) [][]byte {
	ids := make([][]byte, len(records))
	for i := range records {
		ids[i] = records[i][:]
	}
	return ids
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
	rows, err := a.q.ArchiveRecords(ctx, localdb.ArchiveRecordsParams{Pool: pool[:], Ids: recordIDBytes(records)})
	return ports.Map(rows, archivedOf), a.db.translate(err)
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
	batch := localdb.ArchivePutParams{Pool: pool[:]}
	for i := range records {
		record := &records[i]
		batch.Ids = append(batch.Ids, record.ID[:])
		batch.Seqs = append(batch.Seqs, int64(record.Seq))
		batch.Authors = append(batch.Authors, record.Author[:])
		batch.Previous = append(batch.Previous, record.Previous[:])
		batch.Orphans = append(batch.Orphans, record.Orphan)
		batch.Standings = append(batch.Standings, string(record.Standing))
		batch.Reasons = append(batch.Reasons, string(record.Reason))
		batch.Builds = append(batch.Builds, string(record.Build))
		batch.Envelopes = append(batch.Envelopes, record.Envelope)
	}
	return a.db.translate(a.q.ArchivePut(ctx, batch))
}
