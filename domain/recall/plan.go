package recall

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// maxClues is the width of a clueSet.
const maxClues = 64

// A clue is one thing that a query asks for, and the terms that stand for it.
type clue struct {
	kind  clueKind
	terms []ports.Term
	// usual are the commonest of the terms.
	usual []ports.Term
	frequency
	weight float64
}

type clueKind uint8

const (
	wordClue    clueKind = iota
	speakerClue          // the query names who said it
	dateClue             // or when
)

// A clueSet has a bit for each of a plan's clues.
type clueSet uint64

// A plan is a query, weighed against the index.
type plan struct {
	query
	// clues are those that some memory in scope holds, the rarest first.
	clues       []clue
	expansions  map[string][]ports.Term
	corrections []Correction

	entries, meanLength float64
}

func (s *snapshot) plan(ctx context.Context, q query) (*plan, error) {
	subjects := q.subjects()
	asked := []ports.Term{entriesTerm, wordsTerm}
	for _, t := range subjects {
		asked = append(asked, t.term, speakerTerm(t.term))
	}
	for _, d := range q.dates {
		asked = append(append(asked, monthTerm(d.Time)), d.days()...)
	}
	known, err := s.frequencies(ctx, asked)
	if err != nil {
		return nil, err
	}
	p := &plan{query: q, expansions: map[string][]ports.Term{}, entries: float64(known[entriesTerm].here)}
	p.meanLength = max(1, float64(known[wordsTerm].here)/max(1, p.entries))

	var unknown []token
	for _, t := range subjects {
		text, speaker := known[t.term], known[speakerTerm(t.term)]
		if text.anywhere+speaker.anywhere == 0 && !q.asSpelled && !slices.Contains(unknown, t) {
			unknown = append(unknown, t)
		}
		share := 1.0
		if t.role == hump {
			share = humpShare
		} else if speaker.here > 0 {
			share = mentionShare
		}
		p.add(wordClue, share, known, t.term)
		p.add(speakerClue, 1, known, speakerTerm(t.term))
	}
	for _, d := range q.dates {
		p.add(dateClue, 1, known, monthTerm(d.Time))
		if !d.wholeMonth {
			p.add(dateClue, 1, known, d.days()...)
		}
	}
	if err := s.expand(ctx, p); err != nil {
		return nil, err
	}
	if err := s.respell(ctx, p, unknown); err != nil {
		return nil, err
	}
	slices.SortStableFunc(p.clues, func(a, b clue) int { return cmp.Compare(a.here, b.here) })
	p.clues = p.clues[:min(len(p.clues), maxClues)]
	return p, nil
}

// add weighs a clue by its rarity, as BM25 does.
func (p *plan) add(kind clueKind, share float64, known map[ports.Term]frequency, terms ...ports.Term) {
	c := clue{kind: kind, terms: terms}
	for _, term := range terms {
		c.here += known[term].here
		c.anywhere += known[term].anywhere
	}
	if c.here == 0 || slices.ContainsFunc(p.clues, func(other clue) bool { return slices.Equal(other.terms, terms) }) {
		return
	}
	c.usual = slices.SortedStableFunc(slices.Values(terms), func(a, b ports.Term) int { return cmp.Compare(known[b].here, known[a].here) })
	c.usual = c.usual[:min(len(terms), usualTerms)]
	holders := min(float64(c.here), p.entries)
	c.weight = share * math.Log(1+(p.entries-holders+0.5)/(holders+0.5))
	p.clues = append(p.clues, c)
}

// expand finds the terms that each prefix stands for.
func (s *snapshot) expand(ctx context.Context, p *plan) error {
	prefixes := slices.Clone(p.prefixes)
	for _, excluded := range p.excluded {
		if excluded.prefix != "" {
			prefixes = append(prefixes, excluded.prefix)
		}
	}
	for i, prefix := range prefixes {
		known, err := s.startingWith(ctx, prefix)
		if err != nil {
			return err
		}
		shorter, err := s.frequencies(ctx, completions(prefix))
		if err != nil {
			return err
		}
		maps.Copy(known, shorter)
		p.expansions[prefix] = inScope(known)
		if i < len(p.prefixes) {
			p.add(wordClue, 1, known, p.expansions[prefix]...)
		}
	}
	return nil
}

// respell stands in for the words that no memory of any project holds.
func (s *snapshot) respell(ctx context.Context, p *plan, unknown []token) error {
	minLength := minRespeltLength
	if len(p.clues) == 0 {
		minLength--
	}
	unknown = slices.DeleteFunc(unknown, func(t token) bool { return !canRespell(t, minLength) })
	for _, t := range unknown[:min(len(unknown), maxRespeltWords)] {
		near, holders, err := s.nearest(ctx, t)
		if err != nil {
			return err
		}
		if near.term != "" {
			p.add(wordClue, respeltShare, map[ports.Term]frequency{near.term: holders}, near.term)
			p.corrections = append(p.corrections, Correction{Word: t.spelled, Nearest: near.spelled})
		}
	}
	return nil
}

// inScope returns, in order, the terms that some entry in scope holds.
func inScope(known map[ports.Term]frequency) []ports.Term {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(t ports.Term) bool { return known[t].here == 0 })
}
