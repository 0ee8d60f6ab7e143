package recall_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

func TestAQuestionNeedsOnlyOneOfItsWords(t *testing.T) {
	if got := newLibrary(t, `{"ref": "a", "text": "auth uses JWT"}`).find("how does auth session work"); !slices.Equal(got, []string{"a"}) {
		t.Errorf("found %q", got)
	}
}

func TestTextsThatBeginAlikeAreBothKept(t *testing.T) {
	start := strings.Repeat("The deploy failed because ", 200)
	l := newLibrary(t, `{"text": "`+start+`of DNS"}`+"\n"+`{"text": "`+start+`of TLS"}`)
	if got := l.find("deploy"); len(got) != 2 {
		t.Errorf("found %d", len(got))
	}
}

// A watchedStore tells of each read of the index's entries.
type watchedStore struct {
	ports.LocalStore
	reading func(entries int)
}

type watchedView struct {
	ports.LocalView
	ports.IndexReader
	reading func(entries int)
}

func (s watchedStore) View(ctx context.Context, work func(ports.LocalView) error) error {
	return s.LocalStore.View(ctx, func(view ports.LocalView) error { return work(watchedView{view, view.Index(), s.reading}) })
}

func (v watchedView) Index() ports.IndexReader { return v }

func (v watchedView) Candidates(ctx context.Context, places []ports.Place) ([]ports.Candidate, error) {
	v.reading(len(places))
	return v.IndexReader.Candidates(ctx, places)
}

func TestALongQueryInALargeProjectReadsLittleAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	l := newLibrary(t, numbered(0, 30_000)+`{"text": "common red green blue", "project": "elsewhere"}`)
	request := recall.Request{Query: "common red green blue light colour of the wall", Project: "here", Limit: 10}
	read := 0
	page, err := recall.NewSearcher(watchedStore{l.store, func(entries int) { read += entries }}).Search(t.Context(), request)
	if err != nil || len(page.Memories) != 10 || page.Memories[0].Project != "here" || read > 200 {
		t.Errorf("%d results from %d entries: %v", len(page.Memories), read, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	request.Kinds, read = []ports.MemoryKind{ports.Todo}, 0 // none, so that it would read on
	_, err = recall.NewSearcher(watchedStore{l.store, func(entries int) { read += entries; cancel() }}).Search(ctx, request)
	if !errors.Is(err, context.Canceled) || read > 200 {
		t.Errorf("once cancelled, it read %d entries: %v", read, err)
	}
}
