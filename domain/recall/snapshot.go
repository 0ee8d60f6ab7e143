package recall

import (
	"context"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// maxHidden bounds the work of going back to the moment of a cursor.
const maxHidden = 10_000

// A finder is the part of [ports.IndexReader] that a search needs.
type finder interface {
	Match(ctx context.Context, groups [][]ports.Term, last int) ([]ports.Place, error)
	Candidates(ctx context.Context, places []ports.Place) ([]ports.Candidate, error)
	Counts(ctx context.Context, terms []ports.Term) ([]ports.TermCount, error)
	CountsBetween(ctx context.Context, low, high ports.Term, limit int) ([]ports.TermCount, error)
}

// A snapshot is one scope of the index, as it was when a search began. Later
// pages do not see what was stored since, so they neither repeat nor skip.
type snapshot struct {
	index      finder
	everywhere bool
	projects   []ports.ProjectKey
	reach      reach
	// partial is set once the reach has left something out.
	partial bool

	hidden                     map[ports.Place]bool
	hiddenHere, hiddenAnywhere tally
}

// frequency is the number of entries that hold a term.
type frequency struct{ here, anywhere int64 }

func newSnapshot(index finder, names lineage.Names) *snapshot {
	return &snapshot{
		index: index, everywhere: names.Has(ports.AllProjects), projects: ports.Map(names, keyOf), reach: usualReach,
		hidden: map[ports.Place]bool{}, hiddenHere: newTally(), hiddenAnywhere: newTally(),
	}
}

// rewind hides the memories that were stored after upTo.
func (s *snapshot) rewind(ctx context.Context, index ports.IndexReader, upTo, last ports.MemorySeq) error {
	if upTo == last {
		return nil
	}
	if upTo > last || last-upTo > maxHidden {
		return ErrCursor.Withf("the cursor is out of date")
	}
	var later []ports.MemorySeq
	for seq := upTo + 1; seq <= last; seq++ {
		later = append(later, seq)
	}
	entries, err := index.Entries(ctx, later)
	for _, entry := range entries {
		s.hidden[entry.Place] = true
		s.hiddenAnywhere.add(entry.Terms, 1)
		isOf := func(project ports.ProjectKey) bool {
			return strings.Contains(entry.Terms, string(projectTerm(project)))
		}
		if s.everywhere || slices.ContainsFunc(s.projects, isOf) {
			s.hiddenHere.add(entry.Terms, 1)
		}
	}
	return err
}

// frequencies leaves out the terms that no entry holds.
func (s *snapshot) frequencies(ctx context.Context, terms []ports.Term) (map[ports.Term]frequency, error) {
	counts, err := s.index.Counts(ctx, terms)
	return s.sum(counts), err
}

// startingWith returns the frequencies of the first terms that have the prefix.
func (s *snapshot) startingWith(ctx context.Context, prefix string) (map[ports.Term]frequency, error) {
	counts, err := s.index.CountsBetween(ctx, ports.Term(prefix), ports.Term(prefix+"\U0010FFFF"), s.reach.spellings)
	s.partial = s.partial || len(counts) == s.reach.spellings
	counts = slices.DeleteFunc(counts, func(c ports.TermCount) bool { return strings.Contains(string(c.Term), ":") })
	return s.sum(counts), err
}

func (s *snapshot) sum(counts []ports.TermCount) map[ports.Term]frequency {
	sums := map[ports.Term]frequency{}
	for _, c := range counts {
		sum := sums[c.Term]
		sum.anywhere += c.Amount
		if s.everywhere || slices.Contains(s.projects, c.Project) {
			sum.here += c.Amount
		}
		sums[c.Term] = sum
	}
	for term, sum := range sums {
		if later := s.hiddenAnywhere[term]; later != nil {
			sum.anywhere -= later.amount
		}
		if later := s.hiddenHere[term]; later != nil {
			sum.here -= later.amount
		}
		if sums[term] = sum; sum.anywhere <= 0 {
			delete(sums, term)
		}
	}
	return sums
}

// match is [ports.IndexReader.Match] within the scope. Where the caller knows
// that no other project has a match, the index is spared the scope's term. Only
// the last group may be long.
func (s *snapshot) match(ctx context.Context, groups [][]ports.Term, onlyHere bool, most int) (places []ports.Place, err error) {
	// Both engines check each alternative at each place.
	const maxAlternatives = 64
	first, last := slices.Clip(groups[:len(groups)-1]), groups[len(groups)-1]
	if !s.everywhere && !onlyHere {
		first = append(first, ports.Map(s.projects, projectTerm))
	}
	asked := most
	if most > 0 {
		asked += len(s.hidden)
	}
	for some := range slices.Chunk(last, maxAlternatives) {
		found, err := s.index.Match(ctx, append(first, some), asked)
		if err != nil {
			return nil, err
		}
		places = append(places, found...)
	}
	slices.Sort(places)
	return lastOf(slices.DeleteFunc(slices.Compact(places), func(p ports.Place) bool { return s.hidden[p] }), most), nil
}

// lastOf returns the last so many places, or all for 0.
func lastOf(places []ports.Place, most int) []ports.Place {
	if most == 0 {
		return places
	}
	return places[max(0, len(places)-most):]
}
