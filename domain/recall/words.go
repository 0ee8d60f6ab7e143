// Package recall turns memories and questions into terms, keeps the search
// index, and ranks what the index finds.
package recall

import (
	"iter"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A word is a run of letters and digits, a run of a script that is written
// without spaces, or one symbol.
type word struct {
	text     string
	unspaced bool
	// gap is all that stands between the word before and this one.
	gap string
	// rest is the text after this word.
	rest string
}

type class uint8

const (
	separator class = iota
	alphanumeric
	unspaced
	symbol
)

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func classOf(r rune) class {
	switch {
	case r < utf8.RuneSelf:
		if isASCIILetter(r) || isASCIIDigit(r) {
			return alphanumeric
		}
		return separator
	case r == 'ー' || unicode.In(r, unspacedScripts...) && !unicode.IsPunct(r):
		return unspaced
	case unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
		return alphanumeric
	case unicode.Is(unicode.So, r):
		return symbol
	}
	return separator
}

func isASCIILetter(r rune) bool { return 'a' <= r|0x20 && r|0x20 <= 'z' }
func isASCIIDigit(r rune) bool  { return '0' <= r && r <= '9' }

// words splits text, after taking off its accents.
func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		text := plain(text)
		gapStart, start, current := 0, 0, separator
		emit := func(end int) bool {
			found := word{text: text[start:end], unspaced: current == unspaced, gap: text[gapStart:start], rest: text[end:]}
			gapStart = end
			return yield(found)
		}
		for i, r := range text {
			if next := classOf(r); next != current || next == symbol {
				if current != separator && !emit(i) {
					return
				}
				start, current = i, next
			}
		}
		if current != separator {
			emit(len(text))
		}
	}
}

// Letters that have no accent to take off, as people type them without.
var plainLetters = strings.NewReplacer(
	"ß", "ss", "ẞ", "SS", "æ", "ae", "Æ", "AE", "œ", "oe", "Œ", "OE", "ø", "o", "Ø", "O",
	"ł", "l", "Ł", "L", "đ", "d", "Đ", "D", "ı", "i", "ς", "σ",
)

// A pasted log has these right before its words.
var colourCode = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`) })

// plain spells out ligatures and wide letters, and drops accents, the vowel
// points of Hebrew and Arabic, and what is invisible inside a word.
func plain(text string) string {
	if strings.Contains(text, "\x1b[") {
		text = colourCode().ReplaceAllString(text, "")
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	bare := strings.Map(func(r rune) rune {
		const lastPointedScript, softHyphen = 0x6ff, 0xad
		if r <= lastPointedScript && unicode.Is(unicode.Mn, r) || r == softHyphen || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))
	return plainLetters.Replace(norm.NFC.String(bare))
}

// humps splits parseHTTPResponse into parse, HTTP and Response. It returns nil
// for a word of one piece.
func humps(text string) (pieces []string) {
	start, previous := 0, rune(0)
	for i, r := range text {
		if i > 0 && unicode.IsUpper(r) {
			rest := text[i+utf8.RuneLen(r):]
			next, _ := utf8.DecodeRuneInString(rest)
			// The s of URLs is a plural, and starts no word.
			if unicode.IsLower(previous) || unicode.IsLower(next) && rest != "s" {
				pieces, start = append(pieces, text[start:i]), i
			}
		}
		previous = r
	}
	if pieces == nil {
		return nil
	}
	return append(pieces, text[start:])
}

// splitNumber splits TS2345 into TS and 2345.
func splitNumber(text string) (name, number string, ok bool) {
	name = strings.TrimRightFunc(text, isASCIIDigit)
	return name, text[len(name):], name != "" && name != text && !strings.ContainsFunc(name, isASCIIDigit)
}
