package briefing

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// The budgets are in bytes, of which a token takes three or four.
const (
	briefingBytes = 6000
	matchesBytes  = 2400
	// wrappingBytes is the most that the words around the rows take.
	wrappingBytes = 700
	rowLength     = 400
	maxMatches    = 3

	showingsLast = 60 * 24 * time.Hour
	// recordPatience is how long a text waits for the record of its showing.
	recordPatience = 500 * time.Millisecond
)

const briefingIntro = "What tarn remembers of this project. For more, call memory_search; memory_get shows one in full."

// sections share the briefing in this order. What one leaves of its share goes
// to the next.
var sections = []struct {
	kind          ports.MemoryKind
	title         string
	most, percent int
}{
	{ports.Preference, "Rules and preferences, the newest first", 40, 45},
	{ports.Decision, "Decisions", 6, 14},
	{ports.Todo, "Open to-dos", 5, 8},
	{ports.Fix, "Recent fixes", 4, 13},
	{ports.Fact, "Notes", 5, 10},
	{ports.Summary, "Last conversation", 1, 10},
}

// An Audience is one conversation of an agent.
type Audience struct {
	Session string // the client's name for it
	ports.Workspace
}

func (a Audience) id() ports.AudienceID {
	sum := ports.HashOf("tarn/v1/audience", []byte(a.Session))
	return ports.AudienceID(sum[:])
}

// Briefing returns the text that starts a conversation, or "". A resumed one
// still has what it was shown, and gets only the rest; any other has lost it.
// The text is good even beside an error.
func (b *Briefer) Briefing(ctx context.Context, to Audience, resumed bool) (string, error) {
	text, err := b.compose(ctx, to, resumed)
	if err != nil {
		return "", err
	}
	return b.deliver(ctx, to, &text, briefingIntro, !resumed)
}

// A Preview is the briefing that a new conversation would get.
type Preview struct {
	Text     string
	Memories int
	Budget   int // in bytes
}

// Preview records no showing. It has no work tree, and so calls nothing stale.
func (b *Briefer) Preview(ctx context.Context, project ports.Project) (Preview, error) {
	treeless := *b
	treeless.lastChanges = func(_ context.Context, _ string, files []string, _ time.Time) map[string]time.Time {
		unchanged := map[string]time.Time{}
		for _, file := range files {
			unchanged[file] = time.Time{}
		}
		return unchanged
	}
	text, err := treeless.compose(ctx, Audience{Workspace: ports.Workspace{Project: project}}, false)
	return Preview{text.wrap(briefingIntro), len(text.added), briefingBytes}, err
}

func (b *Briefer) compose(ctx context.Context, to Audience, resumed bool) (draft, error) {
	newest, totals := make([][]ports.Memory, len(sections)), make([]int64, len(sections))
	var shown []ports.MemorySeq
	if err := b.store.View(ctx, func(view ports.LocalView) error {
		names, err := lineage.NamesOf(ctx, view, to.Project)
		if err != nil {
			return err
		}
		for i, section := range sections {
			if newest[i], err = names.Newest(ctx, view, section.kind, section.most); err != nil {
				return err
			}
			if totals[i] = int64(len(newest[i])); section.kind == ports.Preference && len(newest[i]) == section.most {
				if totals[i], err = names.CountOfKind(ctx, view, section.kind); err != nil {
					return err
				}
			}
		}
		if resumed {
			shown, err = view.Showings().To(ctx, to.id())
		}
		return err
	}); err != nil {
		return draft{}, err
	}
	voice, err := b.Voice(ctx, to.Workspace, slices.Concat(newest...))
	if err != nil {
		return draft{}, err
	}
	text := draft{voice: voice, shown: shown}
	if resumed {
		text.session = to.Session
	}
	for i, section := range sections {
		text.room += (briefingBytes - wrappingBytes) * section.percent / 100
		before := len(text.added)
		fitted := text.add("\n"+section.title+":", newest[i])
		if left := totals[i] - int64(fitted); left > 0 && section.kind == ports.Preference && len(text.added) > before {
			text.lines = append(text.lines, fmt.Sprintf("- and %d older ones, which memory_search finds", left))
		}
	}
	return text, nil
}

// Matches returns the text that goes with a prompt, or "". The text is good
// even beside an error.
func (b *Briefer) Matches(ctx context.Context, to Audience, prompt string) (string, error) {
	found, err := b.searcher.Matches(ctx, to.Project, prompt, maxMatches)
	if err != nil || len(found) == 0 {
		return "", err
	}
	text := draft{room: matchesBytes - wrappingBytes, session: to.Session}
	if err := b.store.View(ctx, func(view ports.LocalView) (err error) {
		text.shown, err = view.Showings().To(ctx, to.id())
		return err
	}); err != nil {
		return "", err
	}
	found = slices.DeleteFunc(found, text.isKnown)
	if text.voice, err = b.Voice(ctx, to.Workspace, found); err != nil {
		return "", err
	}
	text.add("", found)
	return b.deliver(ctx, to, &text, "Memories of this project that may bear on the prompt.", false)
}

// A draft is a text that is filled up to its budget.
type draft struct {
	voice        Voice
	room         int
	shown, added []ports.MemorySeq
	lines        []string
	quotes       bool
	session      string
}

// isKnown reports whether the conversation was shown m, or is where m came from.
func (d *draft) isKnown(m ports.Memory) bool {
	return slices.Contains(d.shown, m.Seq) || d.session != "" && m.Conversation == d.session
}

// add takes the first memories that fit, and counts them. One that is known
// takes its room, and no line.
func (d *draft) add(title string, memories []ports.Memory) (fitted int) {
	for _, m := range memories {
		row := "- " + d.voice.Row(m, rowLength)
		for length := rowLength / 2; fitted == 0 && len(row) >= d.room && length >= rowLength/8; length /= 2 {
			row = "- " + d.voice.Row(m, length)
		}
		if len(row) >= d.room {
			break
		}
		if d.room, fitted = d.room-len(row)-1, fitted+1; d.isKnown(m) {
			continue
		}
		if title != "" {
			d.lines, title = append(d.lines, title), ""
		}
		d.lines, d.added, d.quotes = append(d.lines, row), append(d.added, m.Seq), d.quotes || d.voice.quotes(m)
	}
	return fitted
}

// wrap returns the whole text, or "" if it would say nothing.
func (d *draft) wrap(intro string) string {
	if len(d.added) == 0 {
		return ""
	}
	if d.quotes {
		intro += " " + Caution
	}
	return fmt.Sprintf("<%s>\n%s\n%s\n</%[1]s>", Tag, intro, strings.Join(d.lines, "\n"))
}

func (b *Briefer) deliver(ctx context.Context, to Audience, d *draft, intro string, afresh bool) (string, error) {
	text := d.wrap(intro)
	if text == "" {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	return text, b.store.Update(ctx, func(tx ports.LocalTx) error {
		now := b.clock.Now()
		if afresh {
			if err := tx.ShowingWriter().Clear(ctx, to.id(), now.Add(-showingsLast)); err != nil {
				return err
			}
		}
		return tx.ShowingWriter().Add(ctx, to.id(), d.added, now)
	})
}
