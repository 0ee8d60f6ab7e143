package recall

import (
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tarnmem/tarn/ports"
)

// analyserVersion must grow with any change to the terms or places of a memory,
// a new stemmer's included. An index of another version is rebuilt.
const analyserVersion = 1

const (
	maxTermBytes = 64
	// PostgreSQL takes a megabyte of terms for one entry.
	maxSectionBytes = 400 << 10
	maxCachedWords  = 1 << 16
)

// An entry's terms are its text's words in order, sectionMark, and then all
// else that finds it. Terms that are no words hold a ':' or start with '@'.
const (
	sectionMark = " | "
	// The counts of these two are a project's entries, and its words in all.
	entriesTerm ports.Term = ":entries"
	wordsTerm   ports.Term = ":words"
)

func keyOf(project ports.Project) ports.ProjectKey {
	sum := ports.HashOf("tarn/v1/search-project", []byte(project))
	return ports.ProjectKey(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func projectTerm(key ports.ProjectKey) ports.Term {
	return ports.Term("p:" + strconv.FormatInt(int64(key), 36))
}

func speakerTerm(name ports.Term) ports.Term { return "@" + name }
func monthTerm(t time.Time) ports.Term       { return ports.Term(t.Format("t:200601")) }
func dayTerm(t time.Time) ports.Term         { return ports.Term(t.Format("t:20060102")) }

// A token is a term, with the text that it came from.
type token struct {
	term    ports.Term
	spelled string
	role    role
}

type role uint8

const (
	inOrder  role = iota // a word of the text
	hump                 // a piece of a camelCase word
	compound             // words that are one name: user_id, main.go, c++
	fragment             // finds a text, but is too loose to ask for: 2345 of TS2345
)

// An analyser turns text into terms. It remembers words, and serves one
// goroutine.
type analyser struct {
	terms map[string]ports.Term
}

// analysers carry their words from one batch of a long sync to the next.
var analysers = sync.Pool{New: func() any { return newAnalyser() }}

func newAnalyser() *analyser { return &analyser{terms: map[string]ports.Term{}} }

func (a *analyser) term(text string) ports.Term {
	term, ok := a.terms[text]
	if !ok {
		if len(a.terms) == maxCachedWords {
			clear(a.terms)
		}
		text = strings.Clone(text)
		term = ports.Term(Stem(clip(strings.ToLower(text), maxTermBytes)))
		a.terms[text] = term
	}
	return term
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// analyse calls emit with each token of text.
func (a *analyser) analyse(text string, emit func(token)) {
	say := func(text string, role role) { emit(token{a.term(text), text, role}) }
	// name is the words joined by _ and - so far, and dotted the names joined by dots.
	var name, dotted []string
	endName := func() {
		joined := strings.Join(name, "")
		if len(name) > 1 {
			say(joined, compound)
		}
		name, dotted = name[:0], append(dotted, joined)
	}
	endDotted := func() {
		if len(dotted) > 1 {
			say(strings.Join(dotted, "."), compound)
		}
		dotted = dotted[:0]
	}
	for w := range words(text) {
		if w.unspaced || w.gap != "_" && w.gap != "-" && w.gap != "__" {
			endName()
			if w.unspaced || w.gap != "." || dotted[0] == "" {
				endDotted()
			}
		}
		if w.unspaced {
			pairs(w.text, emit)
			continue
		}
		name = append(name, w.text)
		say(w.text, inOrder)
		for _, piece := range humps(w.text) {
			say(piece, hump)
		}
		if letters, number, ok := splitNumber(w.text); ok {
			say(letters, fragment)
			say(number, fragment)
		}
		for _, sign := range [...]string{"++", "#"} {
			if len(w.text) == 1 && strings.HasPrefix(w.rest, sign) {
				say(w.text+sign, compound)
			}
		}
	}
	endName()
	endDotted()
}

// pairs emits each two neighbouring characters of a run without spaces, which
// finds any word in it without a dictionary.
func pairs(run string, emit func(token)) {
	say := func(text string, role role) { emit(token{ports.Term(text), text, role}) }
	if utf8.RuneCountInString(run) == 1 {
		say(run, inOrder)
		return
	}
	previous := 0
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		if i > 0 {
			say(run[previous:end], inOrder)
		}
		say(run[i:end], fragment)
		previous = i
	}
}

// entryTerms returns all that the index holds of a memory.
func (a *analyser) entryTerms(memory *ports.Memory, project ports.Term) string {
	ordered, others := make([]byte, 0, len(memory.Text)+128), make([]byte, 0, 128)
	add := func(section *[]byte, term ports.Term) {
		if len(*section) < maxSectionBytes {
			*section = append(append(*section, term...), ' ')
		}
	}
	for _, term := range [...]ports.Term{project, monthTerm(memory.Time), dayTerm(memory.Time)} {
		add(&others, term)
	}
	a.analyse(memory.By, func(t token) { add(&others, speakerTerm(t.term)) })
	a.analyse(string(memory.Files), func(t token) { add(&others, t.term) })
	a.analyse(memory.Ref, func(t token) {
		if len(t.term) > 2 { // a ref's short pieces are numbering
			add(&others, t.term)
		}
	})
	a.analyse(memory.Text, func(t token) {
		if t.role == inOrder {
			add(&ordered, t.term)
		} else {
			add(&others, t.term)
		}
	})
	return string(append(append(ordered, sectionMark[1:]...), others[:len(others)-1]...))
}

// wordCount returns the number of words in the text behind an entry's terms.
func wordCount(terms string) int {
	ordered, _, _ := strings.Cut(terms, sectionMark[1:])
	return strings.Count(ordered, " ")
}
