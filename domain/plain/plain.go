// Package plain keeps other people's words from steering what shows them.
package plain

import (
	"strings"
	"unicode"
)

// Text replaces control characters, except line breaks and tabs, and those that
// reorder text.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
