package mcp

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

const (
	// Past 50,000 characters Claude Code gives the agent a file's name instead.
	// Past about 40,000 bytes Codex cuts out the middle, quotation marks and all.
	answerBytes = 30_000
	// closingBytes are kept for the line that says how to go on.
	closingBytes = 1000
	// Every answer takes the reader this much further, whatever stands around it.
	leastTextBytes = 500
)

// fitRows shortens all rows alike until they fit one answer.
func fitRows[T any](items []T, length int, row func(item T, length int) string) []string {
	for ; ; length /= 2 {
		rows := ports.Map(items, func(item T) string { return row(item, length) })
		if length == 1 || len(strings.Join(rows, "\n")) <= answerBytes-closingBytes {
			return rows
		}
	}
}

// fitMemories words as many memories as fit one answer, and counts them. Only the
// first may come in part, from offset on.
func fitMemories(voice briefing.Voice, all []memory.Description, offset int) (lines []string, begun int) {
	room := answerBytes - closingBytes
	goOn := func(rest []memory.Description, offset int) []string {
		ids := ports.Map(rest, func(d memory.Description) string { return d.ID.String() })
		return append(lines, fmt.Sprintf(`For the rest, call memory_get with {"ids": ["%s"], "offset": %d}`, strings.Join(ids, `", "`), offset))
	}
	for i, d := range all {
		shown, end := fitText(voice, d, min(offset, len(d.Text)), room)
		if i > 0 && (end < len(d.Text) || len(shown) > room) {
			return goOn(all[i:], 0), i
		}
		lines, room, offset = append(lines, shown, ""), room-len(shown)-len("\n\n"), 0
		if end < len(d.Text) {
			return goOn(all, end), 1
		}
	}
	return lines, len(all)
}

// fitText cuts a text before it is quoted, so that each part is quoted whole.
func fitText(voice briefing.Voice, d memory.Description, start, room int) (shown string, end int) {
	text := d.Text
	for size := max(room, leastTextBytes); ; size -= size / 8 {
		for end = min(start+size, len(text)); end < len(text) && !utf8.RuneStart(text[end]); {
			end--
		}
		d.Text = text[start:end]
		if shown = voice.Full(d); len(shown) <= room || size <= leastTextBytes {
			return shown, end
		}
	}
}
