package sqlite

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Showings() ports.ShowingReader      { return showings(tx) }
func (tx localTx) ShowingWriter() ports.ShowingWriter { return showings(tx) }
func (tx localTx) Trials() ports.TrialReader          { return trials(tx) }
func (tx localTx) TrialWriter() ports.TrialWriter     { return trials(tx) }

type showings localTx

func (s showings) To(ctx context.Context, audience ports.AudienceID) ([]ports.MemorySeq, error) {
	seqs, err := s.q.ShowingList(ctx, audience[:])
	return convert(seqs, func(seq int64) ports.MemorySeq { return ports.MemorySeq(seq) }), s.db.translate(err)
}

func (s showings) Add(ctx context.Context, audience ports.AudienceID, seqs []ports.MemorySeq, at time.Time) error {
	return s.db.translate(s.q.ShowingAdd(ctx, localdb.ShowingAddParams{Audience: audience[:], Seqs: numberList(seqs), ShownAt: at.UnixMilli()}))
}

func (s showings) Clear(ctx context.Context, audience ports.AudienceID, before time.Time) error {
	return s.db.translate(s.q.ShowingClear(ctx, localdb.ShowingClearParams{Audience: audience[:], Before: before.UnixMilli()}))
}

type trials localTx

func (t trials) Collecting(ctx context.Context) (bool, error) {
	count, err := t.q.ComparisonCountOn(ctx)
	return count > 0, t.db.translate(err)
}

func (t trials) Newest(ctx context.Context, limit int) ([]ports.Trial, error) {
	rows, err := t.q.TrialListNewest(ctx, int64(limit))
	return convert(rows, func(row localdb.RecallTrial) ports.Trial {
		return ports.Trial{
			Number: row.Number, Time: time.UnixMilli(row.MadeAt).UTC(), Project: ports.Project(row.Project),
			Query: string(row.Question), Verdicts: row.Verdicts,
		}
	}), t.db.translate(err)
}

func (t trials) SetCollecting(ctx context.Context, on bool) error {
	return t.db.translate(t.q.ComparisonSet(ctx, on))
}

func (t trials) Put(ctx context.Context, trial ports.Trial) error {
	return t.db.translate(t.q.TrialPut(ctx, localdb.TrialPutParams{
		Number: trial.Number, MadeAt: trial.Time.UnixMilli(), Project: []byte(trial.Project),
		Question: []byte(trial.Query), Verdicts: trial.Verdicts,
	}))
}

func (t trials) Delete(ctx context.Context, numbers []int64) error {
	return t.db.translate(t.q.TrialDelete(ctx, numberList(numbers)))
}
