package extract

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

const (
	openFailures = 8
	// After more changes than these, nobody can say which of them helped.
	mostChanges, mostFixedFiles = 8, 4
	interrupted                 = 124 // and above: a timeout, or a signal
	notFound                    = 127
)

// A failure is a command whose last run failed, and what was done since.
type failure struct {
	Command digest           `json:"command"`
	Event   ports.EventSeq   `json:"event"`
	Changes []ports.EventSeq `json:"changes,omitempty"`
	Cause   ports.EventSeq   `json:"cause,omitempty"` // a reply that explains it
	Prompts int              `json:"prompts,omitempty"`
}

func (p *pass) ran(ctx context.Context, event ports.Event) error {
	c := commandOf(event.Command)
	if c.isProbe() {
		return nil
	}
	key := digestOf(c.text)
	var before *failure
	if i := slices.IndexFunc(p.Failures, func(f failure) bool { return f.Command == key }); i >= 0 {
		before = new(p.Failures[i])
		p.Failures = slices.Delete(p.Failures, i, i+1)
	}
	if event.Exit != 0 || c.masked && rankOf(errorLine(event.Output)) > 0 {
		line := errorLine(event.Output)
		stopped := event.Exit >= interrupted && event.Exit != notFound && event.Exit != notFound-1 || strings.Contains(event.Output, "tool use was rejected")
		if !stopped && (len(p.Edited) == 0 || !isSlip(line)) {
			p.Failures = append(p.Failures[max(0, len(p.Failures)+1-openFailures):], failure{Command: key, Event: event.Seq})
		}
		return nil
	}
	if c.isRemedy() {
		p.changed(event)
	}
	if before == nil || len(before.Changes) == 0 {
		return nil
	}
	return p.fixed(ctx, *before, c, event)
}

// changed notes something that may turn out to be a fix.
func (p *pass) changed(event ports.Event) {
	for i := range p.Failures {
		p.Failures[i].Changes = append(p.Failures[i].Changes, event.Seq)
	}
	p.Failures = slices.DeleteFunc(p.Failures, func(f failure) bool { return len(f.Changes) > mostChanges })
}

// prompted lets go of the failures that the conversation has left behind.
func (p *pass) prompted() {
	const mostPrompts = 3
	for i := range p.Failures {
		p.Failures[i].Prompts++
	}
	p.Failures = slices.DeleteFunc(p.Failures, func(f failure) bool { return f.Prompts > mostPrompts })
}

func causeIn(sentences []sentence) string {
	for _, s := range sentences {
		if s.isPlain() && !s.words.has(doubts+"|let me|i'll") && !strings.HasSuffix(s.text, ":") &&
			s.words.has("root cause|the cause is|caused by|the problem is|the problem was|the bug is|the bug was|the issue is|the issue was|fails because|failed because|failing because") {
			return s.tidy(s.words.without(fillers + "|i see|found it"))
		}
	}
	return ""
}

func isCode(file string) bool {
	return inTree(file) && !phrases(".md|.rst").holds(path.Ext(file))
}

func (p *pass) fixed(ctx context.Context, f failure, c command, passed ports.Event) error {
	events, err := p.events(ctx, append([]ports.EventSeq{f.Event, f.Cause}, f.Changes...))
	if err != nil || len(events) == 0 || events[0].Seq != f.Event {
		return err
	}
	found := finding{kind: ports.Fix, at: passed, origins: append(ports.Map(events, seqOf), passed.Seq)}
	var steps, edits []string
	cause := ""
	for _, event := range events[1:] {
		switch {
		case event.Kind == ports.EventReply:
			cause = causeIn(sentencesOf(event.Text))
		case event.Action == ports.ToolRun:
			steps = appendNew(steps, "running `"+commandOf(event.Command).text+"`")
		default:
			edits, found.files = append(edits, event.Text), appendNew(found.files, event.Files...)
		}
	}
	if found.files = slices.DeleteFunc(found.files, func(file string) bool { return !isCode(file) }); len(found.files) > 0 {
		steps = append(steps, "a change to "+strings.Join(found.files, ", ")+replacement(edits))
	}
	if len(steps) == 0 || len(found.files) > mostFixedFiles {
		return nil
	}
	symptom := ""
	if line := errorLine(events[0].Output); line != "" {
		symptom = ` with "` + clip(relative(strings.TrimRight(line, ":"), p.conversation.Root), 160) + `"`
	}
	found.text = strings.TrimSpace(fmt.Sprintf("`%s` failed%s, and passed after %s. %s", c.text, symptom, strings.Join(steps, " and "), cause))
	return p.keep(ctx, found)
}

// replacement spells the only edit, if it is of one short line.
func replacement(edits []string) string {
	const longest = 100
	if len(edits) != 1 {
		return ""
	}
	var removed, added []string
	for line := range strings.Lines(edits[0]) {
		if text := strings.TrimSpace(line[1:]); text != "" && line[0] == '-' {
			removed = append(removed, text)
		} else if text != "" && line[0] == '+' {
			added = append(added, text)
		}
	}
	// An edit may repeat the lines around its change.
	old := slices.DeleteFunc(slices.Clone(removed), func(line string) bool { return slices.Contains(added, line) })
	added = slices.DeleteFunc(added, func(line string) bool { return slices.Contains(removed, line) })
	switch {
	case len(added) != 1 || len(added[0]) > longest || len(old) > 1:
		return ""
	case len(old) == 0:
		return " (added `" + added[0] + "`)"
	}
	return " (`" + clip(old[0], longest) + "` became `" + added[0] + "`)"
}

func appendNew(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
