package memory

import (
	"bytes"
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

const exportBatch = 250

// A Reader reads whole memories. It needs no key.
type Reader struct {
	store   ports.LocalStore
	sharing ports.Sharing
}

// NewReader returns a Reader of store.
func NewReader(store ports.LocalStore, sharing ports.Sharing) *Reader { return &Reader{store, sharing} }

// A Description is a memory, with what its operations say of it.
type Description struct {
	ports.Memory
	// Pools hold a copy. A private memory has none.
	Pools []ports.PoolID
	// Supersedes lists the memories that it replaced, and that are still superseded.
	Supersedes []ports.MemoryID
}

// Get returns memories of any project and state, in the order asked for.
func (r *Reader) Get(ctx context.Context, ids []ports.MemoryID) (found []Description, err error) {
	err = r.store.View(ctx, func(view ports.LocalView) error {
		found, err = get(ctx, view, ids)
		return err
	})
	return found, err
}

func get(ctx context.Context, view ports.LocalView, ids []ports.MemoryID) ([]Description, error) {
	stored, err := view.Memories().ByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	memories := make([]ports.Memory, len(ids))
	for i, id := range ids {
		at := slices.IndexFunc(stored, func(m ports.Memory) bool { return m.ID == id })
		if at < 0 || stored[at].State == ports.Forgotten {
			return nil, unknown(id)
		}
		memories[i] = stored[at]
	}
	return describe(ctx, view, memories, lineage.Names{ports.AllProjects})
}

// Export calls write with each memory of a project, or of [ports.AllProjects],
// in the order stored, but none that is forgotten. No transaction waits on write, however slow its reader.
func (r *Reader) Export(ctx context.Context, project ports.Project, write func(Line) error) error {
	names, err := lineage.NewTracker(r.store).Names(ctx, project)
	if err != nil {
		return err
	}
	for after := ports.MemorySeq(0); ; {
		var page []Description
		err := r.store.View(ctx, func(view ports.LocalView) error {
			memories, err := names.Page(ctx, view, after, exportBatch)
			if err == nil && len(memories) > 0 {
				page, err = describe(ctx, view, memories, names)
			}
			return err
		})
		if err != nil || len(page) == 0 {
			return err
		}
		for _, d := range page {
			if d.State == ports.Forgotten {
				continue
			}
			if err := write(LineOf(d)); err != nil {
				return err
			}
		}
		after = page[len(page)-1].Seq
	}
}

// AuthorNames returns the name of each device that shares a pool with this one.
func (r *Reader) AuthorNames(ctx context.Context) (names map[ports.PublicKey]string, err error) {
	err = r.store.View(ctx, func(view ports.LocalView) error {
		names, err = r.sharing.DeviceNames(ctx, view)
		return err
	})
	return names, err
}

// describe names only the superseded memories within scope.
func describe(ctx context.Context, view ports.LocalView, memories []ports.Memory, scope lineage.Names) ([]Description, error) {
	b, err := newBatch(ctx, view)
	if err != nil {
		return nil, err
	}
	if err := b.adopt(ctx, memories); err != nil {
		return nil, err
	}
	var copies, targets []ports.OperationID
	for _, h := range b.histories {
		copies = append(copies, idsOf(h.copies)...)
	}
	marks, err := view.Histories().MarksBySuccessor(ctx, copies)
	if err != nil {
		return nil, err
	}
	for _, mark := range marks {
		targets = append(targets, mark.Target)
	}
	if err := b.loadCopies(ctx, targets); err != nil {
		return nil, err
	}
	replaced := map[*history][]ports.MemoryID{}
	for _, mark := range marks {
		old, successor := b.byCopy[mark.Target], b.byCopy[mark.Successor]
		if old != nil && old != successor && old.State == ports.Superseded && scope.Cover(old.Project) &&
			old.isReached(mark, mark.Target) && successor.isReached(mark, mark.Successor) {
			replaced[successor] = append(replaced[successor], old.ID)
		}
	}
	described := make([]Description, len(memories))
	for i, memory := range memories {
		h := b.byID[memory.ID]
		slices.SortFunc(replaced[h], func(a, b ports.MemoryID) int { return bytes.Compare(a[:], b[:]) })
		replaced[h] = slices.Compact(replaced[h])
		described[i] = Description{Memory: memory, Pools: h.pools(), Supersedes: replaced[h]}
	}
	return described, nil
}

func (h *history) isReached(mark ports.Mark, id ports.OperationID) bool {
	return slices.ContainsFunc(h.copies, func(c ports.Copy) bool { return c.ID == id && reaches(mark, c) })
}
