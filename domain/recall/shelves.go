package recall

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// Projects lists the projects that have memories, in order.
func (s *Searcher) Projects(ctx context.Context) (projects []ports.Project, err error) {
	err = s.store.View(ctx, func(view ports.LocalView) error {
		projects, err = projectsIn(ctx, view)
		return err
	})
	return projects, err
}

func projectsIn(ctx context.Context, view ports.LocalView) (projects []ports.Project, err error) {
	for last := ports.AllProjects; ; projects = append(projects, last) {
		if last, err = view.Memories().NextProject(ctx, last); err != nil || last == "" {
			return projects, err
		}
	}
}

// shelved is [ports.MemoryReader.Window] without the states and kinds that the
// filter leaves out, at a cost that does not grow with them.
func (w walker) shelved(ctx context.Context, window ports.MemoryWindow) (_ []ports.Memory, err error) {
	projects := w.names
	if window.Project == ports.AllProjects {
		if projects, err = projectsIn(ctx, w.view); err != nil {
			return nil, err
		}
	}
	var points []ports.MemoryPoint
	for _, window.Project = range projects {
		for _, state := range distinctOr(w.States, ports.Active) {
			for _, kind := range distinctOr(w.Kinds, ports.MemoryKinds()...) {
				shelf, err := w.view.Memories().Shelf(ctx, window, state, kind)
				if err != nil {
					return nil, err
				}
				points = append(points, shelf...)
			}
		}
	}
	nearer := func(a, b ports.MemoryPoint) int {
		if window.Backward {
			a, b = b, a
		}
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Seq, b.Seq))
	}
	slices.SortFunc(points, nearer)
	return readInOrder(ctx, w.view, ports.Map(points[:min(len(points), window.Limit)], func(p ports.MemoryPoint) ports.MemorySeq { return p.Seq }))
}

func distinctOr[T cmp.Ordered](asked []T, otherwise ...T) []T {
	if len(asked) == 0 {
		return otherwise
	}
	return slices.Compact(slices.Sorted(slices.Values(asked)))
}
