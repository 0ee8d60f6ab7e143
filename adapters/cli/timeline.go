package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

type timelineCommand struct {
	Around string `arg:"" optional:"" help:"A memory's or an event's ID, or a time. Without it, the latest."`
	Limit  int    `default:"20" placeholder:"N" help:"Show at most this many (default ${default})."`
	filterFlags
	NoEvents bool          `help:"Show only memories."`
	Cursor   recall.Cursor `placeholder:"C" help:"Continue where a page ended."`
}

type eventResult struct {
	ID   string          `json:"id"`
	Kind ports.EventKind `json:"kind"`
	Time time.Time       `json:"time"`
	ports.EventBody
}

func eventResultOf(event ports.Event) eventResult {
	return eventResult{recall.EventName(event.Seq), event.Kind, event.Time, event.EventBody}
}

type stepResult struct {
	Memory *searchResult `json:"memory,omitempty"`
	Event  *eventResult  `json:"event,omitempty"`
}

func (c timelineCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, searcher *recall.Searcher, reader *memory.Reader, clock ports.Clock) (err error) {
	request := recall.TimelineRequest{NoEvents: c.NoEvents, Around: c.Around, Now: clock.Now(), Limit: c.Limit, Cursor: c.Cursor}
	if request.Project, request.Filter, err = c.lookUp(ctx, here, reader, clock); err != nil {
		return err
	}
	line, err := searcher.Timeline(ctx, request)
	if err != nil {
		return err
	}
	steps := ports.Map(line.Steps, func(step recall.Step) stepResult {
		if step.Event != nil {
			return stepResult{Event: new(eventResultOf(*step.Event))}
		}
		return stepResult{Memory: new(searchResultOf(*step.Memory))}
	})
	return terminal.print(map[string]any{"steps": steps, "earlier": line.Earlier, "later": line.Later}, func(p *page) {
		const length, minute = 100, "2006-01-02 15:04"
		for _, step := range line.Steps {
			if m := step.Memory; m != nil {
				p.row(m.Time.Local().Format(minute), m.ID, kindAndState(*m), recall.Excerpt(m.Text, length))
			} else {
				p.row(step.Event.Time.Local().Format(minute), recall.EventName(step.Event.Seq), step.Event.Kind, recall.Excerpt(recall.Gist(*step.Event), length))
			}
		}
		if len(line.Steps) == 0 {
			p.linef("No memory or event of %s matches.", cmp.Or(request.Project, "any project"))
		}
		again := "tarn recall timeline" + c.spelled() + switchIf(c.NoEvents, "no-events") + " --cursor "
		if line.Earlier != "" {
			p.next("For earlier ones:", again+string(line.Earlier))
		}
		if line.Later != "" {
			p.next("For later ones:", again+string(line.Later))
		}
	})
}
