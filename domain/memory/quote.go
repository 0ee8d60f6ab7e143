package memory

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/tarnmem/tarn/ports"
)

const (
	// A shorter text turns up by chance.
	shortestQuote = 12
	// A summary cuts a long sentence short, so its beginning counts as a quotation.
	quotedLength = 120
)

// plainWords drops case and punctuation, which a summary changes.
func plainWords(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	return " " + strings.Join(words, " ") + " "
}

// quoteOf returns what a text that quotes m holds, if m can be told by that.
func quoteOf(m ports.Memory) (string, bool) {
	quote := plainWords(m.Text)
	return quote[:min(len(quote), quotedLength)], len(strings.TrimSpace(quote)) >= shortestQuote
}

// summariesQuoting finds the person's other summaries, in the same projects, that
// hold the words of one of these memories, or tell of a conversation that one of
// them summarises.
func (e *editor) summariesQuoting(ctx context.Context, memories []ports.Memory) (found []ports.MemoryID, _ error) {
	quotes, told := map[ports.Project][]string{}, map[string]bool{}
	named := map[ports.MemoryID]bool{}
	for _, m := range memories {
		named[m.ID] = true
		if quote, telling := quoteOf(m); telling {
			for _, name := range e.changes.Kin(m.Project) {
				quotes[name] = append(quotes[name], quote)
			}
		}
		if isExtractedSummary(m) {
			told[m.Conversation] = true
		}
	}
	for project, quotes := range quotes {
		for after := ports.MemorySeq(0); ; {
			page, err := e.tx.Memories().Page(ctx, project, after, batchLines)
			if err != nil {
				return nil, err
			} else if len(page) == 0 {
				break
			}
			for _, m := range page {
				if after = m.Seq; m.Kind != ports.Summary || named[m.ID] {
					continue
				}
				words := plainWords(m.Text)
				if isExtractedSummary(m) && told[m.Conversation] || slices.ContainsFunc(quotes, func(quote string) bool { return strings.Contains(words, quote) }) {
					found = append(found, m.ID)
				}
			}
		}
	}
	return e.those(ctx, found, func(h *history) bool { return h.isOf(e.author) })
}

// ExtractionSource is the source of what the rules find in a conversation.
const ExtractionSource = "extraction"

func isExtractedSummary(m ports.Memory) bool {
	return m.Kind == ports.Summary && m.Source == ExtractionSource && m.Conversation != ""
}

// those returns the wanted ones of some stored memories.
func (e *editor) those(ctx context.Context, ids []ports.MemoryID, wanted func(*history) bool) ([]ports.MemoryID, error) {
	b, err := newBatch(ctx, e.tx)
	if err == nil {
		err = b.load(ctx, ids)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(ids, func(id ports.MemoryID) bool { return !wanted(b.byID[id]) }), nil
}

// isOf reports whether a device, or another of its person's, stored the memory.
func (h *history) isOf(self ports.PublicKey) bool {
	return slices.ContainsFunc(h.copies, func(c ports.Copy) bool { return c.Author == self || c.Pool == h.personal })
}
