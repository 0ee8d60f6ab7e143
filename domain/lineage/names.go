package lineage

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// Names are those of one project, or [ports.AllProjects] alone.
type Names []ports.Project

// Has reports whether name is among them.
func (n Names) Has(name ports.Project) bool { return slices.Contains(n, name) }

// Cover is Has, for names that may be [ports.AllProjects].
func (n Names) Cover(name ports.Project) bool { return n.Has(ports.AllProjects) || n.Has(name) }

// Newest is [ports.MemoryReader.Newest] under all of the names.
func (n Names) Newest(ctx context.Context, view ports.LocalView, kind ports.MemoryKind, limit int) (newest []ports.Memory, _ error) {
	for _, name := range n {
		some, err := view.Memories().Newest(ctx, name, kind, limit)
		if err != nil {
			return nil, err
		}
		newest = append(newest, some...)
	}
	slices.SortFunc(newest, func(a, b ports.Memory) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Seq, a.Seq)) })
	return newest[:min(len(newest), limit)], nil
}

// CountOfKind is [ports.MemoryReader.CountOfKind] under all of the names.
func (n Names) CountOfKind(ctx context.Context, view ports.LocalView, kind ports.MemoryKind) (total int64, _ error) {
	for _, name := range n {
		count, err := view.Memories().CountOfKind(ctx, name, kind)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// Page is [ports.MemoryReader.Page] under all of the names, but may return more
// than limit.
func (n Names) Page(ctx context.Context, view ports.LocalView, after ports.MemorySeq, limit int) (page []ports.Memory, _ error) {
	if len(n) == 1 {
		return view.Memories().Page(ctx, n[0], after, limit)
	}
	// One pass for all: by name, each page would scan to the end for those that have run out.
	for len(page) < limit {
		some, err := view.Memories().Page(ctx, ports.AllProjects, after, limit)
		if err != nil || len(some) == 0 {
			return page, err
		}
		after = some[len(some)-1].Seq
		page = append(page, slices.DeleteFunc(some, func(m ports.Memory) bool { return !n.Has(m.Project) })...)
	}
	return page, nil
}
