package extract

import (
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

// compared is how many of a kind's newest memories a new one is held against.
const compared = 300

// A finding is a memory that some events hold.
type finding struct {
	kind       ports.MemoryKind
	text       string
	files      []string
	at         ports.Event // the one that dates it
	origins    []ports.EventSeq
	supersedes []ports.MemoryID
	outdated   bool
}

// A ledger enters one conversation's findings among its project's memories, in
// one transaction.
type ledger struct {
	tx           ports.LocalTx
	deriver      memory.Deriver
	conversation ports.Conversation
	names        lineage.Names // the present one first, which may be newer than the conversation's
	source       string
	added        int64
	standing     map[ports.MemoryKind][]ports.Memory
}

func newLedger(tx ports.LocalTx, deriver memory.Deriver, conversation ports.Conversation, source string) *ledger {
	return &ledger{
		tx: tx, deriver: deriver, conversation: conversation, names: namesOf(deriver.Changes(), conversation),
		source: source, standing: map[ports.MemoryKind][]ports.Memory{},
	}
}

func namesOf(changes lineage.Changes, conversation ports.Conversation) lineage.Names {
	return changes.Names(changes.Current(conversation.Root, conversation.Project))
}

func seqOf(event ports.Event) ports.EventSeq { return event.Seq }

// events returns those that are not erased, in order.
func (l *ledger) events(ctx context.Context, seqs []ports.EventSeq) ([]ports.Event, error) {
	if slices.Max(seqs) == 0 {
		return nil, nil
	}
	events, err := l.tx.Events().BySeq(ctx, seqs)
	return slices.DeleteFunc(events, func(event ports.Event) bool { return event.Erased }), err
}

// active returns this device's own memories: no guess may retire a teammate's.
func (l *ledger) active(ctx context.Context, kind ports.MemoryKind) ([]ports.Memory, error) {
	if known, ok := l.standing[kind]; ok {
		return known, nil
	}
	all, err := l.names.Newest(ctx, l.tx, kind, compared)
	l.standing[kind] = slices.DeleteFunc(all, func(m ports.Memory) bool { return m.Author != l.deriver.Author() || len(m.Text) > longestFinding })
	return l.standing[kind], err
}

func (l *ledger) keep(ctx context.Context, findings ...finding) error {
	for _, found := range findings {
		found.text = relative(found.text, l.conversation.Root)
		repeated, err := l.compare(ctx, &found)
		if err == nil && repeated != (ports.MemoryID{}) {
			err = l.trace(ctx, repeated, found.origins)
		} else if err == nil {
			_, err = l.save(ctx, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compare returns the memory that a finding repeats, or else notes those that it
// contradicts. Whatever was said last wins, in whichever order it was captured.
func (l *ledger) compare(ctx context.Context, found *finding) (repeated ports.MemoryID, _ error) {
	if found.kind != ports.Preference && found.kind != ports.Decision && found.kind != ports.Todo {
		return repeated, nil
	}
	others, err := l.active(ctx, found.kind)
	if err != nil {
		return repeated, err
	}
	ours := stanceOf(wordsOf(found.text))
	for _, other := range others {
		theirs := stanceOf(wordsOf(other.Text))
		if ours.repeats(theirs) {
			return other.ID, nil
		}
		if found.kind == ports.Todo || !ours.contradicts(theirs) && !theirs.contradicts(ours) {
			continue
		}
		said, origins, err := l.lastSaid(ctx, other)
		switch {
		case err != nil:
			return repeated, err
		case slices.Contains(origins, found.at.Seq): // one breath does not correct itself
		case said.After(found.at.Time):
			found.outdated = found.outdated || theirs.contradicts(ours)
		case ours.contradicts(theirs):
			found.supersedes = append(found.supersedes, other.ID)
		}
	}
	return repeated, nil
}

func (l *ledger) lastSaid(ctx context.Context, m ports.Memory) (time.Time, []ports.EventSeq, error) {
	origins, err := l.tx.Extractions().Origins(ctx, []ports.MemoryID{m.ID})
	if err != nil {
		return time.Time{}, nil, err
	}
	seqs := ports.Map(origins, func(origin ports.Origin) ports.EventSeq { return origin.Event })
	events, err := l.tx.Events().BySeq(ctx, seqs)
	times := append(ports.Map(events, func(event ports.Event) time.Time { return event.Time }), m.Time)
	return slices.MaxFunc(times, time.Time.Compare), seqs, err
}

func (l *ledger) save(ctx context.Context, found finding) (ports.MemoryID, error) {
	id, added, err := l.deriver.Save(ctx, memory.Derived{
		Content: ports.Content{Project: l.names[0], Text: relative(found.text, l.conversation.Root)},
		Details: ports.Details{
			Time: found.at.Time, Kind: found.kind, Conversation: clip(l.conversation.Session, 200), Source: l.source, Files: ports.JoinPaths(found.files),
		},
		Outdated: found.outdated, Supersedes: found.supersedes,
	})
	if err != nil {
		return id, err
	}
	if added {
		l.added++
		delete(l.standing, found.kind)
	}
	return id, l.trace(ctx, id, found.origins)
}

func (l *ledger) trace(ctx context.Context, id ports.MemoryID, events []ports.EventSeq) error {
	return l.tx.ExtractionWriter().AddOrigins(ctx, ports.Map(events, func(seq ports.EventSeq) ports.Origin { return ports.Origin{Memory: id, Event: seq} }))
}

// resolve closes the to-dos from before an event that it shows to be done.
func (l *ledger) resolve(ctx context.Context, done func(task words) bool, event ports.Event) error {
	open, err := l.active(ctx, ports.Todo)
	if err != nil {
		return err
	}
	for _, todo := range open {
		if !todo.Time.After(event.Time) && len(contentOf(wordsOf(todo.Text))) > 0 && done(wordsOf(todo.Text)) {
			delete(l.standing, ports.Todo)
			if err := l.deriver.Resolve(ctx, todo.ID); err != nil {
				return err
			}
		}
	}
	return nil
}
