package recall

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// The limits of a search.
const (
	MaxLimit      = 1000
	MaxQueryBytes = 256 << 10
)

// windowSize leads are read and ranked together. It does not follow the limit,
// so that pages of any size add up to the same list.
const windowSize = 200

// The errors of a search.
var (
	ErrCursor = ports.NewError(ports.Invalid, "cursor_invalid", "the cursor does not belong to this search",
		"give the same query and scope as for the page before, or start again without --cursor")
	ErrQueryTooLong = ports.NewError(ports.Invalid, "query_too_long", "the query is longer than 256 KiB", "search for its key words")

	errStaleIndex = errors.New("another analyser made the index")
)

// Request asks for one page of active memories.
type Request struct {
	Query   string
	Project ports.Project // or [ports.AllProjects]
	Limit   int
	Cursor  Cursor
}

// Page is the answer to a [Request].
type Page struct {
	Memories    []ports.Memory // the best first
	Next        Cursor         // "" on the last page
	Corrections []Correction
}

// A Searcher finds memories.
type Searcher struct{ store ports.LocalStore }

// NewSearcher returns a Searcher of store.
func NewSearcher(store ports.LocalStore) *Searcher { return &Searcher{store} }

// Search gives the same page on every engine. No query is a syntax error.
func (s *Searcher) Search(ctx context.Context, request Request) (page Page, err error) {
	if request.Limit < 1 || request.Limit > MaxLimit {
		return Page{}, ports.ErrUsage.Withf("the limit must be from 1 to %d", MaxLimit).WithHint("page through more with --cursor")
	}
	if len(request.Query) > MaxQueryBytes {
		return Page{}, ErrQueryTooLong
	}
	view := func(view ports.LocalView) error {
		page, err = search(ctx, view, request)
		return err
	}
	if err = s.store.View(ctx, view); errors.Is(err, errStaleIndex) {
		err = s.store.Update(ctx, func(tx ports.LocalTx) error {
			if _, err := NewIndexer(ctx, tx); err != nil {
				return err
			}
			return view(tx)
		})
	}
	return page, err
}

func search(ctx context.Context, view ports.LocalView, request Request) (Page, error) {
	last, err := view.Memories().LastSeq(ctx)
	if err != nil {
		return Page{}, err
	}
	if version, err := view.Index().Version(ctx); err != nil || version != analyserVersion && last > 0 {
		return Page{}, cmp.Or(err, errStaleIndex)
	}
	start := position{upTo: last}
	if request.Cursor != "" {
		if start, err = request.position(); err != nil {
			return Page{}, err
		}
	}
	snapshot, err := newSnapshot(ctx, view, request.Project, start.upTo, last)
	if err != nil {
		return Page{}, err
	}
	plan, err := snapshot.plan(ctx, parseQuery(request.Query, newAnalyser()))
	if err != nil {
		return Page{}, err
	}
	found, next, err := snapshot.collect(ctx, plan, start.rank, request.Limit)
	if err != nil || len(found) == 0 {
		return Page{}, err
	}
	page := Page{Corrections: plan.corrections}
	if next > 0 {
		page.Next = position{start.upTo, next}.cursor(request)
	}
	page.Memories, err = view.Memories().BySeq(ctx, found)
	slices.SortFunc(page.Memories, func(a, b ports.Memory) int {
		return cmp.Compare(slices.Index(found, a.Seq), slices.Index(found, b.Seq))
	})
	return page, err
}

// collect returns the hits to show from a rank on, and the rank of the one
// after them, or 0.
func (s *snapshot) collect(ctx context.Context, p *plan, from, limit int) (found []ports.MemorySeq, next int, err error) {
	leads, err := s.leads(ctx, p)
	if err != nil {
		return nil, 0, err
	}
	for rank := len(leads.take(from - from%windowSize)); len(leads) > 0; rank += windowSize {
		window := leads.take(windowSize)
		places := make([]ports.Place, len(window))
		for i := range window {
			places[i] = window[i].place
		}
		candidates, err := s.index.Candidates(ctx, places)
		if err != nil {
			return nil, 0, err
		}
		for i, hit := range p.rank(window, candidates) {
			if !hit.shown || rank+i < from {
				continue
			}
			if len(found) == limit {
				return found, rank + i, nil
			}
			found = append(found, hit.Memory)
		}
	}
	return found, 0, nil
}
