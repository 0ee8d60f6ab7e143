package recall

import (
	"context"
	"math"
	"math/bits"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// A prompt is matched while its author waits, so less is read than for a search.
const (
	matchBudget    = 6000
	matchWindow    = 40
	maxPromptBytes = 2000
	// A match holds so many of the prompt's words, or such a share of them.
	manyWords, wordShare = 4, 0.3
	// At most so many memories would hold all those words by chance.
	chanceHolders = 5
	// And it scores at least this share of the best.
	bestShare = 0.6
)

// Matches returns the active memories that clearly bear on a prompt, the best
// first. A prompt is prose: its quotes, dashes and stars are no query syntax.
func (s *Searcher) Matches(ctx context.Context, project ports.Project, prompt string, limit int) (found []ports.Memory, err error) {
	q := query{asSpelled: true}
	newAnalyser().analyse(clip(strings.ToValidUTF8(prompt, " "), maxPromptBytes), func(t token) {
		if (t.role == inOrder || t.role == compound) && !isStop(t) {
			q.tokens = append(q.tokens, t)
		}
	})
	if len(q.tokens) == 0 {
		return nil, nil
	}
	err = s.view(ctx, func(view ports.LocalView) error {
		snapshot, _, err := openIndex(ctx, view, Request{Project: project})
		if err != nil {
			return err
		}
		p, err := snapshot.plan(ctx, q)
		if err != nil {
			return err
		}
		leads, err := snapshot.leads(ctx, p, matchBudget)
		if err != nil {
			return err
		}
		hits, err := snapshot.read(ctx, p, leads.take(matchWindow))
		if err == nil {
			found, err = readInOrder(ctx, view, p.clearAmong(hits, limit))
		}
		return err
	})
	return found, err
}

func (p *plan) clearAmong(hits []hit, limit int) (seqs []ports.MemorySeq) {
	isName := map[ports.Term]bool{}
	for _, t := range p.tokens {
		_, _, coded := splitNumber(t.spelled)
		isName[t.term] = t.role == compound || humps(t.spelled) != nil || coded && len(t.spelled) > 4
	}
	var names clueSet
	for i, c := range p.clues {
		if isName[c.terms[0]] {
			names |= 1 << i
		}
	}
	best := 0.0
	for _, h := range hits {
		held := h.clues & p.cluesOf(wordClue)
		count := bits.OnesCount64(uint64(held))
		enough := held&names != 0 || count >= manyWords || count >= 2 && float64(count) >= wordShare*float64(len(isName))
		// A clue's weight is the logarithm of its rarity.
		telling := p.entries*math.Exp(-p.weigh(held)) <= chanceHolders
		if h.State == ports.Active && enough && telling && h.score >= bestShare*best && len(seqs) < limit {
			seqs, best = append(seqs, h.Memory), max(best, h.score)
		}
	}
	return seqs
}
