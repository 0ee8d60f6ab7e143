package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestShowingsAndTrialsAreKeptUntilDeleted(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx, a, b, c, at := t.Context(), ports.AudienceID{1}, ports.AudienceID{2}, ports.AudienceID{3}, time.Unix(100, 0).UTC()
		shows, trials := tx.ShowingWriter(), tx.TrialWriter()
		first := ports.Trial{Number: 1, Time: at, Project: "p", Query: "a\x00\xff", Verdicts: []byte("new")}
		second := ports.Trial{Number: 2, Time: at, Verdicts: []byte("{}")}
		if err := errors.Join(
			shows.Add(ctx, a, []ports.MemorySeq{3, 1}, at), shows.Add(ctx, a, []ports.MemorySeq{3}, at), shows.Add(ctx, b, []ports.MemorySeq{2}, at),
			shows.Add(ctx, c, []ports.MemorySeq{2}, at.Add(-time.Second)), shows.Clear(ctx, b, at),
			trials.Put(ctx, ports.Trial{Number: 1, Time: at, Project: "p", Query: first.Query, Verdicts: []byte("old")}), trials.Put(ctx, first),
			trials.Put(ctx, second), trials.Put(ctx, ports.Trial{Number: 3, Verdicts: []byte("{}")}), trials.Delete(ctx, []int64{3, 9}),
		); err != nil {
			t.Fatal(err)
		}
		wantRows[ports.MemorySeq](t, 1, 3)(tx.Showings().To(ctx, a))
		wantRows[ports.MemorySeq](t)(tx.Showings().To(ctx, b))
		wantRows[ports.MemorySeq](t)(tx.Showings().To(ctx, c))
		wantRows(t, second, first)(tx.Trials().Newest(ctx, 5))
		for _, want := range []bool{true, false} {
			err := trials.SetCollecting(ctx, want)
			if got, failure := tx.Trials().Collecting(ctx); got != want || errors.Join(err, failure) != nil {
				t.Errorf("collecting = %v: %v, %v", got, err, failure)
			}
		}
	})
}

func TestMemoriesAreListedByKindAndErased(t *testing.T) {
	inReplicaTx(t, func(t *testing.T, tx ports.LocalTx) {
		ctx := t.Context()
		all := []ports.Memory{sampleMemory(1, "a"), sampleMemory(2, "a"), sampleMemory(3, "a"), sampleMemory(4, "b"), sampleMemory(5, "a"), sampleMemory(6, "a")}
		for i := range all {
			all[i].State, all[i].Kind = ports.Active, ports.Fix
		}
		all[0].Time, all[4].Kind = all[0].Time.Add(time.Hour), ports.Todo
		blank := all[5]
		blank.State, blank.Text, blank.Ref = ports.Forgotten, "", ""
		kept, erased := ports.Copy{Memory: 1, Details: sampleDetails()}, ports.Copy{Memory: 6, Details: sampleDetails()}
		w := tx.MemoryWriter()
		if err := errors.Join(w.Put(ctx, all), w.Put(ctx, []ports.Memory{blank}), w.AddCopies(ctx, []ports.Copy{kept, erased}), w.EraseCopies(ctx, []ports.MemorySeq{6}),
			tx.OutboxWriter().Add(ctx, ports.PoolID{1}, bytesOf("a", "b")), tx.OutboxWriter().Rewrite(ctx, ports.PoolID{1}, 2, []byte("long"))); err != nil {
			t.Fatal(err)
		}
		wantRows(t, all[0], all[2])(tx.Memories().Newest(ctx, "a", ports.Fix, 2))
		if count, err := tx.Memories().CountOfKind(ctx, "a", ports.Fix); count != 3 || err != nil {
			t.Errorf("count = %d, %v", count, err)
		}
		erased.By, erased.Conversation, erased.Source, erased.Files = "", "", "", ""
		wantRows(t, blank)(tx.Memories().BySeq(ctx, []ports.MemorySeq{6}))
		wantRows(t, kept, erased)(tx.Histories().CopiesOf(ctx, []ports.MemorySeq{1, 6}))
		wantRows[int64](t, 1, 4)(tx.Outbox().Sizes(ctx, ports.PoolID{1}, 0, 5))
	})
}

// storeHistory stores the prompts e1 to e9 and the memories m1 to m9, three of
// each in a second. The ninth of each is of another project.
func storeHistory(t *testing.T, engine testdb.Engine) *recall.Searcher {
	ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
	inLocal(t, store, func(tx ports.LocalTx) error {
		var memories []ports.Memory
		var events []ports.Event
		for i := range byte(9) {
			m, event := sampleMemory(i+1, []ports.Project{"a", "b"}[i/8]), sampleEvent(i+1, 1+i/8, ports.EventPrompt, int64(i/3))
			m.Time, m.State, m.Kind, m.Text, m.Author = event.Time, ports.Active, []ports.MemoryKind{ports.Fix, ports.Todo}[i%2], fmt.Sprint("deploy step", i+1), ports.PublicKey{i % 4}
			event.EventBody = ports.EventBody{Text: m.Text}
			memories, events = append(memories, m), append(events, event)
		}
		memories[4].State = ports.Resolved
		err := errors.Join(tx.MemoryWriter().Put(ctx, memories), tx.EventWriter().Add(ctx, events), tx.EventWriter().Erase(ctx, []ports.EventSeq{2}),
			tx.MemoryWriter().AddCopies(ctx, []ports.Copy{{Memory: 3, Pool: ports.PoolID{1}}, {Memory: 4, Pool: ports.PoolID{2}}}))
		for i, event := range events {
			err = errors.Join(err, tx.EventWriter().PutConversation(ctx, ports.Conversation{
				ID: event.Conversation, Project: memories[i].Project, Started: event.Time, Updated: event.Time,
			}))
		}
		return err
	})
	return recall.NewSearcher(store)
}

func TestATimelinePagesBothWaysFromAnyPoint(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		searcher, second := storeHistory(t, engine), sampleEvent(1, 1, "", 1).Time
		page := func(request recall.TimelineRequest) (names string, line recall.Timeline) {
			line, err := searcher.Timeline(t.Context(), request)
			if err != nil || len(line.Steps) > request.Limit {
				t.Fatalf("%+v: %d steps, %v", request, len(line.Steps), err)
			}
			for _, step := range line.Steps {
				if step.Event != nil {
					names += fmt.Sprint("e", step.Event.Seq)
				} else {
					names += fmt.Sprint("m", step.Memory.Seq)
				}
			}
			return names, line
		}
		for want, request := range map[string]recall.TimelineRequest{
			"e1e3m1m2m3e4e5e6m4m6e7e8m7m8":     {Project: "a"},
			"e1e3m1m2m3e4e5e6m4m6e7e8e9m7m8m9": {},
			"e4e5e6m4m6":                       {Filter: recall.Filter{Since: second, Until: second.Add(time.Second)}},
			"m1m3m7m9":                         {Filter: recall.Filter{Kinds: []ports.MemoryKind{ports.Fix}}},
		} {
			for _, request.Around = range []string{"", "evt_5", sampleMemory(4, "a").ID.String(), second.Format(time.RFC3339), "1900-01-01"} {
				for request.Limit = 1; request.Limit < 4; request.Limit++ {
					request.Cursor = ""
					got, first := page(request)
					for request.Cursor = first.Earlier; request.Cursor != ""; {
						names, line := page(request)
						got, request.Cursor = names+got, line.Earlier
					}
					for request.Cursor = first.Later; request.Cursor != ""; {
						names, line := page(request)
						got, request.Cursor = got+names, line.Later
					}
					if got != want {
						t.Errorf("%d at a time around %q: %s, want %s", request.Limit, request.Around, got, want)
					}
				}
			}
		}
		if got, _ := page(recall.TimelineRequest{Around: "evt_6", Limit: 3}); got != "e5e6m4" {
			t.Errorf("around e6: %s", got)
		}
	})
}

func TestFiltersNarrowMemoriesAndPrompts(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		searcher, second := storeHistory(t, engine), sampleEvent(1, 1, "", 1).Time
		for want, request := range map[string]recall.Request{
			"1 2 3 4 6 7 8":   {Query: "deploy", Project: "a"},
			"2 4 6 8":         {Query: "deploy", Filter: recall.Filter{Kinds: []ports.MemoryKind{ports.Todo}}},
			"5":               {Query: "deploy", Filter: recall.Filter{States: []ports.MemoryState{ports.Resolved}}},
			"3":               {Query: "deploy", Filter: recall.Filter{Pool: ports.PoolID{1}}},
			"2 6":             {Query: "deploy", Filter: recall.Filter{Author: string(ports.PublicKey{1}.DeviceID())}},
			"4 6":             {Query: "deploy", Filter: recall.Filter{Since: second, Until: second.Add(time.Second)}},
			"1 3 4 5 6 7 8":   {Prompts: true, Query: "deploying", Project: "a"},
			"1 3 4 5 6 7 8 9": {Prompts: true, Query: "depoly"},
			"4 5 7 8 9":       {Prompts: true, Query: "ste* -step6", Filter: recall.Filter{Since: second}},
			"7":               {Prompts: true, Query: `"deploy step7"`},
		} {
			var got []string
			for request.Limit = 2; got == nil || request.Cursor != ""; {
				page, err := searcher.Search(t.Context(), request)
				if err != nil || len(page.Memories)+len(page.Prompts) == 0 {
					t.Fatalf("%+v: %v", request, err)
				}
				got = append(got, ports.Map(page.Memories, func(m ports.Memory) string { return fmt.Sprint(m.Seq) })...)
				got = append(got, ports.Map(page.Prompts, func(event ports.Event) string { return fmt.Sprint(event.Seq) })...)
				request.Cursor = page.Next
			}
			if slices.Sort(got); strings.Join(got, " ") != want {
				t.Errorf("%+v finds %v, want %s", request, got, want)
			}
		}
	})
}
