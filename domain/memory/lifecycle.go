package memory

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// ErrSuperseded refuses to resolve or reopen a memory that another replaced.
var ErrSuperseded = ports.NewError(ports.Conflict, "memory_superseded", "", "to make it hold again, remember its text once more")

// A Change is what became of a memory that was resolved, reopened or forgotten.
type Change struct {
	ID    ports.MemoryID    `json:"id"`
	State ports.MemoryState `json:"state"`
	// Told lists the pools that the next sync tells. Untold lists those where a
	// copy stays as it was, since this device may not change it.
	Told   []ports.PoolID `json:"pools,omitempty"`
	Untold []ports.PoolID `json:"unchanged_pools,omitempty"`
}

// Resolve marks memories as done with, here and in each pool that holds them.
func (k *Keeper) Resolve(ctx context.Context, ids []ports.MemoryID) ([]Change, error) {
	return k.change(ctx, ids, (*editor).resolve)
}

// Reopen undoes every resolve of these memories that this device has seen.
func (k *Keeper) Reopen(ctx context.Context, ids []ports.MemoryID) ([]Change, error) {
	return k.change(ctx, ids, (*editor).reopen)
}

type action func(*editor, context.Context, *history, *Change) error

// change changes all of the memories, or none.
func (k *Keeper) change(ctx context.Context, ids []ports.MemoryID, act action) (changes []Change, err error) {
	err = k.update(ctx, "", func(e *editor) error {
		changes, err = e.change(ctx, ids, act)
		return err
	})
	return changes, err
}

func (e *editor) change(ctx context.Context, ids []ports.MemoryID, act action) ([]Change, error) {
	changes := make([]Change, len(ids))
	return changes, e.edit(ctx, ids, func() error {
		for i, id := range ids {
			h := e.batch.byID[id]
			if h == nil {
				return unknown(id)
			}
			if err := act(e, ctx, h, &changes[i]); err != nil {
				return err
			}
			h.settle()
			changes[i].ID, changes[i].State = id, h.State
		}
		return nil
	})
}

func unknown(id ports.MemoryID) error { return ErrUnknown.Withf("there is no memory %s", id) }

func (h *history) checkOpen() error {
	switch h.State {
	case ports.Forgotten:
		return unknown(h.ID)
	case ports.Superseded:
		return ErrSuperseded.Withf("%s is superseded", h.ID)
	default:
		return nil
	}
}

// venues calls visit with the copies of each standing, and the pool in which to
// change them: their own if this device may write there, and otherwise none.
func (e *editor) venues(ctx context.Context, h *history, wanted standing, change *Change, visit func(venue ports.PoolID, copies []ports.Copy)) error {
	for _, pool := range append(h.pools(), ports.Private) {
		copies := slices.DeleteFunc(h.copiesIn(pool), func(c ports.Copy) bool { return h.standingOf(c) != wanted })
		if len(copies) == 0 {
			continue
		}
		if pool != ports.Private {
			if writable, err := e.mayWrite(ctx, pool); err != nil {
				return err
			} else if writable {
				change.Told = append(change.Told, pool)
			} else {
				change.Untold, pool = append(change.Untold, pool), ports.Private
			}
		}
		visit(pool, copies)
	}
	return nil
}

func (e *editor) resolve(ctx context.Context, h *history, change *Change) error {
	if err := h.checkOpen(); err != nil {
		return err
	}
	return e.venues(ctx, h, active, change, func(venue ports.PoolID, copies []ports.Copy) {
		e.mark(venue, Operation{Effect: Resolve}, idsOf(copies))
	})
}

func (e *editor) reopen(ctx context.Context, h *history, change *Change) error {
	if err := h.checkOpen(); err != nil {
		return err
	}
	return e.venues(ctx, h, resolved, change, func(venue ports.PoolID, copies []ports.Copy) {
		var resolves []ports.OperationID
		for _, c := range copies {
			for _, id := range h.resolvesOf(c) {
				if !slices.Contains(resolves, id) {
					resolves = append(resolves, id)
				}
			}
		}
		for some := range slices.Chunk(resolves, maxNamed) {
			e.mark(venue, Operation{Effect: Reopen, Cancels: ports.JoinOperationIDs(some)}, idsOf(copies))
		}
	})
}
