package recall

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// ErrNoPoint refuses a timeline around something that is not there.
var ErrNoPoint = ports.NewError(ports.NotFound, "point_unknown", "", "give the ID of a memory or an event, or a time such as 2026-03-01")

const eventPrefix = "evt_"

// EventName returns what people call an event of this database.
func EventName(seq ports.EventSeq) string { return eventPrefix + strconv.FormatInt(int64(seq), 10) }

// A TimelineRequest asks for what happened around a point, or else last.
type TimelineRequest struct {
	Project ports.Project // or [ports.AllProjects]
	// Filter leaves out the events if it names a kind, a pool or an author.
	Filter
	NoEvents bool
	// Around is a memory's ID, an event's name, or a time that [ParseMoment] reads.
	Around string
	Now    time.Time
	Limit  int
	Cursor Cursor
}

// A Step is a memory or an event.
type Step struct {
	Memory *ports.Memory
	Event  *ports.Event
}

// A Timeline is the answer to a [TimelineRequest].
type Timeline struct {
	Steps          []Step // the oldest first
	Earlier, Later Cursor // "" at either end
}

// A point orders steps: by time, then events before memories, then by Seq.
type point struct{ millis, table, seq int64 }

const (
	inEvents = iota
	inMemories
)

func (s Step) point() point {
	if s.Event != nil {
		return point{s.Event.Time.UnixMilli(), inEvents, int64(s.Event.Seq)}
	}
	return point{s.Memory.Time.UnixMilli(), inMemories, int64(s.Memory.Seq)}
}

func (p point) compare(other point) int {
	return cmp.Or(cmp.Compare(p.millis, other.millis), cmp.Compare(p.table, other.table), cmp.Compare(p.seq, other.seq))
}

// before returns the gap before the step at p, as the start of a walk forward.
func (p point) before() point { return point{p.millis, p.table, p.seq - 1} }

func pointAt(t time.Time) point { return point{millis: t.UnixMilli()} }

var endOfTime = pointAt(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))

// Timeline gives the same page on every engine.
func (s *Searcher) Timeline(ctx context.Context, request TimelineRequest) (line Timeline, err error) {
	if err := checkLimit(request.Limit); err != nil {
		return Timeline{}, err
	}
	err = s.store.View(ctx, func(view ports.LocalView) error {
		names, err := lineage.NamesOf(ctx, view, request.Project)
		if err == nil {
			line, err = walker{view, names, request}.page(ctx)
		}
		return err
	})
	return line, err
}

type walker struct {
	view  ports.LocalView
	names lineage.Names
	TimelineRequest
}

// page splits time at a point, which belongs to the later side.
func (w walker) page(ctx context.Context) (line Timeline, err error) {
	split, earlierShare, err := w.start(ctx)
	if err != nil {
		return line, err
	}
	earlier, err := w.walk(ctx, split, true)
	if err != nil {
		return line, err
	}
	later, err := w.walk(ctx, split.before(), false)
	if err != nil {
		return line, err
	}
	back, forth := min(len(earlier), earlierShare), min(len(later), w.Limit-earlierShare)
	if w.Cursor == "" { // a side that runs short leaves its share to the other
		back = min(len(earlier), w.Limit-forth)
		forth = min(len(later), w.Limit-back)
	}
	cursor := func(p point, backward int64) Cursor { return newCursor("timeline", p.millis, p.table, p.seq, backward) }
	if back < len(earlier) {
		next := earlier[back].point()
		next.seq++
		line.Earlier = cursor(next, 1)
	}
	if forth < len(later) {
		line.Later = cursor(later[forth].point(), 0)
	}
	slices.Reverse(earlier[:back])
	line.Steps = slices.Concat(earlier[:back], later[:forth])
	return line, nil
}

// start returns where to split, and how many steps to take from before it.
func (w walker) start(ctx context.Context) (point, int, error) {
	if w.Cursor != "" {
		numbers, err := w.Cursor.numbers("timeline", 4)
		if err != nil || numbers[3]&^1 != 0 {
			return point{}, 0, ErrCursor
		}
		return point{numbers[0], numbers[1], numbers[2]}, int(numbers[3]) * w.Limit, nil
	}
	if w.Around == "" {
		return endOfTime, w.Limit, nil
	}
	missing := ErrNoPoint.Withf("there is nothing at %.60q", w.Around)
	if id, ok := ports.ParseMemoryID(w.Around); ok {
		memories, err := w.view.Memories().ByID(ctx, []ports.MemoryID{id})
		if err != nil || len(memories) == 0 || memories[0].State == ports.Forgotten {
			return point{}, 0, cmp.Or[error](err, missing)
		}
		return Step{Memory: &memories[0]}.point(), w.Limit / 2, nil
	}
	if number, ok := strings.CutPrefix(w.Around, eventPrefix); ok {
		seq, _ := strconv.ParseInt(number, 10, 64)
		events, err := w.view.Events().BySeq(ctx, []ports.EventSeq{ports.EventSeq(seq)})
		if err != nil || len(events) == 0 {
			return point{}, 0, cmp.Or[error](err, missing)
		}
		return Step{Event: &events[0]}.point(), w.Limit / 2, nil
	}
	moment, _, err := ParseMoment(w.Around, w.Now)
	if err != nil {
		return point{}, 0, missing
	}
	return pointAt(moment), w.Limit / 2, nil
}

// walk returns the steps to one side of a point, the nearest first: more than a
// page, if there are so many.
func (w walker) walk(ctx context.Context, from point, backward bool) ([]Step, error) {
	direction, bound := 1, w.Since
	if backward {
		direction, bound = -1, w.Until
	}
	if !bound.IsZero() && direction*from.compare(pointAt(bound)) < 0 {
		from = pointAt(bound)
	}
	steps, err := w.memories(ctx, from, backward)
	if err != nil {
		return nil, err
	}
	if !w.NoEvents && !w.asksOfMemories() {
		for _, name := range w.names {
			events, err := w.events(ctx, name, from, backward)
			if err != nil {
				return nil, err
			}
			for i := range events {
				if w.takesTime(events[i].Time) {
					steps = append(steps, Step{Event: &events[i]})
				}
			}
		}
	}
	slices.SortFunc(steps, func(a, b Step) int { return direction * a.point().compare(b.point()) })
	return steps, nil
}

// events looks only at the time in which a project had any, so that one that has
// long been idle does not pass all that the others did since.
func (w walker) events(ctx context.Context, project ports.Project, from point, backward bool) ([]ports.Event, error) {
	window := ports.EventWindow{Project: project, Backward: backward, Limit: w.Limit + 1}
	if project != ports.AllProjects {
		first, last, err := w.view.Conversations().Span(ctx, project)
		if errors.Is(err, ports.ErrNoRow) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if backward {
			from, window.Farthest = slices.MinFunc([]point{from, pointAt(last.Add(time.Millisecond))}, point.compare), first
		} else {
			from, window.Farthest = slices.MaxFunc([]point{from, pointAt(first)}, point.compare), last
		}
	}
	window.Time, window.Seq = time.UnixMilli(from.millis), ports.EventSeq(from.seq)
	if from.table == inMemories {
		window.Seq = math.MaxInt64
	}
	return w.view.Events().Window(ctx, window)
}

func (w walker) memories(ctx context.Context, from point, backward bool) (steps []Step, err error) {
	window := ports.MemoryWindow{Project: w.Project, Time: time.UnixMilli(from.millis), Backward: backward, Limit: max(w.Limit+1, 100)}
	if from.table == inMemories {
		window.Seq = ports.MemorySeq(from.seq)
	}
	for round, more := 0, true; more && len(steps) <= w.Limit; round++ {
		// Across projects the shelves are many, and one plain window often fills the
		// page. Nor do shelves help to find an author or a pool.
		next := w.shelved
		if w.Project == ports.AllProjects && (round == 0 || len(w.Kinds)+len(w.States) == 0) {
			next = w.view.Memories().Window
		}
		memories, err := next(ctx, window)
		if err != nil || len(memories) == 0 {
			return steps, err
		}
		last := memories[len(memories)-1]
		window.Time, window.Seq, more = last.Time, last.Seq, len(memories) == window.Limit && w.takesTime(last.Time)
		if memories, err = w.sift(ctx, w.view, memories); err != nil {
			return nil, err
		}
		for i := range memories {
			steps = append(steps, Step{Memory: &memories[i]})
		}
	}
	return steps, nil
}

// Gist says in a line or so what happened in an event.
func Gist(event ports.Event) string {
	var parts []string
	switch event.Kind {
	case ports.EventTodos:
		parts = ports.Map(event.Todos, func(item ports.TodoItem) string { return item.Text + ";" })
	case ports.EventTool:
		parts = append([]string{cmp.Or(event.Command, event.Tool)}, event.Files...)
	default:
		parts = []string{event.Text}
	}
	if event.Exit != 0 {
		parts = append(parts, "(exit "+strconv.Itoa(event.Exit)+")", event.Output)
	}
	return strings.Join(parts, " ")
}

// Excerpt returns at most so many characters from the start of a text, on one line.
func Excerpt(text string, length int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		if line = append(line, []rune(word)...); len(line) > length {
			return string(line[:length]) + "…"
		}
	}
	return string(line)
}
