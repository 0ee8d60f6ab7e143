package recall

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// What each signal counts for, beside a word in the memory's own text.
const (
	// BM25's k1 and b.
	saturation, lengthPenalty = 0.9, 0.4
	// A word anywhere in its conversation.
	threadShare = 0.3
	// Two of the query's words side by side, as a share of the commoner's weight.
	pairShare    = 0.3
	humpShare    = 0.5
	respeltShare = 0.5
	// A person's name in a text, where there are also memories by that person.
	mentionShare = 0.3
	dateShare    = 1.5
	// A memory by a person whom the query names is worth this many times more.
	speakerFactor = 1.5
)

// nearShares is for a word of the memories around it, in the order of lead.near:
// an answer follows its question, and a fix its fault.
var nearShares = [4]float64{0.5, 0.7, 0.5, 0.3}

// A reading is what an entry's terms add to its lead.
type reading struct {
	occurrences [maxClues]float64
	length      float64
	pairs       float64
}

// score values a lead, roughly while there is no reading.
func (p *plan) score(l *lead, r *reading) float64 {
	score, factor := threadShare*l.thread, 1.0
	for set := l.own | l.near[0] | l.near[1] | l.near[2] | l.near[3]; set != 0; set &= set - 1 {
		i := bits.TrailingZeros64(uint64(set))
		c, bit := &p.clues[i], clueSet(1)<<i
		switch c.kind {
		case speakerClue:
			score, factor = score+mentionShare*c.weight, speakerFactor
		case dateClue:
			score += dateShare * c.weight
		case wordClue:
			share := 0.0
			for n, near := range l.near {
				if near&bit != 0 {
					share = max(share, nearShares[n])
				}
			}
			if l.own&bit != 0 {
				share = max(share, p.prominence(r, i))
			}
			score += share * c.weight
		}
	}
	if r != nil {
		score += pairShare * r.pairs
	}
	return score * factor
}

// prominence is BM25's term frequency: 1 for one occurrence in an average text.
func (p *plan) prominence(r *reading, clue int) float64 {
	if r == nil {
		return 1
	}
	n := r.occurrences[clue]
	return n * (saturation + 1) / (n + saturation*(1-lengthPenalty+lengthPenalty*r.length/p.meanLength))
}

// A hit is a lead whose entry was read.
type hit struct {
	ports.Candidate
	clues clueSet
	// plain is the score by BM25 alone.
	score, plain float64
	// shown is false for what the query's phrases or a filter rule out.
	shown bool
}

// rank orders a window's entries: by score, then the newer, then by ID.
func (p *plan) rank(window []lead, candidates []ports.Candidate) []hit {
	leads := make(map[ports.Place]*lead, len(window))
	for i := range window {
		leads[window[i].place] = &window[i]
	}
	byTerm := map[ports.Term]clueSet{}
	for i, c := range p.clues {
		for _, term := range c.terms {
			byTerm[term] |= 1 << i
		}
	}
	follows, words := p.successions(byTerm), p.cluesOf(wordClue)
	hits := make([]hit, len(candidates))
	for i, candidate := range candidates {
		l := leads[candidate.Place]
		r := p.read(l, candidate.Terms, byTerm, &follows)
		hits[i] = hit{Candidate: candidate, clues: l.own, score: p.score(l, &r), shown: p.admits(candidate.Terms)}
		r.pairs = 0
		hits[i].plain = p.score(&lead{own: l.own & words}, &r)
	}
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(b.score, a.score), b.Time.Compare(a.Time), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return hits
}

// successions returns, for each clue, those that come next in the query.
func (p *plan) successions(byTerm map[ports.Term]clueSet) (follows [maxClues]clueSet) {
	var before clueSet
	for _, t := range p.tokens {
		if t.role == inOrder {
			for ; before != 0; before &= before - 1 {
				follows[bits.TrailingZeros64(uint64(before))] |= byTerm[t.term]
			}
			before = byTerm[t.term]
		}
	}
	return follows
}

// read also completes l with the clues that were past the budget.
func (p *plan) read(l *lead, terms string, byTerm map[ports.Term]clueSet, follows *[maxClues]clueSet) reading {
	r := reading{length: float64(wordCount(terms))}
	var expected, paired clueSet
	for term := range strings.SplitSeq(terms, " ") {
		set := byTerm[ports.Term(term)]
		l.own |= set
		paired |= set & expected
		for expected = 0; set != 0; set &= set - 1 {
			i := bits.TrailingZeros64(uint64(set))
			r.occurrences[i]++
			expected |= follows[i]
		}
	}
	r.pairs = p.weigh(paired)
	return r
}
