package cli

import (
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

var errNoClient = ports.NewError(ports.NotFound, "no_client", "neither Claude Code nor Codex was found",
	"install one, or name it: `tarn setup claude-code`, `tarn setup codex`")

type setupCommand struct {
	Client ports.AgentClient `arg:"" optional:"" enum:"claude-code,codex," default:"" help:"claude-code or codex. By default, each that is installed."`
	Undo   bool              `help:"Take tarn out of the client's settings again."`
}

type setupJSON struct {
	Client  ports.AgentClient `json:"client"`
	Changed []string          `json:"changed"`
	Next    string            `json:"next,omitempty"`
	title   string
}

func (c setupCommand) Run(terminal *Terminal, installer setup.Installer) error {
	chosen := slices.DeleteFunc(slices.Clone(installer.Clients), func(client setup.Client) bool {
		return c.Client != client.Client && (c.Client != "" || !c.Undo && !installer.Present(client))
	})
	if len(chosen) == 0 {
		return errNoClient
	}
	var done []setupJSON
	var failures error
	for _, client := range chosen {
		changed, err := installer.Apply(client, c.Undo)
		if failures = errors.Join(failures, err); err != nil {
			continue
		}
		shown := setupJSON{Client: client.Client, Changed: append([]string{}, changed...), title: client.Title}
		if installer.Check(client).State == setup.NeverFired {
			shown.Next = client.Activation
		}
		done = append(done, shown)
	}
	if len(done) == 0 {
		return failures
	}
	err := terminal.print(map[string][]setupJSON{"clients": done}, func(p *page) { c.describe(p, done) })
	if failures != nil {
		return printedResult{failures}
	}
	return err
}

func (c setupCommand) describe(p *page, done []setupJSON) {
	for _, client := range done {
		switch {
		case len(client.Changed) == 0:
			p.linef("%s: nothing to change.", client.title)
		case c.Undo:
			p.linef("%s: removed tarn's hooks and MCP server.", client.title)
		default:
			p.linef("%s: added tarn's hooks and MCP server.", client.title)
		}
		for _, path := range client.Changed {
			p.linef("  %s", path)
		}
		if client.Next != "" {
			p.linef("  Now %s.", client.Next)
		}
	}
	if !c.Undo {
		p.next("Learn from your past conversations too:", "tarn capture")
	}
}

type hooksJSON struct {
	Client ports.AgentClient `json:"client"`
	State  setup.State       `json:"state"`
	Fired  time.Time         `json:"fired,omitzero"`
	title  string
}

func (h hooksJSON) describe(p *page) {
	switch h.State {
	case setup.Missing:
		p.row(h.title, "hooks missing; run `tarn setup "+h.Client+"`")
	case setup.NeverFired:
		p.row(h.title, "hooks have never fired")
	case setup.Failing, setup.Working:
		p.row(h.title, "hooks "+string(h.State)+", last at "+h.Fired.Local().Format(time.DateTime))
	}
}
