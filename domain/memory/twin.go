package memory

import (
	"context"
	"slices"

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
// it becomes that memory. Only what is said to hold again, or goes to a team, which
// knows the present name alone, stays a memory of its own.
func (e *editor) inherit(ctx context.Context, d *draft, affirmed bool) error {
	names := e.changes.Names(d.Project)
	if len(names) == 1 {
		return nil
	}
	twins, err := e.twins(ctx, d.Content, names)
	if err != nil || len(twins) == 0 || twins[0].ID == d.id {
		return err
	}
	switch twin := twins[0]; {
	case twin.State == ports.Active && e.pool != ports.Private:
		d.twin = twin.ID
	case twin.State == ports.Active || !affirmed:
		d.Project, d.id = twin.Project, twin.ID
	}
	return nil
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
