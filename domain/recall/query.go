package recall

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tarnmem/tarn/ports"
)

const (
	// Further plain words are ignored, so that a pasted log is a query.
	maxQueryTokens = 512
	// More phrases, prefixes and exclusions are refused.
	maxPatterns = 32
)

// A query is a search's text, understood.
type query struct {
	// tokens and prefixes rank a memory. It must hold one of them.
	tokens   []token
	prefixes []string
	dates    []date
	// required holds groups of patterns: a memory must match one of each.
	required [][]pattern
	excluded []pattern
	// asSpelled is set where no word may stand in for a misspelt one.
	asSpelled bool
	// overflows is set if a limit has cut off something that admits or bars a memory.
	overflows bool
}

// A pattern is words that follow each other.
type pattern struct {
	terms []ports.Term
	// prefix is the start of a word that comes after terms, or "".
	prefix string
	// joined is the term of the same words written as one name, or "".
	joined ports.Term
	// cut is set if it had too many words to keep.
	cut bool
}

// An item is one blank-separated or quoted piece of a query.
type item struct {
	text             string
	quoted, excluded bool
	// alternative is set where OR joins the item to the one before.
	alternative bool
}

var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`)

// split never fails: a quote that nothing closes is punctuation.
func split(text string) (items []item) {
	text = straightQuotes.Replace(text)
	afterOr := false
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		if text == "" {
			return items
		}
		next := item{alternative: afterOr}
		if rest, ok := strings.CutPrefix(text, "-"); ok {
			// Neither --flag nor -1 is an exclusion.
			first, _ := utf8.DecodeRuneInString(rest)
			if next.excluded = first == '"' || unicode.IsLetter(first); next.excluded {
				text = rest
			}
		}
		if inside, opened := strings.CutPrefix(text, `"`); opened && strings.Contains(inside, `"`) {
			next.quoted = true
			next.text, text, _ = strings.Cut(inside, `"`)
		} else {
			end := strings.IndexFunc(text, unicode.IsSpace)
			if end < 0 {
				end = len(text)
			}
			next.text, text = text[:end], text[end:]
		}
		afterOr = next.text == "OR" && !next.quoted && !next.excluded && len(items) > 0
		if !afterOr {
			items = append(items, next)
		}
	}
}

func parseQuery(text string, a *analyser) query {
	var q query
	var group []pattern
	var plainWords []string
	groupQuoted, groupCut, patterns := false, false, 0
	endGroup := func() {
		if groupQuoted {
			q.required, q.overflows = append(q.required, group), q.overflows || groupCut
		}
		group, groupQuoted, groupCut = nil, false, false
	}
	for _, it := range split(strings.ToValidUTF8(text, " ")) {
		p, tokens := patternOf(it.text, a)
		if len(p.terms) == 0 && p.prefix == "" {
			continue
		}
		isPattern := it.quoted || it.excluded || p.prefix != ""
		if isPattern {
			if patterns++; patterns > maxPatterns || p.cut {
				q.overflows = true
				break
			}
		}
		if it.excluded {
			q.excluded = append(q.excluded, p)
			continue
		}
		if !it.alternative {
			endGroup()
		}
		if !isPattern && len(q.tokens) >= maxQueryTokens {
			groupCut = true
			continue
		}
		group, groupQuoted, groupCut = append(group, p), groupQuoted || it.quoted, groupCut || p.cut
		q.tokens = append(q.tokens, tokens...)
		if p.prefix != "" {
			q.prefixes = append(q.prefixes, p.prefix)
		}
		if !it.quoted {
			plainWords = append(plainWords, it.text)
		}
	}
	endGroup()
	q.dates = findDates(strings.Join(plainWords, " "))
	return q
}

func patternOf(text string, a *analyser) (p pattern, tokens []token) {
	a.analyse(text, func(t token) {
		if t.role == fragment {
			return
		}
		if p.cut = len(tokens) == maxQueryTokens; !p.cut {
			tokens = append(tokens, t)
		}
	})
	last := -1
	for i, t := range tokens {
		if t.role == inOrder {
			p.terms, last = append(p.terms, t.term), i
		}
	}
	if last < 0 {
		return p, nil
	}
	final := tokens[len(tokens)-1]
	if !strings.HasSuffix(strings.TrimRight(text, "?.,!"), "*") || strings.HasPrefix(text, "*") { // *this* is emphasis
		if final.role == compound && !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '/' }) {
			p.joined = final.term
		}
		return p, tokens
	}
	p.prefix, p.terms = clip(strings.ToLower(tokens[last].spelled), maxTermBytes), p.terms[:len(p.terms)-1]
	return p, tokens[:last]
}

func isStop(t token) bool {
	// US and IT are names, but I is not.
	shouted := len(t.spelled) == 2 && t.spelled == strings.ToUpper(t.spelled) && t.spelled != "OR"
	return stopWords[strings.ToLower(t.spelled)] && !shouted
}

// subjects returns the tokens that the query is about: those that are no stop
// words, or all of them if there is nothing else.
func (q query) subjects() []token {
	telling := slices.DeleteFunc(slices.Clone(q.tokens), isStop)
	if len(telling) == 0 && len(q.prefixes) == 0 {
		return q.tokens
	}
	return telling
}
