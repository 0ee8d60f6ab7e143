package recall

import (
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// spellings returns the ways in which an entry may hold a pattern. Each is a
// list of steps, and each step the terms that may stand there, in order.
func (p *plan) spellings(pattern pattern) (spellings [][][]ports.Term) {
	var steps [][]ports.Term
	for _, term := range pattern.terms {
		steps = append(steps, []ports.Term{term})
	}
	if pattern.prefix != "" {
		if len(p.expansions[pattern.prefix]) == 0 {
			return nil
		}
		steps = append(steps, p.expansions[pattern.prefix])
	}
	// c++ is not also found as c.
	if pattern.joined == "" || len(steps) > 1 {
		spellings = append(spellings, steps)
	}
	if pattern.joined != "" {
		spellings = append(spellings, [][]ports.Term{{pattern.joined}})
	}
	return spellings
}

// admits reports whether an entry has what the query requires, and nothing that
// it excludes.
func (p *plan) admits(entryTerms string) bool {
	if len(p.required)+len(p.excluded) == 0 {
		return true
	}
	terms := strings.Split(entryTerms, " ")
	holds := func(pattern pattern) bool {
		return slices.ContainsFunc(p.spellings(pattern), func(steps [][]ports.Term) bool { return holdsInOrder(terms, steps) })
	}
	lacks := func(group []pattern) bool { return !slices.ContainsFunc(group, holds) }
	return !slices.ContainsFunc(p.required, lacks) && !slices.ContainsFunc(p.excluded, holds)
}

func holdsInOrder(terms []string, steps [][]ports.Term) bool {
	for start := 0; start+len(steps) <= len(terms); start++ {
		taken := 0
		for taken < len(steps) && contains(steps[taken], ports.Term(terms[start+taken])) {
			taken++
		}
		if taken == len(steps) {
			return true
		}
	}
	return false
}
