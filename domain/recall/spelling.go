package recall

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/hbollon/go-edlib"

	"github.com/tarnmem/tarn/ports"
)

const (
	// A shorter word is one slip away from too many others. With nothing else
	// to go on, one letter less will do.
	minRespeltLength = 5
	maxRespeltLength = 24
	twoSlipsLength   = 8
	maxRespeltWords  = 4
)

// A Correction is a word that no memory holds, and what was searched instead.
type Correction struct {
	Word    string `json:"word"`
	Nearest string `json:"nearest"`
}

func canRespell(t token, minLength int) bool {
	length := len([]rune(t.spelled))
	return t.role != compound && minLength <= length && length <= maxRespeltLength &&
		!strings.ContainsFunc(t.spelled, func(r rune) bool { return !unicode.IsLetter(r) })
}

// nearest returns the commonest term that is one slip of the fingers from t, or
// else, for a long word, two. Its term is "" if there is none.
func (s *snapshot) nearest(ctx context.Context, t token) (token, frequency, error) {
	typed := []rune(strings.ToLower(t.spelled))
	// Slips are undone before stemming: a misspelt ending does not come off.
	spellings := map[ports.Term]string{}
	for _, spelling := range oneSlipFrom(typed) {
		if term := ports.Term(Stem(spelling)); spellings[term] == "" && !stopWords[spelling] && !stopWords[string(term)] {
			spellings[term] = spelling
		}
	}
	near, err := s.frequencies(ctx, slices.Collect(maps.Keys(spellings)))
	if err != nil {
		return token{}, frequency{}, err
	}
	if best := commonest(near); best != "" {
		return token{term: best, spelled: spellings[best]}, near[best], nil
	}
	if len(typed) < twoSlipsLength {
		return token{}, frequency{}, nil
	}
	near, err = s.startingWith(ctx, string(typed[:2]))
	maps.DeleteFunc(near, func(term ports.Term, _ frequency) bool {
		return len(term) < twoSlipsLength-2 || edlib.OSADamerauLevenshteinDistance(string(term), string(t.term)) > 2
	})
	best := commonest(near)
	return token{term: best, spelled: string(best)}, near[best], err
}

// commonest returns the term that most entries in scope hold, or "".
func commonest(known map[ports.Term]frequency) (best ports.Term) {
	for _, term := range inScope(known) {
		if known[term].here > known[best].here {
			best = term
		}
	}
	return best
}

// oneSlipFrom lists word with two letters swapped, or one dropped, changed or
// added. The letters tried are those of its own alphabet.
func oneSlipFrom(word []rune) (spellings []string) {
	alphabet := []rune("abcdefghijklmnopqrstuvwxyz")
	switch {
	case unicode.Is(unicode.Cyrillic, word[0]):
		alphabet = []rune("абвгдежзиклмнопрстуфхцчшщъыьэюяіє")
	case unicode.Is(unicode.Greek, word[0]):
		alphabet = []rune("αβγδεζηθικλμνξοπρστυφχψω")
	}
	for i := range len(word) + 1 {
		head, tail := string(word[:i]), word[i:]
		if len(tail) > 1 {
			spellings = append(spellings, head+string(tail[1])+string(tail[0])+string(tail[2:]))
		}
		if len(tail) > 0 {
			spellings = append(spellings, head+string(tail[1:]))
		}
		for _, letter := range alphabet {
			spellings = append(spellings, head+string(letter)+string(tail))
			if len(tail) > 0 {
				spellings = append(spellings, head+string(letter)+string(tail[1:]))
			}
		}
	}
	return spellings
}
