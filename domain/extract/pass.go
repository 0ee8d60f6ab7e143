package extract

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// A digest recognises a text without holding it.
type digest uint32

func digestOf(text string) digest {
	sum := ports.HashOf("tarn/v1/extraction", []byte(text))
	return digest(binary.BigEndian.Uint32(sum[:]))
}

// progress is what the rules carry from one step to the next. It points at
// events, so that erasing one leaves nothing of it here.
type progress struct {
	Failures []failure `json:"failures,omitempty"`
	Edited   []touch   `json:"edited,omitempty"`
	// Plan is the latest list of to-dos, until a turn ends.
	Plan ports.EventSeq `json:"plan,omitempty"`
	// Goal is the first request, and Outcome the end of the last turn that changed
	// a file, or else of the first.
	Goal    ports.EventSeq `json:"goal,omitempty"`
	Outcome ports.EventSeq `json:"outcome,omitempty"`
	// Answer is the agent's reply, while nothing has followed it.
	Answer ports.EventSeq `json:"answer,omitempty"`
	// Working is set while this turn counts towards the outcome.
	Working bool `json:"working,omitempty"`
	// Summarised is the outcome that Summary tells of.
	Summarised ports.EventSeq `json:"summarised,omitempty"`
	Summary    ports.MemoryID `json:"summary,omitzero"`
}

// A pass applies the rules to some of a conversation's events.
type pass struct {
	*ledger
	progress
}

func (p *pass) take(ctx context.Context, event ports.Event) error {
	// What a sub-agent says is for its parent, who passes on what matters.
	own := event.Agent == ""
	switch {
	case event.Erased:
	case event.Kind == ports.EventPrompt && own:
		return p.prompt(ctx, event)
	case event.Kind == ports.EventReply && own:
		return p.reply(ctx, event)
	case event.Kind == ports.EventTodos && own:
		p.Plan, p.Answer = event.Seq, 0
		return p.resolve(ctx, func(task words) bool {
			return slices.ContainsFunc(event.Todos, func(item ports.TodoItem) bool {
				done, open := contentOf(wordsOf(item.Text)), contentOf(task)
				return item.Done && (within(open, done) || len(done) > 2 && within(done, open))
			})
		}, event)
	case event.Kind == ports.EventTool:
		if own {
			p.Answer = 0
		}
		if event.Action == ports.ToolRun {
			return p.ran(ctx, event)
		}
		if event.Action == ports.ToolEdit && event.Exit == 0 {
			p.edited(event)
		}
	}
	return nil
}

func (p *pass) prompt(ctx context.Context, event ports.Event) error {
	if err := p.endTurn(ctx); err != nil {
		return err
	}
	p.prompted()
	sentences := sentencesOf(event.Text)
	p.Answer, p.Working = 0, false
	if p.Goal == 0 && goalIn(sentences) != "" {
		p.Goal, p.Working = event.Seq, true
	}
	return p.statements(ctx, event, slices.DeleteFunc(sentences, func(s sentence) bool { return s.pasted }))
}

func (p *pass) reply(ctx context.Context, event ports.Event) error {
	p.Answer = event.Seq
	sentences := sentencesOf(event.Text)
	if last := len(p.Failures) - 1; last >= 0 && causeIn(sentences) != "" {
		p.Failures[last].Cause = event.Seq
	}
	return p.statements(ctx, event, sentences)
}

func (p *pass) statements(ctx context.Context, event ports.Event, sentences []sentence) (err error) {
	// A message with more than these is a document, and no remark.
	const mostStatements = 10
	var found []finding
	for i, s := range sentences {
		if text, ok := decisionIn(s, sentences[i+1:]); ok {
			found = append(found, stated(ports.Decision, text, event))
		} else if text, ok := todoIn(s); ok && (event.Kind == ports.EventReply || s.heading == " ") {
			found = append(found, stated(ports.Todo, text, event))
		} else if text, ok := preferenceIn(s); ok && event.Kind == ports.EventPrompt {
			found = append(found, stated(ports.Preference, text, event))
		} else if reportsWork(s) && !s.heading.has(todoHeadings) {
			if err := p.resolve(ctx, func(task words) bool { return finishes(s, task) }, event); err != nil {
				return err
			}
		}
	}
	if len(found) > mostStatements {
		return nil
	}
	return p.keep(ctx, found...)
}

func stated(kind ports.MemoryKind, text string, event ports.Event) finding {
	return finding{kind: kind, text: text, at: event, origins: []ports.EventSeq{event.Seq}}
}

// endTurn keeps what the agent's plan has left open when it answers.
func (p *pass) endTurn(ctx context.Context) error {
	if p.Answer == 0 {
		return nil
	}
	if p.Working {
		p.Outcome = p.Answer
	}
	plans, err := p.events(ctx, []ports.EventSeq{p.Plan})
	if p.Plan = 0; err != nil || len(plans) == 0 {
		return err
	}
	var open []finding
	for _, item := range plans[0].Todos {
		if !item.Done && isTask(wordsOf(item.Text)) {
			open = append(open, stated(ports.Todo, finish(item.Text), plans[0]))
		}
	}
	return p.keep(ctx, open...)
}

// run takes events in order. Unless more are waiting, it brings the summary up
// to date.
func (p *pass) run(ctx context.Context, events []ports.Event, more bool) error {
	for _, event := range events {
		if err := p.take(ctx, event); err != nil {
			return err
		}
	}
	if more {
		return nil
	}
	if err := p.endTurn(ctx); err != nil || p.Outcome == p.Summarised {
		return err
	}
	p.Summarised = p.Outcome
	return p.summarise(ctx)
}
