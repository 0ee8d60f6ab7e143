package lineage

import (
	"context"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// The refusals of a [Tracker].
var (
	ErrUnknown    = ports.NewError(ports.NotFound, "project_unknown", "", "`tarn project list` shows the names")
	ErrNotEarlier = ports.NewError(ports.NotFound, "project_not_adopted", "", "`tarn project show` lists its earlier names")
)

// provisional reports whether a name is a folder's or a first commit's. A work tree
// whose remote changes may hold another repository now, so only a person can tell.
func provisional(name ports.Project) bool { return !strings.Contains(string(name), "/") }

// fits reports whether every engine can index a naming.
func fits(n ports.Naming) bool { return len(n.Root)+len(n.Name)+len(n.Became) <= 2<<10 }

// Note records that a work tree stores something under its name.
func Note(ctx context.Context, tx ports.LocalTx, here ports.Workspace) error {
	naming := ports.Naming{Root: here.Root, Name: here.Project}
	if here.Root == "" || !provisional(here.Project) || !fits(naming) {
		return nil
	}
	known, err := tx.Namings().In(ctx, here.Root)
	if err != nil || slices.ContainsFunc(known, func(n ports.Naming) bool { return n.Name == here.Project }) {
		return err
	}
	return tx.NamingWriter().Add(ctx, naming)
}

// A Tracker records changes of name.
type Tracker struct{ store ports.LocalStore }

// NewTracker returns a Tracker of store.
func NewTracker(store ports.LocalStore) *Tracker { return &Tracker{store} }

// Follow gives a work tree's project the names that the work tree had before. It
// writes only when that is news.
func (t *Tracker) Follow(ctx context.Context, here ports.Workspace) error {
	var behind []ports.Naming
	look := func(view ports.LocalView) error {
		namings, err := view.Namings().In(ctx, here.Root)
		behind = slices.DeleteFunc(namings, func(n ports.Naming) bool { return n.Root == "" || n == following(n, here.Project) })
		return err
	}
	if err := t.store.View(ctx, look); err != nil || len(behind) == 0 {
		return err
	}
	return t.store.Update(ctx, func(tx ports.LocalTx) error {
		if err := look(tx); err != nil {
			return err
		}
		for _, naming := range behind {
			if err := tx.NamingWriter().Delete(ctx, naming); err != nil {
				return err
			}
			if err := tx.NamingWriter().Add(ctx, following(naming, here.Project)); err != nil {
				return err
			}
		}
		return nil
	})
}

// following returns what a naming should be, once its work tree is called current.
func following(n ports.Naming, current ports.Project) ports.Naming {
	if n.Name == current {
		n.Became = ""
	} else if next := (ports.Naming{Root: n.Root, Name: n.Name, Became: current}); provisional(n.Became) && fits(next) {
		return next
	}
	return n
}

// Names is [Changes.Names].
func (t *Tracker) Names(ctx context.Context, project ports.Project) (names Names, err error) {
	err = t.store.View(ctx, func(view ports.LocalView) error {
		names, err = NamesOf(ctx, view, project)
		return err
	})
	return names, err
}

// Adopt makes a name that has memories an earlier name of project.
func (t *Tracker) Adopt(ctx context.Context, project, earlier ports.Project) error {
	naming := ports.Naming{Name: earlier, Became: project}
	if earlier == project {
		return ports.ErrUsage.Withf("%s is this project's own name", project).WithHint("run this in the folder of the project that is to get its memories")
	}
	if !fits(naming) {
		return ports.ErrUsage.Withf("the two names together are longer than 2 KiB")
	}
	return t.store.Update(ctx, func(tx ports.LocalTx) error {
		some, err := tx.Memories().Page(ctx, earlier, 0, 1)
		if err != nil {
			return err
		}
		if earlier == ports.AllProjects || len(some) == 0 {
			return ErrUnknown.Withf("no memory has the project %.80q", earlier)
		}
		return tx.NamingWriter().Add(ctx, naming)
	})
}

// Disown takes an earlier name from project, however it came by it.
func (t *Tracker) Disown(ctx context.Context, project, earlier ports.Project) error {
	return t.store.Update(ctx, func(tx ports.LocalTx) error {
		changes, err := Read(ctx, tx)
		if err != nil {
			return err
		}
		names := changes.Names(project)
		if !names[1:].Has(earlier) {
			return ErrNotEarlier.Withf("%.80q is no earlier name of %s", earlier, project)
		}
		for _, change := range changes {
			if change.Name == earlier && names.Has(change.Became) {
				if err := tx.NamingWriter().Delete(ctx, change); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
