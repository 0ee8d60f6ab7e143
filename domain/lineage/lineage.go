// Package lineage keeps a project's memories with it when its name changes, as it
// does with the first commit and the first remote. Nothing stored is rewritten,
// since a memory's ID and its copies in pools hold the name: a project reads under
// its earlier names too.
package lineage

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// Changes are all the changes of name that a device knows of.
type Changes []ports.Naming

// Read returns the changes on record.
func Read(ctx context.Context, view ports.LocalView) (Changes, error) {
	return view.Namings().Changed(ctx)
}

// NamesOf is [Read], then [Changes.Names].
func NamesOf(ctx context.Context, view ports.LocalView, project ports.Project) (Names, error) {
	changes, err := Read(ctx, view)
	return changes.Names(project), err
}

// Names returns a project's name, and then its earlier ones.
func (c Changes) Names(project ports.Project) Names {
	return c.reach(Names{project}, func(n ports.Naming) (from, to ports.Project) { return n.Became, n.Name })
}

// Kin returns every name under which some project reads together with this one.
func (c Changes) Kin(name ports.Project) Names {
	readers := c.reach(Names{name}, func(n ports.Naming) (from, to ports.Project) { return n.Name, n.Became })
	return c.reach(readers, func(n ports.Naming) (from, to ports.Project) { return n.Became, n.Name })
}

func (c Changes) reach(names Names, step func(ports.Naming) (from, to ports.Project)) Names {
	for i := 0; i < len(names); i++ {
		for _, change := range c {
			if from, to := step(change); from == names[i] && !names.Has(to) {
				names = append(names, to)
			}
		}
	}
	return names
}

// Current returns what a work tree that had a name is called now.
func (c Changes) Current(root string, name ports.Project) ports.Project {
	for _, change := range c {
		if change.Name == name && change.Root == root && root != "" {
			return change.Became
		}
	}
	return name
}

// Present returns what all the work trees that had a name are called now, or that
// name unless they agree.
func Present(ctx context.Context, view ports.LocalView, name ports.Project) (ports.Project, error) {
	namings, err := view.Namings().Of(ctx, name)
	namings = slices.DeleteFunc(namings, func(n ports.Naming) bool { return n.Root == "" })
	if len(namings) == 0 || slices.ContainsFunc(namings, func(n ports.Naming) bool { return n.Became != namings[0].Became }) {
		return name, err
	}
	return cmp.Or(namings[0].Became, name), err
}
