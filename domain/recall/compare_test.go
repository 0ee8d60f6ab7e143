package recall_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

func TestTheComparisonPrefersTheRankingThatWasRight(t *testing.T) {
	ctx, l := t.Context(), newLibrary(t, `{"text": "dead letter queue", "time": "2026-01-01"}
{"text": "a queue of another kind", "time": "2026-02-01"}`)
	c, request := recall.NewComparison(l.store, ports.SystemClock{}), recall.Request{Query: "dead letter queue", Limit: 5}
	page, err := recall.NewSearcher(l.store).Search(ctx, request)
	expect := func(err error, searches int, best recall.Standing) {
		t.Helper()
		report, failure := c.Report(ctx)
		if err := errors.Join(err, failure); err != nil || report.Searches != searches || !reflect.DeepEqual(report.Standings[0], best) {
			t.Fatalf("%+v, %v; want %d searches and %+v", report, err, searches, best)
		}
	}
	expect(errors.Join(err, c.Searched(ctx, request, page)), 0, recall.Standing{Ranking: "default"})
	expect(errors.Join(c.Switch(ctx, true), c.Searched(ctx, request, page), c.Read(ctx, 1)), 1, recall.Standing{Ranking: "default", Found: 1, Score: 1})
	if ballots, err := c.Ballots(ctx, 5); err != nil || len(ballots) != 1 || len(ballots[0].Answers) != 2 {
		t.Fatalf("%+v, %v", ballots, err)
	}
	expect(errors.Join(c.Judge(ctx, 1, []ports.MemorySeq{1}, recall.Useless), c.Judge(ctx, 1, []ports.MemorySeq{2}, recall.Useful), c.Read(ctx, 1)),
		1, recall.Standing{Ranking: "newest", Found: 1, Score: 1})
	expect(c.Switch(ctx, false), 0, recall.Standing{Ranking: "default"})
}
