package recall

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// The limits of a search.
const (
	MaxLimit      = 1000
	MaxQueryBytes = 256 << 10
)

// windowSize leads are read and ranked together. It does not follow the limit,
// so that pages of any size add up to the same list.
const windowSize, exhaustiveWindow = 80, 2000

// The errors of a search.
var (
	ErrCursor = ports.NewError(ports.Invalid, "cursor_invalid", "the cursor does not belong to this search",
		"give the same query and scope as for the page before, or start again without a cursor")
	ErrQueryTooLong   = ports.NewError(ports.Invalid, "query_too_long", "the query is longer than 256 KiB", "search for its key words")
	errQueryOverflows = ErrQueryTooLong.Withf("the query has more than %d phrases, prefixes and exclusions, or one of more than %d words", maxPatterns, maxQueryTokens).
				WithHint("search for its key words, or take out its quotation marks")

	errStaleIndex = errors.New("another analyser made the index")
)

// Request asks for one page of memories.
type Request struct {
	Query   string
	Project ports.Project // or [ports.AllProjects]
	Filter
	// Prompts asks for captured prompts instead.
	Prompts bool
	// Exhaustive lifts the budget on candidates, and ranks far more of them together.
	Exhaustive bool
	// Quick takes only the newest holders of a common word as candidates, so that
	// the search lasts about as long in any store.
	Quick  bool
	Limit  int
	Cursor Cursor
}

// Page is the answer to a [Request]. The best comes first.
type Page struct {
	Memories    []ports.Memory
	Prompts     []ports.Event
	Next        Cursor // "" on the last page
	Corrections []Correction
	// Partial is set if a word or a prefix was too common to consider all that hold it.
	Partial bool
}

// A Searcher finds memories.
type Searcher struct{ store ports.LocalStore }

// NewSearcher returns a Searcher of store.
func NewSearcher(store ports.LocalStore) *Searcher { return &Searcher{store} }

func checkLimit(limit int) error {
	if limit < 1 || limit > MaxLimit {
		return ports.ErrUsage.Withf("the limit must be from 1 to %d", MaxLimit).WithHint("page through more with the cursor")
	}
	return nil
}

// Search gives the same page on every engine. No query is a syntax error.
func (s *Searcher) Search(ctx context.Context, request Request) (page Page, err error) {
	if err := checkLimit(request.Limit); err != nil {
		return Page{}, err
	}
	if len(request.Query) > MaxQueryBytes {
		return Page{}, ErrQueryTooLong
	}
	find := searchMemories
	if request.Prompts {
		find = searchPrompts
	}
	err = s.view(ctx, func(view ports.LocalView) error {
		page, err = find(ctx, view, request)
		return err
	})
	return page, err
}

// view runs work, and again after a rebuild if the index needs one.
func (s *Searcher) view(ctx context.Context, work func(ports.LocalView) error) error {
	if err := s.store.View(ctx, work); !errors.Is(err, errStaleIndex) {
		return err
	}
	return s.store.Update(ctx, func(tx ports.LocalTx) error {
		if _, err := NewIndexer(ctx, tx); err != nil {
			return err
		}
		return work(tx)
	})
}

// openIndex returns the index as the request's first page saw it.
func openIndex(ctx context.Context, view ports.LocalView, request Request) (*snapshot, position, error) {
	last, err := view.Memories().LastSeq(ctx)
	if err != nil {
		return nil, position{}, err
	}
	if version, err := view.Index().Version(ctx); err != nil || version != analyserVersion && last > 0 {
		return nil, position{}, cmp.Or(err, errStaleIndex)
	}
	start, err := request.position(int64(last))
	if err != nil {
		return nil, position{}, err
	}
	names, err := lineage.NamesOf(ctx, view, request.Project)
	if err != nil {
		return nil, position{}, err
	}
	s := newSnapshot(view.Index(), names)
	return s, start, s.rewind(ctx, view.Index(), ports.MemorySeq(start.upTo), last)
}

func searchMemories(ctx context.Context, view ports.LocalView, request Request) (Page, error) {
	snapshot, start, err := openIndex(ctx, view, request)
	if err != nil {
		return Page{}, err
	}
	found, page, err := snapshot.collect(ctx, view, request, start)
	if err != nil || len(found) == 0 {
		return Page{Partial: page.Partial}, err
	}
	page.Memories, err = readInOrder(ctx, view, found)
	return page, err
}

func readInOrder(ctx context.Context, view ports.LocalView, seqs []ports.MemorySeq) ([]ports.Memory, error) {
	memories, err := view.Memories().BySeq(ctx, seqs)
	slices.SortFunc(memories, func(a, b ports.Memory) int { return cmp.Compare(slices.Index(seqs, a.Seq), slices.Index(seqs, b.Seq)) })
	return memories, err
}

// collect returns the hits to show from start on, and the rest of their page.
func (s *snapshot) collect(ctx context.Context, view ports.LocalView, request Request, start position) (found []ports.MemorySeq, page Page, err error) {
	budget, window := int64(searchBudget), windowSize
	if request.Exhaustive {
		budget, window, s.reach = noBudget, exhaustiveWindow, fullReach
	} else if request.Quick {
		budget, s.reach = noBudget, quickReach
	}
	q := parseQuery(request.Query, newAnalyser())
	if q.overflows {
		return nil, page, errQueryOverflows
	}
	p, err := s.plan(ctx, q)
	if err != nil {
		return nil, page, err
	}
	leads, err := s.leads(ctx, p, budget)
	if err != nil {
		return nil, page, err
	}
	page.Corrections, page.Partial = p.corrections, s.partial
	for rank := len(leads.take(start.rank - start.rank%window)); len(leads) > 0; rank += window {
		hits, err := s.read(ctx, p, leads.take(window))
		if err == nil {
			err = request.hide(ctx, view, hits)
		}
		if err != nil {
			return nil, page, err
		}
		for i, hit := range hits {
			if !hit.shown || rank+i < start.rank {
				continue
			}
			if len(found) == request.Limit {
				page.Next = position{start.upTo, rank + i}.cursor(request)
				return found, page, nil
			}
			found = append(found, hit.Memory)
		}
	}
	return found, page, nil
}

// read fetches a window's entries, and ranks them.
func (s *snapshot) read(ctx context.Context, p *plan, window []lead) ([]hit, error) {
	candidates, err := s.index.Candidates(ctx, ports.Map(window, func(l lead) ports.Place { return l.place }))
	return p.rank(window, candidates), cmp.Or(err, ctx.Err())
}
