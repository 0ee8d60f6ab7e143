package cli

import (
	"context"
	"strings"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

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

type filterFlags struct {
	scopeFlag
	Kind   []string `placeholder:"KIND" help:"Only these: decision, fix, preference, fact, todo, summary."`
	State  []string `placeholder:"STATE" help:"Instead of the active ones: resolved, superseded or all."`
	Pool   poolFlag `placeholder:"POOL" help:"Only what this pool holds."`
	Author string   `placeholder:"NAME" help:"Only what this device stored, or this person said."`
	Since  string   `placeholder:"TIME" help:"Only from this date, time or age on: 2026-03-01, 7d."`
	Until  string   `placeholder:"TIME" help:"Only up to this date, time or age."`
}

func (f filterFlags) lookUp(ctx context.Context, here ports.Here, reader *memory.Reader, clock ports.Clock) (ports.Project, recall.Filter, error) {
	project, err := f.project(here)
	if err != nil {
		return "", recall.Filter{}, err
	}
	scope := memory.Scope{Kinds: f.Kind, States: f.State, Pool: string(f.Pool), Author: f.Author, Since: f.Since, Until: f.Until}
	filter, err := reader.Filter(ctx, scope, clock.Now())
	return project, filter, err
}

// spelled returns the flags as a POSIX shell takes them.
func (f filterFlags) spelled() string {
	flags := []string{switchIf(f.AllProjects, "all-projects")}
	for _, flag := range [][2]string{
		{"kind", strings.Join(f.Kind, ",")}, {"state", strings.Join(f.State, ",")}, {"pool", string(f.Pool)},
		{"author", f.Author}, {"since", f.Since}, {"until", f.Until},
	} {
		if flag[1] != "" {
			flags = append(flags, " --"+flag[0]+"="+shellWord(flag[1]))
		}
	}
	return strings.Join(flags, "")
}

func switchIf(given bool, name string) string {
	if !given {
		return ""
	}
	return " --" + name
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
