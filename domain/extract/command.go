package extract

import (
	"path"
	"slices"
	"strings"
)

// A command is a shell line, without what only moves about or trims its output.
type command struct {
	text string
	// masked is set if its exit status is that of a filter.
	masked bool
}

func commandOf(line string) (c command) {
	line = strings.TrimSpace(line)
	if first, rest, ok := strings.Cut(line, "&&"); ok && strings.HasPrefix(first, "cd /") {
		line = rest
	}
	for _, tail := range []string{" | ", " || ", "; echo"} {
		if at := strings.Index(line, tail); at >= 0 && strings.Count(line[:at], `"`)%2 == 0 && strings.Count(line[:at], "'")%2 == 0 {
			line, c.masked = line[:at], true
		}
	}
	c.text = strings.Join(strings.Fields(strings.ReplaceAll(line, "2>&1", "")), " ")
	if strings.Contains(line, "\n") || len(c.text) > 200 {
		return command{} // a script, which nobody runs twice
	}
	return c
}

// program returns the words of the last command in a chain, from its program on.
func (c command) program() words {
	last := c.text[strings.LastIndex(c.text, "&")+1:]
	fields := strings.Fields(last)
	for len(fields) > 0 && (strings.Contains(fields[0], "=") || phrases("sudo|time|env").holds(fields[0])) {
		fields = fields[1:]
	}
	if len(fields) == 0 {
		return " "
	}
	fields[0] = path.Base(fields[0])
	return words(" " + strings.Join(fields, " ") + " ")
}

// isProbe knows the commands whose failure is an answer, and no fault.
func (c command) isProbe() bool {
	return c.text == "" || c.program().starts("grep|rg|egrep|ls|cat|head|tail|find|fd|test|[|which|command|type|diff|cmp|stat|sed|awk|echo|"+
		"wc|pgrep|ps|lsof|cd|jq|git diff|git grep|git log|git show|git status|sleep|false|true")
}

// isRemedy knows the commands that change what another depends on.
func (c command) isRemedy() bool {
	p := c.program()
	return !c.isProbe() && !p.starts("git") && (p.starts("chmod|npm i") ||
		p.has("install|ci|add|tidy|get|sync|generate|migrate|db:migrate|upgrade|rebuild|up|clean"))
}

// errorLine returns the line of a command's output that best says what failed.
func errorLine(output string) string {
	best, bestRank := "", 0
	for line := range strings.Lines(output) {
		line = strings.Join(strings.Fields(withoutColour(line)), " ")
		if rank := rankOf(line); rank > bestRank {
			best, bestRank = line, rank
		}
	}
	// A test's duration would make each report of one failure another memory.
	if at := strings.LastIndex(best, " ("); at > 0 && slices.Contains([]string{"s)", "ms)"}, strings.TrimLeft(best[at+2:], "0123456789. ")) {
		return best[:at]
	}
	return best
}

// Ranks of a line of output.
const (
	mentionsFailure = iota + 1
	namesFailure
	explainsFailure
)

func rankOf(line string) int {
	lower := strings.ToLower(line)
	holds := func(marks ...string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(lower, mark) })
	}
	switch {
	case holds(" 0 fail", "fail 0", " 0 errors", "no errors", "✓", "✔") || words(" "+lower+" ").starts("exit code|ok|--- pass:|=== run"):
		return 0
	case strings.HasSuffix(lower, ":") && holds("error", "fail"): // a heading
		return mentionsFailure
	case holds("error:", "error[", "error ts", "exception:", "panic:", "fatal:", "_test.go:", "not found", "no such file", "cannot find", "connection refused", "permission denied") ||
		strings.Contains(line, ".go:") && strings.Contains(line, ": "):
		return explainsFailure
	case strings.Contains(line, "FAIL") || holds("not ok", "✖", "✕"):
		return namesFailure
	case holds("error", "failed", "failing"):
		return mentionsFailure
	}
	return 0
}

func withoutColour(line string) string {
	var kept strings.Builder
	for more := true; more; {
		var before string
		before, line, more = strings.Cut(line, "\x1b[")
		kept.WriteString(before)
		line = strings.TrimPrefix(strings.TrimLeft(line, "0123456789;"), "m")
	}
	return kept.String()
}

// isSlip knows the errors of code that is half written.
func isSlip(line string) bool {
	lower := strings.ToLower(line)
	return slices.ContainsFunc([]string{
		"not used", "unused", "never used", "undefined:", "is not defined", "cannot find name", "syntax error", "syntaxerror", "indentationerror", "missing return",
	}, func(mark string) bool { return strings.Contains(lower, mark) })
}
