package recall

import (
	"cmp"
	"context"

	"github.com/tarnmem/tarn/ports"
)

// A reach bounds what one clue may cost. A clue with more holders than that
// brings only its newest as candidates; 0 is no bound.
type reach struct {
	word, prefix int
	// meeting bounds the places where common clues meet, and pattern those of each
	// word or phrase that the query requires.
	meeting, pattern int
	// spellings bounds the counts that are read to expand a prefix.
	spellings int
}

var (
	quickReach = reach{word: 150, prefix: 150, meeting: windowSize / 2, pattern: 1000, spellings: 100}
	usualReach = reach{prefix: searchBudget, spellings: 20_000}
	fullReach  = reach{spellings: 20_000}
)

const (
	// A prefix that is out of reach stands for so many of its terms.
	usualTerms = 8
	// So many of the rarest clues are looked for together.
	meetingClues = 3
)

// limit returns how many of a clue's holders to take, or 0 for all.
func (r reach) limit(c clue) int {
	most := r.word
	if c.kind == wordClue && len(c.terms) > 1 {
		most = r.prefix
	}
	if c.here <= int64(most) {
		return 0
	}
	return most
}

// holders returns the places within reach that hold a clue.
func (s *snapshot) holders(ctx context.Context, c clue) ([]ports.Place, error) {
	terms, most := c.terms, s.reach.limit(c)
	if most > 0 {
		terms, s.partial = c.usual, true
	}
	return s.match(ctx, [][]ports.Term{terms}, c.here == c.anywhere, most)
}

// addMeetings adds the places where the rarest clues meet, if each of those is out
// of reach alone. They are likely the best answers, however old.
func (s *snapshot) addMeetings(ctx context.Context, p *plan, found []holding) ([]holding, error) {
	var groups [][]ports.Term
	var met clueSet
	for i, c := range p.clues {
		most := s.reach.limit(c)
		if most == 0 || len(groups) == meetingClues {
			continue
		}
		if groups, met = append(groups, c.usual), met|1<<i; len(groups) > 1 {
			places, err := s.match(ctx, groups, c.here == c.anywhere, cmp.Or(s.reach.meeting, most))
			if err != nil {
				return nil, err
			}
			found = merge(found, places, met)
		}
	}
	return found, nil
}
