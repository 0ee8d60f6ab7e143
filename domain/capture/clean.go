package capture

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/redact"
	"github.com/tarnmem/tarn/ports"
)

// How many bytes of each text are kept.
const (
	messageBytes = 16 << 10
	failureBytes = 4 << 10
	commandBytes = 2 << 10
	changeBytes  = 2 << 10
	outputBytes  = 1 << 10
	labelBytes   = 512
	listLength   = 100
)

const ellipsis = "\n[…]\n"

// injectedTags wrap what tarn, or a client, adds to a conversation.
var injectedTags = []string{briefing.Tag, "system-reminder"}

// clean makes a body fit to store.
func clean(body ports.EventBody) ports.EventBody {
	textBytes := messageBytes
	if body.Action != "" {
		textBytes = changeBytes
	}
	label := func(text string) string { return excerpt(text, labelBytes) }
	cleaned := ports.EventBody{
		Text: excerpt(body.Text, textBytes), Tool: label(body.Tool), Action: body.Action,
		Command: excerpt(body.Command, commandBytes), Exit: body.Exit,
		Files: ports.Map(body.Files[:min(len(body.Files), listLength)], label),
		Todos: ports.Map(body.Todos[:min(len(body.Todos), listLength)], func(item ports.TodoItem) ports.TodoItem {
			return ports.TodoItem{Text: label(item.Text), Done: item.Done}
		}),
	}
	if touchesEnvFile(body) {
		cleaned.Text = ""
	}
	cleaned.Output = cleanOutput(body)
	return cleaned
}

// touchesEnvFile finds a file in which any value may be a secret, whatever its
// name or shape.
func touchesEnvFile(call ports.EventBody) bool {
	return slices.ContainsFunc(named(call), func(name string) bool {
		name = path.Base(strings.ReplaceAll(name, `\`, "/"))
		return name == ".env" || name == ".envrc" || strings.HasPrefix(name, ".env.")
	})
}

// cleanOutput keeps nothing of a file that was read: the file has it.
func cleanOutput(body ports.EventBody) string {
	switch {
	case touchesEnvFile(body):
		return ""
	case body.Exit != 0:
		return excerpt(body.Output, failureBytes)
	case body.Action == ports.ToolRead || body.Action == ports.ToolEdit:
		return ""
	}
	return excerpt(body.Output, outputBytes)
}

// excerpt redacts text, and keeps about limit bytes from its two ends. Of a text
// too long to redact whole it keeps only the start, since the end could be the
// rest of a secret or of a private span.
func excerpt(text string, limit int) string {
	if text == "" {
		return ""
	}
	end := 16 * limit
	if mark := strings.Index(text, cutMark); mark >= 0 {
		end = min(end, mark)
	}
	partial := end < len(text)
	if partial {
		text = text[:min(end, 2*limit)]
		text = text[:max(0, strings.LastIndexFunc(text, unicode.IsSpace))] // half a token matches no rule
	}
	for _, tag := range injectedTags {
		text = withoutSpans(text, tag)
	}
	text = strings.TrimSpace(redact.Text(text))
	switch {
	case partial:
		text = text[:min(len(text), limit)] + ellipsis
	case len(text) > limit:
		text = text[:limit/2] + ellipsis + text[len(text)-limit/2:]
	}
	return strings.Clone(strings.ToValidUTF8(text, "")) // or it would keep its whole line alive
}

// withoutSpans removes each element of this name. One that opens a line and is
// never closed takes the rest; elsewhere it is only being talked about.
func withoutSpans(text, tag string) string {
	var kept strings.Builder
	for {
		before, inside, opened := strings.Cut(text, "<"+tag)
		if !opened {
			return kept.String() + text
		}
		_, after, closed := strings.Cut(inside, "</"+tag+">")
		if !closed && before != "" && !strings.HasSuffix(before, "\n") {
			return kept.String() + text
		}
		kept.WriteString(before)
		text = after
	}
}
