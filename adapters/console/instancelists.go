package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/plain"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

const (
	memoriesPerPage = 20
	stepsPerPage    = 30
	memoryExcerpt   = 280
	// Fewer letters start too many words to tell what is meant.
	minTypedPrefix = 2
)

// A projectChoice is the dot of the project chooser.
type projectChoice struct {
	Projects []ports.Project
	Project  ports.Project
}

func (c Instance) chooseProject(r *http.Request) (choice projectChoice, err error) {
	choice.Project = ports.Project(r.FormValue("project"))
	if choice.Projects, err = c.Searcher.Projects(r.Context()); err != nil || choice.Project == "" || slices.Contains(choice.Projects, choice.Project) {
		return choice, err
	}
	// A form sends a name back as it was shown.
	if at := slices.IndexFunc(choice.Projects, func(p ports.Project) bool { return plain.Text(string(p)) == string(choice.Project) }); at >= 0 {
		choice.Project = choice.Projects[at]
	} else {
		choice.Projects = append(choice.Projects, choice.Project)
	}
	return choice, nil
}

// A selection is what the search and the timeline share.
type selection struct {
	projectChoice
	Kind, State string
	filter      recall.Filter
	authors     authorNames
}

func (c Instance) newSelection(r *http.Request) (l selection, err error) {
	l.Kind, l.State = r.FormValue("kind"), r.FormValue("state")
	if l.projectChoice, err = c.chooseProject(r); err != nil {
		return l, err
	}
	scope := memory.Scope{Kinds: []string{l.Kind}, States: []string{l.State}}
	if l.filter, err = c.Reader.Filter(r.Context(), scope, c.Clock.Now()); err != nil {
		return l, err
	}
	l.authors, err = c.authors(r.Context())
	return l, err
}

type authorNames struct {
	self  ports.PublicKey
	names map[ports.PublicKey]string
}

func (c Instance) authors(ctx context.Context) (a authorNames, err error) {
	if a.self, err = c.Self(); err == nil {
		a.names, err = c.Reader.AuthorNames(ctx)
	}
	return a, err
}

// Of names a device. Only this one has no name, so no other can pass for it.
func (a authorNames) Of(key ports.PublicKey) string {
	if key == a.self {
		return ""
	}
	return cmp.Or(a.names[key], string(key.DeviceID()))
}

// A memoryRow is a memory in a list.
type memoryRow struct {
	ports.Memory
	Spans       []recall.Span
	Teammate    string
	ShowProject bool
}

func (l selection) rows(memories []ports.Memory, query string) []memoryRow {
	highlight := recall.Highlighter(query)
	return ports.Map(memories, func(m ports.Memory) memoryRow {
		return memoryRow{m, highlight(recall.Excerpt(m.Text, memoryExcerpt)), l.authors.Of(m.Author), l.Project == ports.AllProjects}
	})
}

type searchResults struct {
	selection
	Query       string
	Rows        []memoryRow
	Corrections []recall.Correction
	Pager       pager
	Deeper      string // a link to the whole search, if this one left something out
}

func (c Instance) search(r *http.Request) (view, error) {
	l, err := c.newSelection(r)
	if err != nil {
		return view{}, err
	}
	results := searchResults{selection: l, Query: r.FormValue("q")}
	if strings.TrimSpace(results.Query) == "" {
		err = c.listNewest(r, &results)
	} else {
		err = c.listMatches(r, &results)
	}
	return view{Template: "search", Title: "Search", Section: "Search", Data: results}, err
}

func (c Instance) listNewest(r *http.Request, results *searchResults) error {
	line, err := c.Searcher.Timeline(r.Context(), recall.TimelineRequest{
		Project: results.Project, Filter: results.filter, NoEvents: true, Limit: memoriesPerPage, Cursor: recall.Cursor(r.FormValue("cursor")),
	})
	slices.Reverse(line.Steps)
	results.Rows = results.rows(ports.Map(line.Steps, func(step recall.Step) ports.Memory { return *step.Memory }), "")
	results.Pager = pagerOf(r, "cursor", string(line.Earlier))
	return err
}

func (c Instance) listMatches(r *http.Request, results *searchResults) error {
	request := recall.Request{
		Query: asTyped(results.Query), Project: results.Project, Filter: results.filter, Quick: r.FormValue("deep") == "",
		Limit: memoriesPerPage, Cursor: recall.Cursor(r.FormValue("cursor")),
	}
	// A last word that starts no other is taken as whole, and may be misspelt.
	const wholeParameter = "whole"
	if r.FormValue(wholeParameter) != "" {
		request.Query = results.Query
	}
	found, err := c.Searcher.Search(r.Context(), request)
	if err == nil && len(found.Memories) == 0 && request.Cursor == "" && request.Query != results.Query {
		r.URL.RawQuery += "&" + wholeParameter + "=1" // for the pager
		request.Query = results.Query
		found, err = c.Searcher.Search(r.Context(), request)
	}
	marked := []string{request.Query}
	for _, correction := range found.Corrections {
		marked = append(marked, correction.Nearest)
	}
	results.Rows, results.Corrections, results.Pager = results.rows(found.Memories, strings.Join(marked, " ")), found.Corrections, pagerOf(r, "cursor", string(found.Next))
	if found.Partial && request.Quick {
		results.Deeper = linkWith(r, "deep", "1", "cursor")
	}
	return err
}

// asTyped makes a prefix of a last word that may be unfinished.
func asTyped(query string) string {
	word := query[len(strings.TrimRightFunc(query, func(r rune) bool { return !unicode.IsSpace(r) })):]
	isSyntax := word == "OR" || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if isSyntax || utf8.RuneCountInString(word) < minTypedPrefix {
		return query
	}
	return query + "*"
}

// linkWith returns the request's query with one parameter set and one left out.
func linkWith(r *http.Request, parameter, value, without string) string {
	if value == "" {
		return ""
	}
	query := r.URL.Query()
	query.Set(parameter, value)
	query.Del(without)
	return "?" + query.Encode()
}

type timelineDay struct {
	Date  time.Time
	Steps []timelineStep
}

type timelineStep struct {
	Time    time.Time
	Memory  *memoryRow
	Event   *ports.Event
	Current bool
}

func (c Instance) timeline(r *http.Request) (view, error) {
	l, err := c.newSelection(r)
	if err != nil {
		return view{}, err
	}
	around, events := r.FormValue("around"), r.FormValue("events") != ""
	line, err := c.Searcher.Timeline(r.Context(), recall.TimelineRequest{
		Project: l.Project, Filter: l.filter, NoEvents: !events, Around: around, Now: c.Clock.Now(), Limit: stepsPerPage, Cursor: recall.Cursor(r.FormValue("cursor")),
	})
	var days []timelineDay
	for _, step := range slices.Backward(line.Steps) {
		var shown timelineStep
		if step.Event != nil {
			shown = timelineStep{Time: step.Event.Time.Local(), Event: step.Event, Current: recall.EventName(step.Event.Seq) == around}
		} else {
			shown = timelineStep{Time: step.Memory.Time.Local(), Memory: &l.rows([]ports.Memory{*step.Memory}, "")[0], Current: step.Memory.ID.String() == around}
		}
		if len(days) == 0 || days[len(days)-1].Date.Format(time.DateOnly) != shown.Time.Format(time.DateOnly) {
			days = append(days, timelineDay{Date: shown.Time})
		}
		days[len(days)-1].Steps = append(days[len(days)-1].Steps, shown)
	}
	page := struct {
		selection
		Date           string
		Events         bool
		Days           []timelineDay
		Earlier, Later string
	}{selection: l, Events: events, Days: days}
	page.Earlier, page.Later = linkWith(r, "cursor", string(line.Earlier), "around"), linkWith(r, "cursor", string(line.Later), "around")
	if _, notDate := time.Parse(time.DateOnly, around); notDate == nil {
		page.Date = around
	}
	return view{Template: "timeline", Title: "Timeline", Section: "Timeline", Data: page}, err
}
