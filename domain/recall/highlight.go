package recall

import (
	"slices"
	"strings"
	"unicode"
)

// A Span is a run of a text.
type Span struct {
	Text  string
	Asked bool // it is a word of the query, in whatever form
}

// Highlighter returns a function that splits a text at the words that a query
// asks for. It is for one goroutine.
func Highlighter(query string) func(text string) []Span {
	a := newAnalyser()
	q := parseQuery(query, a)
	subjects := q.subjects()
	isAsked := func(word string) (asked bool) {
		a.analyse(word, func(t token) {
			asked = asked || slices.ContainsFunc(subjects, func(s token) bool { return s.term == t.term }) ||
				slices.ContainsFunc(q.prefixes, func(prefix string) bool {
					return strings.HasPrefix(strings.ToLower(t.spelled), prefix) || t.term == a.term(prefix)
				})
		})
		return asked
	}
	inWord := func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }
	return func(text string) (spans []Span) {
		done := 0
		for at := 0; len(subjects)+len(q.prefixes) > 0; {
			gap := strings.IndexFunc(text[at:], inWord)
			if gap < 0 {
				break
			}
			start := at + gap
			at = len(text) - len(strings.TrimLeftFunc(text[start:], inWord))
			if isAsked(text[start:at]) {
				spans, done = append(spans, Span{Text: text[done:start]}, Span{text[start:at], true}), at
			}
		}
		return append(spans, Span{Text: text[done:]})
	}
}
