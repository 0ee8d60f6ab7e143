package memory

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// twins returns what is stored of a content under these names of its project, in
// their order.
func (e *editor) twins(ctx context.Context, content ports.Content, names []ports.Project) ([]ports.Memory, error) {
	stored, err := e.tx.Memories().ByID(ctx, ports.Map(names, func(name ports.Project) ports.MemoryID {
		content.Project = name
		return IDOf(content)
	}))
	slices.SortFunc(stored, func(a, b ports.Memory) int { return slices.Index(names, a.Project) - slices.Index(names, b.Project) })
	return stored, err
}

// inherit keeps a draft from doubling what its project holds under an earlier name:
// it becomes that memory. Only what replaces that one, or goes to a team, which
// knows the present name alone, stays a memory of its own.
func (e *editor) inherit(ctx context.Context, d *draft, replaces func(twin ports.Memory) bool) error {
	names := e.changes.Names(d.Project)
	if len(names) == 1 {
		return nil
	}
	twins, err := e.twins(ctx, d.Content, names)
	if err != nil || len(twins) == 0 || twins[0].ID == d.id {
		return err
	}
	switch twin := twins[0]; {
	case replaces(twin):
	case twin.State == ports.Active && e.pool != ports.Private:
		d.twin = twin.ID
	default:
		d.Project, d.id = twin.Project, twin.ID
	}
	return nil
}

// renamed loads and returns what these memories are under the name that [editor.share]
// gives them, for those that it changes.
func (e *editor) renamed(ctx context.Context, ids []ports.MemoryID, project ports.Project) (_ map[ports.MemoryID]draft, err error) {
	drafts, names := map[ports.MemoryID]draft{}, map[ports.Project]ports.Project{}
	var renamed []ports.MemoryID
	for _, id := range ids {
		h := e.batch.byID[id]
		if h == nil || e.pool == h.personal || h.isActiveIn(e.pool) {
			continue
		}
		d := h.draft()
		if d.Project = cmp.Or(project, names[h.Project]); d.Project == ports.AllProjects {
			if d.Project, err = lineage.Present(ctx, e.tx, h.Project); err != nil {
				return nil, err
			}
			names[h.Project] = d.Project
		}
		if d.Project != h.Project {
			d.id, d.twin = IDOf(d.Content), id
			drafts[id], renamed = d, append(renamed, d.id)
		}
	}
	return drafts, e.batch.load(ctx, renamed)
}

// ids returns the memories that storing d may touch.
func (d draft) ids() []ports.MemoryID {
	if d.twin == (ports.MemoryID{}) {
		return []ports.MemoryID{d.id}
	}
	return []ports.MemoryID{d.id, d.twin}
}

// retireTwin tells no pool: their other members may know only the earlier name.
func (e *editor) retireTwin(d draft) {
	if twin := e.batch.byID[d.twin]; twin != nil {
		e.mark(ports.Private, Operation{Effect: Supersede, Successor: e.batch.byID[d.id].copies[0].ID}, idsOf(twin.copies))
	}
}

// otherTwins returns the same texts under the other names of these memories' projects.
func (e *editor) otherTwins(ctx context.Context, memories []ports.Memory) (others []ports.Memory, _ error) {
	known := map[ports.MemoryID]bool{}
	for _, m := range memories {
		known[m.ID] = true
	}
	for _, m := range memories {
		kin := e.changes.Kin(m.Project)[1:]
		if len(kin) == 0 {
			continue
		}
		twins, err := e.twins(ctx, m.Content, kin)
		if err != nil {
			return nil, err
		}
		for _, twin := range twins {
			if !known[twin.ID] {
				known[twin.ID], others = true, append(others, twin)
			}
		}
	}
	return others, nil
}

func idOf(m ports.Memory) ports.MemoryID { return m.ID }
