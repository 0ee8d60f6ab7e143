// Package redact removes secrets from text before it is stored.
//
// Every hook runs it, so it is a scanner over words: nothing is compiled at
// start-up, and time is linear in the text.
package redact

import "strings"

// What stands in for the removed text.
const (
	Secret  = "[redacted]"
	Private = "[private]"
)

// Text returns text without its secrets and <private> spans. Redacting the
// result again changes nothing.
func Text(text string) string {
	text = cut(text, Private, privateSpan)
	text = cut(text, Secret, keyBlock)
	// Tokens go first, so that a value which holds one is judged only once.
	text = cut(text, Secret, eachWord(token))
	return cut(text, Secret, eachWord(labelled))
}

// A span is the bytes from start up to end. The zero span means none.
type span struct{ start, end int }

// A finder returns the first span that starts at or after from.
type finder func(text string, from int) span

func cut(text, replacement string, find finder) string {
	var kept strings.Builder
	done := 0
	for found := find(text, 0); found != (span{}); found = find(text, done) {
		kept.WriteString(text[done:found.start])
		kept.WriteString(replacement)
		done = found.end
	}
	if done == 0 {
		return text
	}
	return kept.String() + text[done:]
}

// eachWord finds the first span that rule sees in or after a word.
func eachWord(rule func(text string, word span) span) finder {
	return func(text string, from int) span {
		for at := from; at < len(text); at++ {
			if !isWord(text[at]) {
				continue
			}
			if at > 0 && text[at-1] == '\\' && strings.IndexByte("nrt", text[at]) >= 0 {
				continue // an escape inside JSON
			}
			word := span{at, skip(text, at, isWord)}
			if found := rule(text, word); found != (span{}) {
				return found
			}
			at = word.end
		}
		return span{}
	}
}

// privateSpan lets spans nest, and takes all that follows one left open, unless
// that tag is only mentioned in backticks.
func privateSpan(text string, from int) span {
	const opening, closing = "<private>", "</private>"
	start, depth := 0, 0
	for at := from; ; at++ {
		next := strings.IndexByte(text[at:], '<')
		if next < 0 {
			break
		}
		switch at += next; {
		case hasPrefixFold(text[at:], opening):
			if strings.HasSuffix(text[:at], "`") && strings.HasPrefix(text[at+len(opening):], "`") {
				continue
			}
			if depth++; depth == 1 {
				start = at
			}
		case depth > 0 && hasPrefixFold(text[at:], closing):
			if depth--; depth == 0 {
				return span{start, at + len(closing)}
			}
		}
	}
	if depth > 0 {
		return span{start, len(text)}
	}
	return span{}
}

// keyBlock finds an armoured private key. One that was cut short ends with its
// last long run of base64.
func keyBlock(text string, from int) span {
	const begin, dashes = "-----BEGIN ", "-----"
	for {
		next := strings.Index(text[from:], begin)
		if next < 0 {
			return span{}
		}
		start := from + next
		from = start + len(begin)
		label, rest, _ := strings.Cut(text[from:], dashes)
		if len(label) > 40 || !strings.Contains(label, "PRIVATE KEY") {
			continue
		}
		body, after, _ := strings.Cut(rest, dashes)
		if strings.HasPrefix(after, "END "+label+dashes) {
			return span{start, len(text) - len(after) + len("END "+label+dashes)}
		}
		const shortestLine, longestGap = 40, 120
		end := 0
		for at := 0; at < len(body) && at-end < longestGap; at++ {
			run := skip(body, at, isBase64)
			if run-at >= shortestLine || end > 0 && at-end <= 2 && run > at && run == len(body) {
				end = run
			}
			at = run
		}
		if end > 0 {
			return span{start, len(text) - len(rest) + end}
		}
	}
}

func skip(text string, at int, wanted func(byte) bool) int {
	for at < len(text) && wanted(text[at]) {
		at++
	}
	return at
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func some(text string, wanted func(byte) bool) bool {
	return skip(text, 0, func(c byte) bool { return !wanted(c) }) < len(text)
}

func all(text string, wanted func(byte) bool) bool { return skip(text, 0, wanted) == len(text) }

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' || c == '-' }
func isDotted(c byte) bool { return isWord(c) || c == '.' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
