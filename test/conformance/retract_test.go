package conformance

import (
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestRetractorDeletesOnlyWhatIsNamed(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, retractor, writer := t.Context(), tx.Retractor(), tx.MemoryWriter()
		one, two := []ports.OperationID{{1}}, []ports.OperationID{{2}}
		for _, pool := range []ports.PoolID{firstPool, secondPool} {
			succeeds(t,
				writer.AddReceipts(ctx, pool, []ports.Receipt{{Record: ports.RecordID{1}, Operation: one[0]}, {Record: ports.RecordID{2}, Operation: two[0]}}),
				writer.AddCopies(ctx, []ports.Copy{{Memory: 1, ID: one[0], Pool: pool}, {Memory: 2, ID: two[0], Pool: pool}}),
				writer.AddMarks(ctx, []ports.Mark{
					{Target: two[0], Operation: one[0], Pool: pool, Effect: "resolve"}, {Target: one[0], Operation: one[0], Pool: pool, Effect: "forget"},
					{Target: one[0], Operation: two[0], Pool: pool, Effect: "supersede"},
				}),
			)
		}
		for _, pool := range []ports.PoolID{firstPool, secondPool} {
			yields(t, one)(retractor.DeleteReceipts(ctx, pool, []ports.RecordID{{1}, {3}}))
			yields(t, two)(retractor.Receipted(ctx, pool, []ports.OperationID{{1}, {2}}))
			yields(t, []ports.MemorySeq{1})(retractor.DeleteCopies(ctx, pool, one))
			yields(t, two)(retractor.DeleteMarks(ctx, pool, one))
		}
	})
}

func TestArchiveOutlinesAndReturnsRecords(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx := t.Context()
		late, early, forged := archived(1, ports.StandingApplied), archived(2, ports.StandingQuarantined), archived(3, ports.StandingForged)
		late.Seq, early.Seq = 2, 1
		succeeds(t,
			tx.ArchiveWriter().Put(ctx, firstPool, []ports.ArchivedRecord{late, early, forged}),
			tx.ArchiveWriter().Put(ctx, secondPool, []ports.ArchivedRecord{archived(4, ports.StandingApplied)}),
		)
		yields(t, ports.Map([]ports.ArchivedRecord{early, late}, func(r ports.ArchivedRecord) ports.RecordOutline {
			return ports.RecordOutline{ID: r.ID, Author: r.Author, Previous: r.Previous, Standing: r.Standing, Reason: r.Reason, Size: int64(len(r.Envelope))}
		}))(tx.Archive().Outline(ctx, firstPool))
		yields(t, []ports.ArchivedRecord{forged, late})(tx.Archive().Records(ctx, firstPool, []ports.RecordID{forged.ID, archived(4, "").ID, late.ID}))
	})
}

func TestClearedEntriesMakeRoomForAnotherChain(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, writer := t.Context(), tx.RosterWriter()
		succeeds(t,
			writer.AddEntries(ctx, firstPool, 0, bytesOf("genesis", "lost")), writer.AddEntries(ctx, secondPool, 0, bytesOf("other")),
			writer.ClearEntries(ctx, firstPool), writer.AddEntries(ctx, firstPool, 0, bytesOf("genesis")),
		)
		yields(t, bytesOf("genesis"))(tx.Rosters().Entries(ctx, firstPool, 0))
		yields(t, bytesOf("other"))(tx.Rosters().Entries(ctx, secondPool, 0))
	})
}
