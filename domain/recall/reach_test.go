package recall_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

func TestAQuickSearchIsBoundedAndSaysSo(t *testing.T) {
	var lines strings.Builder
	lines.WriteString(`{"ref": "both", "text": "north south"}` + "\n" + `{"ref": "rare", "text": "north pole"}` + "\n")
	for i := range 800 {
		fmt.Fprintf(&lines, `{"ref": "%d", "text": "%s"}`+"\n", i, []string{"north", "south"}[i%2])
	}
	searcher := recall.NewSearcher(newLibrary(t, lines.String()).store)
	for _, c := range []struct {
		query, first string
		most         int
		partial      bool
	}{{"north south", "both", 301, true}, {"north pole", "rare", 151, true}, {"pole", "rare", 1, false}, {"nor*", "", 150, true}} {
		page, err := searcher.Search(t.Context(), recall.Request{Query: c.query, Quick: true, Limit: recall.MaxLimit})
		if err != nil || len(page.Memories) != c.most || page.Partial != c.partial || c.first != "" && page.Memories[0].Ref != c.first {
			t.Errorf("%q finds %d, partial %v, %v: %+v", c.query, len(page.Memories), page.Partial, err, page.Memories[:min(1, len(page.Memories))])
		}
	}
}

// countedStore counts the memories that plain windows return.
type countedStore struct {
	ports.LocalStore
	read *int
}

type countedView struct {
	ports.LocalView
	ports.MemoryReader
	read *int
}

func (s countedStore) View(ctx context.Context, work func(ports.LocalView) error) error {
	return s.LocalStore.View(ctx, func(view ports.LocalView) error { return work(countedView{view, view.Memories(), s.read}) })
}

func (v countedView) Memories() ports.MemoryReader { return v }

func (v countedView) Window(ctx context.Context, window ports.MemoryWindow) ([]ports.Memory, error) {
	memories, err := v.MemoryReader.Window(ctx, window)
	*v.read += len(memories)
	return memories, err
}

func TestANarrowTimelineIsWholeAndPassesOverTheRest(t *testing.T) {
	const size = 900
	var lines strings.Builder
	for i := range size {
		fmt.Fprintf(&lines, `{"text": "%d", "project": "p%d", "kind": %q, "state": %q, "time": "2020-01-%02d"}`+"\n",
			i, i%2, ports.MemoryKinds()[i%5], []string{"resolved", "active"}[min(i%7, 1)], 1+i/100)
	}
	read := 0
	searcher := recall.NewSearcher(countedStore{newLibrary(t, lines.String()).store, &read})
	for _, c := range []struct {
		project ports.Project
		filter  recall.Filter
		takes   func(i int) bool
	}{
		{"", recall.Filter{States: []ports.MemoryState{ports.Resolved, ports.Resolved}}, func(i int) bool { return i%7 == 0 }},
		{"", recall.Filter{Kinds: []ports.MemoryKind{ports.Summary}}, func(int) bool { return false }},
		{"p1", recall.Filter{}, func(i int) bool { return i%2 == 1 && i%7 != 0 }},
		{"p0", recall.Filter{Kinds: []ports.MemoryKind{ports.Fix, ports.Decision}}, func(i int) bool { return i%2 == 0 && i%7 != 0 && i%5 < 2 }},
	} {
		var got, want []string
		for i := range size {
			if c.takes(i) {
				want = append(want, fmt.Sprint(i))
			}
		}
		request := recall.TimelineRequest{Project: c.project, Filter: c.filter, Limit: 40}
		for more := true; more; more = request.Cursor != "" {
			read = 0
			line, err := searcher.Timeline(t.Context(), request)
			if err != nil || read > 200 {
				t.Fatalf("%+v read %d: %v", request, read, err)
			}
			got, request.Cursor = append(ports.Map(line.Steps, func(s recall.Step) string { return s.Memory.Text }), got...), line.Earlier
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v gives %q", request, got)
		}
	}
}

func TestHighlightsFollowWordForms(t *testing.T) {
	var marked strings.Builder
	for _, span := range recall.Highlighter("how do we deploy caf* -staging")("We deployed the Café to staging; redeploy \xff") {
		if span.Asked {
			span.Text = "[" + span.Text + "]"
		}
		marked.WriteString(span.Text)
	}
	if want := "We [deployed] the [Café] to staging; redeploy \xff"; marked.String() != want {
		t.Errorf("got %q", marked.String())
	}
}

func TestAQuickSearchBoundsWhatItRequires(t *testing.T) {
	lines := []byte(`{"text": "north pole"}` + "\n")
	for i := range 1100 {
		lines = fmt.Appendf(lines, `{"ref": "%d", "text": "north south"}`+"\n", i)
	}
	searcher := recall.NewSearcher(newLibrary(t, string(lines)).store)
	for query, want := range map[string]int{`"north"`: 1000, `"north" "pole"`: 1, `"pole" "north"`: 1, `"pole" "south"`: 0, `"north" pole -south`: 1} {
		page, err := searcher.Search(t.Context(), recall.Request{Query: query, Quick: true, Limit: recall.MaxLimit})
		if err != nil || len(page.Memories) != want || page.Next != "" || !page.Partial {
			t.Errorf("%s finds %d, want %d; next %q, partial %v, %v", query, len(page.Memories), want, page.Next, page.Partial, err)
		}
	}
}
