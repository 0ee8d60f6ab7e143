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
	Search   searchCommand   `cmd:"" help:"Find memories by words or a question."`
	Get      getCommand      `cmd:"" help:"Show memories in full."`
	Timeline timelineCommand `cmd:"" help:"List memories and captured events in the order of time."`
	Compare  compareCommand  `cmd:"" help:"Find out which ranking serves your agents' searches best."`
}

type searchCommand struct {
	Query words `arg:"" help:"Words, \"phrases\", OR, -exclusions and prefix*. Put -- before a lone word that starts with a dash."`
	Limit int   `default:"10" placeholder:"N" help:"Show at most this many (default ${default})."`
	filterFlags
	Prompts    bool          `help:"Search your captured prompts instead of memories."`
	Exhaustive bool          `help:"Take candidates from every word, however common. Slower."`
	Cursor     recall.Cursor `placeholder:"C" help:"Continue where the last page ended."`
}

type searchResult struct {
	ID      ports.MemoryID    `json:"id"`
	Text    string            `json:"text"`
	Kind    ports.MemoryKind  `json:"kind"`
	Ref     string            `json:"ref"`
	Author  ports.DeviceID    `json:"author"`
	Project ports.Project     `json:"project"`
	Time    time.Time         `json:"time"`
	State   ports.MemoryState `json:"state"`
}

func searchResultOf(m ports.Memory) searchResult {
	return searchResult{m.ID, m.Text, m.Kind, m.Ref, m.Author.DeviceID(), m.Project, m.Time, m.State}
}

type searchPage[T any] struct {
	Results     []T                 `json:"results"`
	Next        recall.Cursor       `json:"next"`
	Corrections []recall.Correction `json:"corrections,omitempty"`
	Partial     bool                `json:"partial,omitempty"`
}

func (c searchCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, searcher *recall.Searcher, reader *memory.Reader, clock ports.Clock) (err error) {
	request := recall.Request{Query: c.Query.text(), Prompts: c.Prompts, Exhaustive: c.Exhaustive, Limit: c.Limit, Cursor: c.Cursor}
	if request.Project, request.Filter, err = c.lookUp(ctx, here, reader, clock); err != nil {
		return err
	}
	found, err := searcher.Search(ctx, request)
	switch {
	case err != nil:
		return err
	case terminal.JSON && c.Prompts:
		return terminal.print(searchPage[eventResult]{ports.Map(found.Prompts, eventResultOf), found.Next, found.Corrections, found.Partial}, nil)
	case terminal.JSON:
		return terminal.print(searchPage[searchResult]{ports.Map(found.Memories, searchResultOf), found.Next, found.Corrections, found.Partial}, nil)
	case len(found.Memories)+len(found.Prompts) == 0:
		return c.showNothingFound(ctx, terminal, searcher, request)
	}
	names, err := reader.AuthorNames(ctx)
	if err != nil {
		return err
	}
	return terminal.print(nil, func(p *page) { c.show(p, found, names) })
}

func (c searchCommand) show(p *page, found recall.Page, names map[ports.PublicKey]string) {
	for _, correction := range found.Corrections {
		p.linef("No %s has %q; searched for %q.\n", c.noun(), correction.Word, correction.Nearest)
	}
	result := func(i int, text string, heading ...any) {
		if i > 0 {
			p.linef("")
		}
		p.row(heading...)
		p.linef("  %s", excerpt(text))
	}
	for i, m := range found.Memories {
		heading := []any{m.ID, kindAndState(m), m.Time.Local().Format(time.DateOnly)}
		if name := names[m.Author]; name != "" {
			heading = append(heading, name)
		}
		if c.AllProjects {
			heading = append(heading, m.Project)
		}
		result(i, m.Text, heading...)
	}
	for i, prompt := range found.Prompts {
		result(i, prompt.Text, recall.EventName(prompt.Seq), prompt.Time.Local().Format(time.DateOnly))
	}
	if found.Partial && !c.Exhaustive {
		p.next("A word or prefix is too common to consider every memory that has it. To do so:", c.again(" --exhaustive"))
	}
	if found.Next != "" {
		p.next("For more:", c.again(" --cursor "+string(found.Next)))
	}
}

func kindAndState(m ports.Memory) string {
	if m.State == ports.Active {
		return string(m.Kind)
	}
	return string(m.Kind) + ", " + string(m.State)
}

func (c searchCommand) noun() string {
	if c.Prompts {
		return "prompt"
	}
	return "memory"
}

func (c searchCommand) showNothingFound(ctx context.Context, terminal *Terminal, searcher *recall.Searcher, request recall.Request) error {
	if c.AllProjects || c.Prompts || c.Cursor != "" {
		return terminal.print(nil, func(p *page) { p.linef("No %s matches.", c.noun()) })
	}
	wider := request
	wider.Project, wider.Limit = ports.AllProjects, 1
	elsewhere, err := searcher.Search(ctx, wider)
	if err != nil {
		return err
	}
	return terminal.print(nil, func(p *page) {
		p.linef("No memory of %s matches.", request.Project)
		for _, m := range elsewhere.Memories {
			p.next("Other projects have matches, such as "+string(m.Project)+":", c.again(" --all-projects"))
			p.linef("If that is this project under an earlier name, see `tarn project adopt --help`.")
		}
	})
}

// again returns the command with more flags, for a POSIX shell.
func (c searchCommand) again(flags string) string {
	query := c.Query.text()
	if strings.HasPrefix(query, "-") {
		flags += " --"
	}
	return "tarn recall search" + c.spelled() + switchIf(c.Prompts, "prompts") + switchIf(c.Exhaustive, "exhaustive") + flags + " " + shellWord(query)
}

func excerpt(text string) string { return recall.Excerpt(text, 240) }

type getCommand struct{ memoryArguments }

type fullMemory struct {
	memory.Line
	Author ports.DeviceID `json:"author"`
	Pools  []ports.PoolID `json:"pools,omitempty"`
}

func (c getCommand) Run(ctx context.Context, terminal *Terminal, reader *memory.Reader) error {
	ids, err := memory.ParseIDs(c.IDs)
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
