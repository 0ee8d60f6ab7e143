package console

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

func (c Instance) briefing(r *http.Request) (view, error) {
	choice, err := c.chooseProject(r)
	if err != nil {
		return view{}, err
	}
	if choice.Project == ports.AllProjects { // that of the newest memory
		line, err := c.Searcher.Timeline(r.Context(), recall.TimelineRequest{NoEvents: true, Limit: 1})
		if err != nil {
			return view{}, err
		}
		for _, step := range line.Steps {
			choice.Project = step.Memory.Project
		}
	}
	preview, err := c.Briefer.Preview(r.Context(), choice.Project)
	return view{Template: "briefing", Title: "Briefing", Section: "Briefing", Data: struct {
		projectChoice
		briefing.Preview
		Lines []briefingLine
	}{choice, preview, briefingLines(preview.Text)}}, err
}

// A briefingLine may start with a memory to link to.
type briefingLine struct{ Memory, Rest string }

func briefingLines(text string) (lines []briefingLine) {
	for line := range strings.Lines(text) {
		row, isRow := strings.CutPrefix(line, "- ")
		name, rest, _ := strings.Cut(row, " ")
		if _, isMemory := ports.ParseMemoryID(name); !isRow || !isMemory {
			name, rest = "", line
		}
		lines = append(lines, briefingLine{name, rest})
	}
	return lines
}

// comparison replays searches only when asked to, since there may be hundreds.
func (c Instance) comparison(r *http.Request) (_ view, err error) {
	page := struct {
		recall.Report
		Show    string
		Ballots []recall.Ballot
	}{Show: r.FormValue("show")}
	report := c.Comparison.Progress
	if page.Show == "standings" {
		report = c.Comparison.Report
	}
	if page.Report, err = report(r.Context()); err == nil && page.Show == "ballot" {
		page.Ballots, err = c.Comparison.Ballots(r.Context(), 1)
	}
	return view{Template: "comparison", Title: "Comparison", Section: "Comparison", Data: page}, err
}

func (c Instance) switchComparison(r *http.Request) (outcome, error) {
	on, notice := r.PostFormValue("on") != "", "The comparison is off, and its searches are deleted."
	if on {
		notice = "The comparison is on."
	}
	return outcome{To: "comparison", Notice: notice}, c.Comparison.Switch(r.Context(), on)
}

// judge takes the answers that were offered and not ticked as useless.
func (c Instance) judge(r *http.Request) (outcome, error) {
	search, err := strconv.ParseInt(r.PostFormValue("search"), 10, 64)
	if err != nil {
		return outcome{}, errForm
	}
	judged := map[recall.Verdict][]ports.MemorySeq{}
	for _, answer := range r.PostForm["offered"] {
		seq, err := strconv.ParseInt(answer, 10, 64)
		if err != nil {
			return outcome{}, errForm
		}
		verdict := recall.Useless
		if slices.Contains(r.PostForm["useful"], answer) {
			verdict = recall.Useful
		}
		judged[verdict] = append(judged[verdict], ports.MemorySeq(seq))
	}
	for verdict, memories := range judged {
		if err := c.Comparison.Judge(r.Context(), search, memories, verdict); err != nil {
			return outcome{}, err
		}
	}
	return outcome{To: "comparison?show=ballot", Notice: "Judged."}, nil
}
