package extract

import (
	"slices"
	"strings"
	"unicode"
)

// A sentence is a piece of prose, with the words that the rules look at.
type sentence struct {
	text  string
	words words
	// pasted is set if it may be someone else's.
	pasted bool
	// heading is the line that introduces the list it is in.
	heading words
}

// words are in lower case, with a space between them and at both ends. A comma
// and a colon are words, and so is a " in place of a quotation.
type words string

// phrases are alternatives, with a | between them.
type phrases string

func (p phrases) holds(word string) bool {
	return strings.Contains(string(p), word) && strings.Contains("|"+string(p)+"|", "|"+word+"|")
}

// after returns what follows the first of the phrases that w starts with.
func (w words) after(p phrases) (words, bool) {
	for phrase := range strings.SplitSeq(string(p), "|") {
		if rest, ok := strings.CutPrefix(string(w[1:]), phrase); ok && strings.HasPrefix(rest, " ") {
			return words(rest), true
		}
	}
	return w, false
}

func (w words) starts(p phrases) bool {
	_, ok := w.after(p)
	return ok
}

// cut splits w around the earliest of the phrases.
func (w words) cut(p phrases) (before, after words, found bool) {
	before, after = w, " "
	for phrase := range strings.SplitSeq(string(p), "|") {
		if at := strings.Index(string(w), " "+phrase+" "); at >= 0 && at+1 < len(before) {
			before, after, found = w[:at+1], w[at+1+len(phrase):], true
		}
	}
	return before, after, found
}

func (w words) has(p phrases) bool {
	_, _, found := w.cut(p)
	return found
}

// without drops any of the phrases from the start of w.
func (w words) without(p phrases) words {
	for more := true; more; {
		w, more = w.after(p)
	}
	return w
}

func (w words) list() []string { return strings.Fields(string(w)) }

func (w words) first() string {
	first, _, _ := strings.Cut(string(w[1:]), " ")
	return first
}

var punctuation = strings.NewReplacer("’", "'", "“", `"`, "”", `"`, ", ", " , ", ": ", " : ", " - ", " , ", "—", " , ")

func wordsOf(text string) words {
	out := []byte{' '}
	text = punctuation.Replace(strings.ReplaceAll(strings.ToLower(text), "**", "") + " ")
	for i, part := range strings.Split(text, `"`) {
		if i%2 == 1 && len(strings.Fields(part)) > 2 {
			out = append(out, `" `...)
			continue
		}
		for word := range strings.FieldsSeq(part) {
			if word != "," && word != ":" {
				word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
			}
			if word != "" {
				out = append(append(out, word...), ' ')
			}
		}
	}
	// The "no" of "no use pnpm" is an answer; that of "no semicolons" is the rule.
	if rest, ok := words(out).after("no no|no|wait"); ok && rest.starts("use|we|i|always|never|don't|dont|do not|please|actually|stop") {
		return words(out[:len(out)-len(rest)]) + " ," + rest
	}
	return words(out)
}

const (
	fillers phrases = ",|:|ok|okay|also|and|but|so|oh|no no ,|no ,|nope|yes|yeah|hey|please|pls|actually|btw|by the way|wait ,|sorry|hmm|ugh|again ,|" +
		"thanks|great ,|good ,|nice ,|cool ,|one more thing|fyi|note :|important :|correction :|i said|i told you to|like i said|as i said|scratch that|change of plan|change of plans|update :"
	reports phrases = "says|said|saying|wrote|writes|told|tells|claims|suggests|suggested|recommends|according to|reads :|quote|" +
		"translate|proofread|rephrase|reword|for example :|example :"
	suppositions phrases = "imagine|suppose|supposing|pretend|hypothetically|what if|let's say|assume|in theory"
	doubts       phrases = "maybe|may be|might|perhaps|possibly|probably|wonder|wondering|not sure|could|would|if we|if i|if you were|whether|" +
		"used to|kidding|jk|lol|thinking about|considering"
	ruleHeadings phrases = "rules|conventions|preferences|from now on|going forward|remember|keep in mind"
	todoHeadings phrases = "todo|todos|to-do|to-dos|still to do|left to do|remaining work|still open|follow-ups|not done yet"
)

func (s sentence) isQuestion() bool {
	return strings.HasSuffix(strings.TrimRight(s.text, `!)"*`), "?") || s.words.without(fillers).starts(
		"why|what|how|which|who|where|should|shall|is|are|does|did|do you|do we|do i|can|could|would|will you")
}

// isPlain reports whether s is its speaker's own statement of something real,
// and short enough to keep whole.
func (s sentence) isPlain() bool {
	const longest = 400
	return len(s.text) <= longest && !s.isQuestion() && !s.isReported() && !s.words.has(suppositions) && !isRedacted(s.text)
}

func (s sentence) isReported() bool { return s.words.without(fillers).has(reports) }

func isRedacted(text string) bool {
	return strings.Contains(text, "[private]") || strings.Contains(text, "[redacted]")
}

// sentencesOf returns the prose of a message, without its code, logs and
// quotations.
func sentencesOf(message string) (all []sentence) {
	lines := unwrap(message)
	lastParagraph := 0
	for i, line := range lines {
		if line == "" {
			lastParagraph = i
		}
	}
	closer, pasted, heading := "", false, words(" ")
	for i, line := range lines {
		if closer != "" {
			if strings.Contains(line, closer) {
				closer = ""
			}
			continue
		}
		if closer = closerOf(line); closer != "" || line == "" {
			continue
		}
		text, listed := cutBullet(line)
		if !listed {
			heading = " "
		}
		w := wordsOf(text)
		if introduces := strings.HasSuffix(strings.TrimRight(text, "*"), ":") || line[0] == '#'; introduces && len(text) < 60 &&
			(w.has(ruleHeadings) && line[0] != '#' || w.has(todoHeadings)) && !w.has(reports+"|their|his|her|from the|file") {
			heading = w
			continue
		}
		if !isProse(line) {
			pasted = pasted || line[0] != '>'
			continue
		}
		// People often go on in their own voice after what they pasted.
		resumed := i > lastParagraph && lastParagraph > 0 && !listed
		borrowed := false
		for _, piece := range split(text) {
			s := sentence{text: piece, words: wordsOf(piece), heading: heading}
			s.pasted = borrowed || pasted && (!resumed || !s.words.without(fillers).starts(standing+"|remember"))
			borrowed = borrowed || s.isReported() || s.words.has(suppositions)
			all = append(all, s)
		}
		fenced := slices.ContainsFunc(lines[i+1:min(i+3, len(lines))], func(next string) bool { return closerOf(next) != "" })
		pasted = pasted || !fenced && (strings.HasSuffix(text, ":") || w.has("pasted|pasting|below|the following"))
	}
	return all
}

// unwrap joins the lines of a paragraph that was wrapped by hand.
func unwrap(message string) (lines []string) {
	const shortestWrapped, longestLine = 60, 2000
	for line := range strings.Lines(strings.Trim(message, "\r\n")) {
		line = strings.TrimRight(line, " \t\r\n")
		last := len(lines) - 1
		if last >= 0 && line != "" && unicode.IsLower(rune(line[0])) && len(lines[last]) >= shortestWrapped && len(lines[last]) < longestLine &&
			!strings.ContainsAny(lines[last][len(lines[last])-1:], ".!?:") && isProse(lines[last]) && isProse(line) {
			lines[last] += " " + line
		} else {
			lines = append(lines, line)
		}
	}
	return lines
}

// closerOf returns what ends the block that line opens, if it opens one.
func closerOf(line string) string {
	line = strings.TrimSpace(line)
	for _, fence := range []string{"```", "~~~", `"""`} {
		if strings.Count(line, fence)%2 == 1 {
			return fence
		}
	}
	if strings.HasPrefix(line, `"`) && strings.Count(line, `"`) == 1 {
		return `"`
	}
	if tag, ok := strings.CutPrefix(line, "<"); ok {
		if end := strings.IndexAny(tag, " >"); end > 0 && unicode.IsLetter(rune(tag[0])) && !strings.Contains(tag, "</") {
			return "</" + tag[:end]
		}
	}
	return ""
}

func cutBullet(line string) (string, bool) {
	line = strings.TrimSpace(line)
	marker, rest, _ := strings.Cut(line, " ")
	if phrases("-|*|•").holds(marker) || len(marker) > 1 && phrases(".|)").holds(strings.TrimLeft(marker, "0123456789")) {
		return strings.TrimPrefix(strings.TrimSpace(rest), "[ ] "), true
	}
	return line, false
}

func isProse(line string) bool {
	text, listed := cutBullet(line)
	if text == "" || !listed && (strings.HasPrefix(line, "    ") || line[0] == '\t') || strings.ContainsAny(text[:1], "#>$|+<{}[/@=-") {
		return false
	}
	first, _, _ := strings.Cut(text, " ")
	isStamp := strings.ContainsAny(first, "0123456789") && strings.ContainsAny(first, ":-/")
	return !isStamp && !strings.ContainsAny(text[len(text)-1:], "{};") &&
		!phrases("ERROR|WARN|WARNING|INFO|DEBUG|FAIL|Traceback|error:|Error:|warning:|panic:|fatal:|hint:|User:|Assistant:|Human:").holds(first) &&
		!strings.HasPrefix(text, "npm ERR") && !strings.HasPrefix(text, "npm WARN")
}

// joints part a standing rule from a request that shares its sentence.
var joints = [...]string{", and always ", ", and never ", " and from now on ", " and remember ", ", and fix ", ", now "}

// split cuts a line into sentences, but never inside quotes or backticks.
func split(line string) (pieces []string) {
	start, quoted, coded := 0, false, false
	for at, r := range line {
		end := 0
		switch {
		case r == '`':
			coded = !coded
		case coded:
		case r == '"' || r == '“' || r == '”':
			quoted = !quoted
		case quoted:
		case strings.ContainsRune(".!?", r) && strings.HasPrefix(line[at+1:], " "):
			if word := line[strings.LastIndexAny(line[:at], " (")+1 : at]; !phrases("e.g|i.e|vs|etc").holds(word) {
				end = at + 1
			}
		case at > start && slices.ContainsFunc(joints[:], func(joint string) bool { return strings.HasPrefix(line[at:], joint) }):
			if at > start+1 && !wordsOf(line[start:at]).has(doubts+"|if|"+suppositions) {
				end = at
			}
		}
		if end > 0 {
			pieces, start = append(pieces, strings.TrimSpace(line[start:end])), end
		}
	}
	return slices.DeleteFunc(append(pieces, strings.TrimSpace(line[start:])), func(piece string) bool { return piece == "" })
}

// tidy returns the text of s from the first of its words in rest, as a sentence.
func (s sentence) tidy(rest words) string {
	fields := strings.Fields(strings.ReplaceAll(s.text, "**", ""))
	isWord := func(word string) bool { return word != "," && word != ":" }
	count := func(w words) int {
		return len(slices.DeleteFunc(w.list(), func(word string) bool { return !isWord(word) }))
	}
	for extra := count(s.words) - count(rest); len(fields) > 1 && (extra > 0 || count(wordsOf(fields[0])) == 0); fields = fields[1:] {
		extra -= count(wordsOf(fields[0]))
	}
	return finish(strings.Join(fields, " "))
}

// finish gives text a capital, unless it starts with a name, and a full stop.
func finish(text string) string {
	const stops = " .!,;:"
	text = strings.TrimRight(strings.TrimSuffix(strings.TrimRight(text, stops), " please"), stops)
	first, _, _ := strings.Cut(text, " ")
	if first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz'’,") == "" && rivalsOf(first) == "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	if strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if space := strings.LastIndexByte(text[:limit], ' '); space > limit/2 {
		limit = space
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
