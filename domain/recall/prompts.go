package recall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

const promptBatch = 1000

// searchPrompts indexes the prompts for each search. So capture pays nothing for
// a search that is rare, and an erased prompt leaves no terms behind.
func searchPrompts(ctx context.Context, view ports.LocalView, request Request) (Page, error) {
	if request.asksOfMemories() || len(request.States) > 0 {
		return Page{}, ports.ErrUsage.Withf("a prompt has no kind, pool, author or state").WithHint("narrow prompts by project and time")
	}
	last, err := view.Events().LastSeq(ctx)
	if err != nil {
		return Page{}, err
	}
	start, err := request.position(int64(last))
	if err != nil {
		return Page{}, err
	}
	index, err := indexPrompts(ctx, view, request.Project, ports.EventSeq(start.upTo))
	if err != nil {
		return Page{}, err
	}
	found, page, err := newSnapshot(index, lineage.Names{ports.AllProjects}).collect(ctx, view, request, start)
	if err != nil || len(found) == 0 {
		return Page{}, err
	}
	seqs := ports.Map(found, func(seq ports.MemorySeq) ports.EventSeq { return ports.EventSeq(seq) })
	page.Prompts, err = view.Events().BySeq(ctx, seqs)
	slices.SortFunc(page.Prompts, func(a, b ports.Event) int { return cmp.Compare(slices.Index(seqs, a.Seq), slices.Index(seqs, b.Seq)) })
	return page, err
}

// A promptIndex is a finder in memory. An entry's Memory is its event's Seq.
type promptIndex struct {
	entries map[ports.Place]ports.Candidate
	holders map[ports.Term][]ports.Place
	words   int64
}

func indexPrompts(ctx context.Context, view ports.LocalView, project ports.Project, upTo ports.EventSeq) (*promptIndex, error) {
	names, err := lineage.NamesOf(ctx, view, project)
	if err != nil {
		return nil, err
	}
	index, a := &promptIndex{entries: map[ports.Place]ports.Candidate{}, holders: map[ports.Term][]ports.Place{}}, newAnalyser()
	for after := ports.EventSeq(0); ; {
		prompts, err := view.Events().Prompts(ctx, after, promptBatch)
		if err != nil || len(prompts) == 0 {
			return index, err
		}
		projects, err := projectsOf(ctx, view, prompts)
		if err != nil {
			return nil, err
		}
		for _, prompt := range prompts {
			if after = prompt.Seq; after <= upTo && names.Cover(projects[prompt.Conversation]) {
				index.add(prompt, a)
			}
		}
	}
}

func projectsOf(ctx context.Context, view ports.LocalView, events []ports.Event) (map[ports.ConversationID]ports.Project, error) {
	projects := map[ports.ConversationID]ports.Project{}
	for _, event := range events {
		projects[event.Conversation] = ""
	}
	conversations, err := view.Conversations().ByID(ctx, slices.Collect(maps.Keys(projects)))
	for _, c := range conversations {
		projects[c.ID] = c.Project
	}
	return projects, err
}

func (x *promptIndex) add(prompt ports.Event, a *analyser) {
	place := ports.Place(prompt.Seq) << positionBits
	terms := a.entryTerms(&ports.Memory{Content: ports.Content{Text: prompt.Text}, Details: ports.Details{Time: prompt.Time}}, entriesTerm)
	x.entries[place] = ports.Candidate{
		IndexEntry: ports.IndexEntry{Place: place, Memory: ports.MemorySeq(prompt.Seq), Terms: terms},
		ID:         ports.MemoryID(prompt.ID[:]), State: ports.Active, Time: prompt.Time,
	}
	x.words += int64(wordCount(terms))
	for term := range strings.SplitSeq(terms, " ") {
		if places := x.holders[ports.Term(term)]; len(places) == 0 || places[len(places)-1] != place {
			x.holders[ports.Term(term)] = append(places, place)
		}
	}
}

func (x *promptIndex) Match(_ context.Context, groups [][]ports.Term, last int) (matched []ports.Place, _ error) {
	for i, group := range groups {
		var places []ports.Place
		for _, term := range group {
			places = append(places, x.holders[term]...)
		}
		slices.Sort(places)
		matched = slices.DeleteFunc(slices.Compact(places), func(place ports.Place) bool { return i > 0 && !contains(matched, place) })
	}
	return lastOf(matched, last), nil
}

func (x *promptIndex) Candidates(_ context.Context, places []ports.Place) ([]ports.Candidate, error) {
	return ports.Map(places, func(place ports.Place) ports.Candidate { return x.entries[place] }), nil
}

func (x *promptIndex) Counts(_ context.Context, terms []ports.Term) ([]ports.TermCount, error) {
	return ports.Map(slices.Compact(slices.Sorted(slices.Values(terms))), func(term ports.Term) ports.TermCount {
		if term == wordsTerm {
			return ports.TermCount{Term: term, Amount: x.words}
		}
		return ports.TermCount{Term: term, Amount: int64(len(x.holders[term]))}
	}), nil
}

func (x *promptIndex) CountsBetween(ctx context.Context, low, high ports.Term, limit int) ([]ports.TermCount, error) {
	var terms []ports.Term
	for term := range x.holders {
		if low <= term && term < high {
			terms = append(terms, term)
		}
	}
	counts, err := x.Counts(ctx, terms)
	return counts[:min(len(counts), limit)], err
}
