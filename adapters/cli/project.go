package cli

import (
	"context"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

type projectCommand struct {
	Show   projectShowCommand   `cmd:"" default:"1" help:"Show the current folder's project, and its earlier names."`
	List   projectListCommand   `cmd:"" help:"List the projects that have memories."`
	Adopt  projectAdoptCommand  `cmd:"" help:"Recall another project's memories in this one too, as after a repository was renamed."`
	Disown projectDisownCommand `cmd:"" help:"Stop recalling the memories of an earlier name in this project."`
}

type projectShowCommand struct{}

func (projectShowCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, tracker *lineage.Tracker) error {
	return showProject(ctx, terminal, here, tracker, func(ports.Project) error { return nil })
}

type projectAdoptCommand struct {
	Name ports.Project `arg:"" help:"The other project, as 'project list' shows it."`
}

func (c projectAdoptCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, tracker *lineage.Tracker) error {
	return showProject(ctx, terminal, here, tracker, func(project ports.Project) error { return tracker.Adopt(ctx, project, c.Name) })
}

type projectDisownCommand struct {
	Name ports.Project `arg:"" help:"The earlier name."`
}

func (c projectDisownCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, tracker *lineage.Tracker) error {
	return showProject(ctx, terminal, here, tracker, func(project ports.Project) error { return tracker.Disown(ctx, project, c.Name) })
}

// showProject prints the current folder's project, after a change to it.
func showProject(ctx context.Context, terminal *Terminal, here ports.Here, tracker *lineage.Tracker, change func(ports.Project) error) error {
	workspace, err := here()
	if err != nil {
		return err
	}
	if err := change(workspace.Project); err != nil {
		return err
	}
	names, err := tracker.Names(ctx, workspace.Project)
	if err != nil {
		return err
	}
	shown := struct {
		Project ports.Project   `json:"project"`
		Earlier []ports.Project `json:"earlier"`
	}{names[0], names[1:]}
	return terminal.print(shown, func(p *page) {
		p.row("Project", shown.Project)
		for _, name := range shown.Earlier {
			p.row("Earlier name", name)
		}
	})
}

type projectListCommand struct{}

func (projectListCommand) Run(ctx context.Context, terminal *Terminal, searcher *recall.Searcher) error {
	projects, err := searcher.Projects(ctx)
	if err != nil {
		return err
	}
	return terminal.print(map[string][]ports.Project{"projects": append([]ports.Project{}, projects...)}, func(p *page) {
		for _, project := range projects {
			p.linef("%s", project)
		}
		if len(projects) == 0 {
			p.linef("No project has memories yet.")
		}
	})
}
