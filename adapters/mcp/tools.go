package mcp

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

const (
	rowLength = 240
	// evidencePatience is how long an answer waits for the comparison's record,
	// whose failure is not the agent's concern. It outlasts a busy machine's commit.
	evidencePatience = 3 * time.Second
)

type scopeInput struct {
	AllProjects bool          `json:"all_projects"`
	Kind        string        `json:"kind"`
	State       string        `json:"state"`
	Pool        string        `json:"pool"`
	Author      string        `json:"author"`
	Since       string        `json:"since"`
	Until       string        `json:"until"`
	Limit       int           `json:"limit"`
	Cursor      recall.Cursor `json:"cursor"`
}

// A scope is a [scopeInput], looked up.
type scope struct {
	here    ports.Workspace
	project ports.Project
	filter  recall.Filter
}

func (s Server) scope(ctx context.Context, in scopeInput) (found scope, err error) {
	if found.here, err = s.Here(); err != nil {
		return found, err
	}
	if !in.AllProjects {
		found.project = found.here.Project
	}
	asked := memory.Scope{Kinds: []string{in.Kind}, States: []string{in.State}, Pool: in.Pool, Author: in.Author, Since: in.Since, Until: in.Until}
	found.filter, err = s.Reader.Filter(ctx, asked, s.Clock.Now())
	return found, err
}

type searchInput struct {
	Query   string `json:"query"`
	Prompts bool   `json:"prompts"`
	scopeInput
}

func (s Server) search(ctx context.Context, in searchInput) (lines []string, err error) {
	within, err := s.scope(ctx, in.scopeInput)
	if err != nil {
		return nil, err
	}
	request := recall.Request{Query: in.Query, Project: within.project, Filter: within.filter, Prompts: in.Prompts, Limit: cmp.Or(in.Limit, 10), Cursor: in.Cursor}
	page, err := s.Searcher.Search(ctx, request)
	if err != nil {
		return nil, err
	}
	if len(page.Memories)+len(page.Prompts) == 0 {
		return []string{"Nothing matches."}, nil
	}
	for _, correction := range page.Corrections {
		lines = append(lines, fmt.Sprintf("Nothing has %q; searched for %q.", correction.Word, correction.Nearest))
	}
	voice, err := s.Briefer.Voice(ctx, within.here, page.Memories)
	lines = append(lines, fitRows(page.Memories, rowLength, voice.Row)...)
	lines = append(lines, fitRows(page.Prompts, 2*rowLength, briefing.EventRow)...)
	ctx, cancel := context.WithTimeout(ctx, evidencePatience)
	defer cancel()
	_ = s.Comparison.Searched(ctx, request, page)
	return withCursor(lines, "more", page.Next), err
}

func withCursor(lines []string, leadsTo string, cursor recall.Cursor) []string {
	if cursor == "" {
		return lines
	}
	return append(lines, fmt.Sprintf("Cursor for %s: %s", leadsTo, cursor))
}

type getInput struct {
	IDs []string `json:"ids"`
	// Offset is how many bytes of the first memory's text an earlier answer gave.
	Offset int `json:"offset"`
}

func (s Server) get(ctx context.Context, in getInput) (lines []string, err error) {
	ids, err := memory.ParseIDs(in.IDs)
	if err != nil {
		return nil, err
	}
	found, err := s.Reader.Get(ctx, ids)
	if err != nil {
		return nil, err
	}
	here, err := s.Here()
	if err != nil {
		return nil, err
	}
	voice, err := s.Briefer.Voice(ctx, here, ports.Map(found, func(d memory.Description) ports.Memory { return d.Memory }))
	ctx, cancel := context.WithTimeout(ctx, evidencePatience)
	defer cancel()
	lines, begun := fitMemories(voice, found, in.Offset)
	for _, d := range found[:begun] {
		_ = s.Comparison.Read(ctx, d.Seq)
	}
	return lines, err
}

type timelineInput struct {
	Around string `json:"around"`
	scopeInput
}

func (s Server) timeline(ctx context.Context, in timelineInput) (lines []string, err error) {
	within, err := s.scope(ctx, in.scopeInput)
	if err != nil {
		return nil, err
	}
	line, err := s.Searcher.Timeline(ctx, recall.TimelineRequest{
		Project: within.project, Filter: within.filter, Around: in.Around, Now: s.Clock.Now(), Limit: cmp.Or(in.Limit, 20), Cursor: in.Cursor,
	})
	if err != nil {
		return nil, err
	}
	if len(line.Steps) == 0 {
		return []string{"Nothing happened."}, nil
	}
	var memories []ports.Memory
	for _, step := range line.Steps {
		if step.Memory != nil {
			memories = append(memories, *step.Memory)
		}
	}
	voice, err := s.Briefer.Voice(ctx, within.here, memories)
	lines = fitRows(line.Steps, rowLength, func(step recall.Step, length int) string {
		if step.Memory != nil {
			return voice.Row(*step.Memory, length)
		}
		return briefing.EventRow(*step.Event, length)
	})
	return withCursor(withCursor(lines, "earlier", line.Earlier), "later", line.Later), err
}

type saveInput struct {
	Text       string           `json:"text"`
	Kind       ports.MemoryKind `json:"kind"`
	Files      []string         `json:"files"`
	Supersedes string           `json:"supersedes"`
}

func (s Server) save(ctx context.Context, in saveInput) ([]string, error) {
	here, err := s.Here()
	if err != nil {
		return nil, err
	}
	note := memory.Note{Project: here.Project, Text: in.Text, Kind: in.Kind, Files: in.Files, Root: here.Root}
	if in.Supersedes != "" {
		if note.Supersedes, err = memory.ParseIDs([]string{in.Supersedes}); err != nil {
			return nil, err
		}
	}
	saved, err := s.Keeper.Remember(ctx, note)
	return []string{"Saved as " + saved.ID.String() + "."}, err
}

type resolveInput struct {
	ID string `json:"id"`
}

func (s Server) resolve(ctx context.Context, in resolveInput) ([]string, error) {
	ids, err := memory.ParseIDs([]string{in.ID})
	if err == nil {
		_, err = s.Keeper.Resolve(ctx, ids)
	}
	return []string{"Resolved."}, err
}
