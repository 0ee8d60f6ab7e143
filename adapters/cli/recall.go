package cli

import (
	"context"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

type recallCommand struct {
	Search searchCommand `cmd:"" help:"Find memories by words or a question."`
	Get    getCommand    `cmd:"" help:"Show memories in full."`
}

type scopeFlag struct {
	AllProjects bool `help:"Take every project, not only the current folder's."`
}

func (f scopeFlag) project(here ports.Here) (ports.Project, error) {
	if f.AllProjects {
		return ports.AllProjects, nil
	}
	workspace, err := here()
	return workspace.Project, err
}

type searchCommand struct {
	Query []string `arg:"" help:"Words, \"phrases\", OR, -exclusions and prefix*. Put -- before a query that starts with a dash."`
	Limit int      `default:"10" placeholder:"N" help:"Show at most this many (${default})."`
	scopeFlag
	Cursor recall.Cursor `placeholder:"C" help:"Continue where the last page ended."`
}

type searchResult struct {
	ID      ports.MemoryID   `json:"id"`
	Text    string           `json:"text"`
	Kind    ports.MemoryKind `json:"kind"`
	Ref     string           `json:"ref"`
	Author  ports.DeviceID   `json:"author"`
	Project ports.Project    `json:"project"`
	Time    time.Time        `json:"time"`
}

func (c searchCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, searcher *recall.Searcher, reader *memory.Reader) error {
	project, err := c.project(here)
	if err != nil {
		return err
	}
	request := recall.Request{Query: strings.Join(c.Query, " "), Project: project, Limit: c.Limit, Cursor: c.Cursor}
	found, err := searcher.Search(ctx, request)
	if err != nil {
		return err
	}
	if terminal.JSON {
		results := make([]searchResult, len(found.Memories))
		for i, m := range found.Memories {
			results[i] = searchResult{m.ID, m.Text, m.Kind, m.Ref, m.Author.DeviceID(), m.Project, m.Time}
		}
		return terminal.print(struct {
			Results     []searchResult      `json:"results"`
			Next        recall.Cursor       `json:"next"`
			Corrections []recall.Correction `json:"corrections,omitempty"`
		}{results, found.Next, found.Corrections}, nil)
	}
	if len(found.Memories) == 0 {
		return showNothingFound(ctx, terminal, searcher, request)
	}
	names, err := reader.AuthorNames(ctx)
	if err != nil {
		return err
	}
	return terminal.print(nil, func(p *page) { c.show(p, request, found, names) })
}

func (c searchCommand) show(p *page, request recall.Request, found recall.Page, names map[ports.PublicKey]string) {
	for _, correction := range found.Corrections {
		p.linef("No memory has %q; searched for %q.\n", correction.Word, correction.Nearest)
	}
	for i, m := range found.Memories {
		if i > 0 {
			p.linef("")
		}
		heading := []any{m.ID, m.Kind, m.Time.Local().Format(time.DateOnly)}
		if name := names[m.Author]; name != "" {
			heading = append(heading, name)
		}
		if c.AllProjects {
			heading = append(heading, m.Project)
		}
		p.row(heading...)
		p.linef("  %s", excerpt(m.Text))
	}
	if found.Next != "" {
		p.next("For more:", searchAgain(request)+" --cursor "+string(found.Next)+queryArgument(request.Query))
	}
}

func showNothingFound(ctx context.Context, terminal *Terminal, searcher *recall.Searcher, request recall.Request) error {
	if request.Project == ports.AllProjects || request.Cursor != "" {
		return terminal.print(nil, func(p *page) { p.linef("No memory matches.") })
	}
	wider := recall.Request{Query: request.Query, Project: ports.AllProjects, Limit: 1}
	elsewhere, err := searcher.Search(ctx, wider)
	if err != nil {
		return err
	}
	return terminal.print(nil, func(p *page) {
		p.linef("No memory of %s matches.", request.Project)
		for _, m := range elsewhere.Memories {
			p.next("Other projects have matches, such as "+string(m.Project)+":", searchAgain(wider)+queryArgument(wider.Query))
		}
	})
}

func searchAgain(request recall.Request) string {
	if request.Project == ports.AllProjects {
		return "tarn recall search --all-projects"
	}
	return "tarn recall search"
}

// queryArgument quotes a query for a POSIX shell.
func queryArgument(query string) string {
	argument := " '" + strings.ReplaceAll(query, "'", `'\''`) + "'"
	if strings.HasPrefix(query, "-") {
		return " --" + argument
	}
	return argument
}

// excerpt returns the start of a text, on one line.
func excerpt(text string) string {
	const length = 240
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) <= length {
		return string(line)
	}
	return string(line[:length]) + "…"
}

type getCommand struct {
	IDs []string `arg:"" name:"id" help:"The IDs that search shows."`
}

type fullMemory struct {
	memory.Line
	Author ports.DeviceID `json:"author"`
	Pools  []ports.PoolID `json:"pools,omitempty"`
}

func (c getCommand) Run(ctx context.Context, terminal *Terminal, reader *memory.Reader) error {
	ids, err := parseMemoryIDs(c.IDs)
	if err != nil {
		return err
	}
	found, err := reader.Get(ctx, ids)
	if err != nil {
		return err
	}
	names, err := reader.AuthorNames(ctx)
	if err != nil {
		return err
	}
	full := make([]fullMemory, len(found))
	for i, d := range found {
		full[i] = fullMemory{memory.LineOf(d), d.Author.DeviceID(), d.Pools}
	}
	return terminal.print(map[string][]fullMemory{"memories": full}, func(p *page) {
		for i, d := range found {
			if i > 0 {
				p.linef("")
			}
			showMemory(p, d, names[d.Author])
		}
	})
}

func showMemory(p *page, d memory.Description, authorName string) {
	p.row("ID", d.ID)
	p.row("Kind", d.Kind)
	p.row("State", d.State)
	p.row("Project", d.Project)
	p.row("Time", d.Time.Local().Format("2006-01-02 15:04:05 MST"))
	p.row("Author", authorName+" "+string(d.Author.DeviceID()))
	for _, field := range [][2]string{{"By", d.By}, {"Source", d.Source}, {"Conversation", d.Conversation}, {"Ref", d.Ref}} {
		if field[1] != "" {
			p.row(field[0], field[1])
		}
	}
	for _, file := range d.Files.List() {
		p.row("File", file)
	}
	for _, pool := range d.Pools {
		p.row("Pool", pool)
	}
	for _, id := range d.Supersedes {
		p.row("Supersedes", id)
	}
	// The indent keeps a text from passing for the next memory's heading.
	p.linef("\n  %s", strings.ReplaceAll(d.Text, "\n", "\n  "))
}
