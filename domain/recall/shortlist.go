package recall

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// The index is asked for the places of the rarest clues, until the next would
// take their number past the budget. The rest only count once an entry is read.
const (
	searchBudget = 40_000
	noBudget     = math.MaxInt64
	minFetched   = 2
)

// A lead is a place that holds some clues, scored without reading its entry.
type lead struct {
	place ports.Place
	own   clueSet
	// near is the words of the memories two before, one before, one after and
	// two after in the conversation.
	near [4]clueSet
	// thread is the weight of the words anywhere in the conversation.
	thread float64
	score  float64
}

// leads returns the places worth reading.
func (s *snapshot) leads(ctx context.Context, p *plan, budget int64) (queue, error) {
	var found []holding
	spent := int64(0)
	for i, c := range p.clues {
		if spent += c.here; spent > budget && i >= minFetched {
			break
		}
		places, err := s.holders(ctx, c)
		if err != nil {
			return nil, err
		}
		found = merge(found, places, 1<<i)
	}
	found, err := s.addMeetings(ctx, p, found)
	if err != nil {
		return nil, err
	}
	allowed, whole, err := s.allowed(ctx, p)
	if err != nil {
		return nil, err
	}
	leads := p.inContext(merge(found, allowed, 0))
	if whole {
		leads = slices.DeleteFunc(leads, func(l lead) bool { return !contains(allowed, l.place) })
	}
	heap.Init((*queue)(&leads))
	return leads, nil
}

func contains[T cmp.Ordered](ascending []T, value T) bool {
	_, found := slices.BinarySearch(ascending, value)
	return found
}

// allowed returns places that may have what the query requires, and whether no
// other can.
func (s *snapshot) allowed(ctx context.Context, p *plan) (allowed []ports.Place, whole bool, _ error) {
	for _, group := range p.required {
		places, cut, err := s.matchAny(ctx, p, group)
		switch {
		case err != nil:
			return nil, false, err
		case !whole:
			allowed, whole = places, !cut
		case !cut:
			allowed = slices.DeleteFunc(places, func(place ports.Place) bool { return !contains(allowed, place) })
		}
	}
	s.partial = s.partial || !whole && len(p.required) > 0
	return allowed, whole, nil
}

// matchAny returns the places that hold all the words of one of the patterns,
// in whatever order, and whether the reach has cut them short.
func (s *snapshot) matchAny(ctx context.Context, p *plan, patterns []pattern) (all []ports.Place, cut bool, _ error) {
	for _, pattern := range patterns {
		for _, steps := range p.spellings(pattern) {
			places, err := s.match(ctx, steps, false, s.reach.pattern)
			if err != nil {
				return nil, false, err
			}
			all, cut = append(all, places...), cut || len(places) > 0 && len(places) == s.reach.pattern
		}
	}
	slices.Sort(all)
	return slices.Compact(all), cut, nil
}

type holding struct {
	place ports.Place
	clues clueSet
}

// merge adds clue to each of places. Both lists ascend, as does the result.
func merge(held []holding, places []ports.Place, clue clueSet) []holding {
	if len(places) == 0 {
		return held
	}
	merged := make([]holding, 0, len(held)+len(places))
	for _, place := range places {
		for len(held) > 0 && held[0].place < place {
			merged, held = append(merged, held[0]), held[1:]
		}
		next := holding{place, clue}
		if len(held) > 0 && held[0].place == place {
			next.clues, held = held[0].clues|clue, held[1:]
		}
		merged = append(merged, next)
	}
	return append(merged, held...)
}

// inContext gives each place what its conversation holds, and a first score.
func (p *plan) inContext(held []holding) []lead {
	words := p.cluesOf(wordClue)
	leads := make([]lead, 0, len(held))
	for len(held) > 0 {
		size, inThread := 0, clueSet(0)
		for ; size < len(held) && threadOf(held[size].place) == threadOf(held[0].place); size++ {
			inThread |= held[size].clues
		}
		thread, weight := held[:size], p.weigh(inThread&words)
		for i, h := range thread {
			l := lead{place: h.place, own: h.clues, thread: weight}
			for _, other := range thread[max(0, i-2):min(size, i+3)] {
				if distance := other.place - h.place; distance < 0 && distance >= -2 {
					l.near[distance+2] = other.clues & words
				} else if distance > 0 && distance <= 2 {
					l.near[distance+1] = other.clues & words
				}
			}
			l.score = p.score(&l, nil)
			leads = append(leads, l)
		}
		held = held[size:]
	}
	return leads
}

func (p *plan) cluesOf(kind clueKind) (set clueSet) {
	for i, c := range p.clues {
		if c.kind == kind {
			set |= 1 << i
		}
	}
	return set
}

func (p *plan) weigh(set clueSet) (weight float64) {
	for ; set != 0; set &= set - 1 {
		weight += p.clues[bits.TrailingZeros64(uint64(set))].weight
	}
	return weight
}

// A queue hands out leads, the most promising first, and among equals the one
// stored last. It is a heap, since few searches go past their first window.
type queue []lead

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool {
	return q[i].score > q[j].score || q[i].score == q[j].score && q[i].place > q[j].place
}
func (q *queue) Push(l any) { *q = append(*q, l.(lead)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (q *queue) take(n int) (taken []lead) {
	for ; n > 0 && len(*q) > 0; n-- {
		taken = append(taken, heap.Pop(q).(lead))
	}
	return taken
}
