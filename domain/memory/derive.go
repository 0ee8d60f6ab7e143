package memory

import (
	"context"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// A Deriver stores the memories that extraction finds, as part of a transaction.
type Deriver struct{ e *editor }

// Derived is a memory that nobody asked to store.
type Derived struct {
	ports.Content
	ports.Details
	// Outdated is set if something said later has replaced it already.
	Outdated   bool
	Supersedes []ports.MemoryID
}

// Derive runs work in one transaction.
func (k *Keeper) Derive(ctx context.Context, work func(ports.LocalTx, Deriver) error) error {
	return k.update(ctx, "", func(e *editor) error { return work(e.tx, Deriver{e}) })
}

// Author returns this device's key.
func (d Deriver) Author() ports.PublicKey { return d.e.author }

// Changes returns the changes of projects' names.
func (d Deriver) Changes() lineage.Changes { return d.e.changes }

// Save reports whether it added the memory. One that is no longer active stays
// so, unless it supersedes another now; one that was forgotten always does.
func (d Deriver) Save(ctx context.Context, derived Derived) (id ports.MemoryID, added bool, err error) {
	e, found := d.e, draft{Content: derived.Content, Details: derived.Details, state: ports.Active}
	if derived.Outdated {
		found.state = ports.Superseded
	}
	if err := found.admit(); err != nil {
		return id, false, ErrInvalid.Wrap(err)
	}
	corrects := len(derived.Supersedes) > 0 && !derived.Outdated
	revives := func(twin ports.Memory) bool {
		return corrects && twin.State != ports.Active && twin.State != ports.Forgotten
	}
	if err := e.inherit(ctx, &found, revives); err != nil {
		return id, false, err
	}
	err = e.edit(ctx, append(found.ids(), derived.Supersedes...), func() error {
		if h := e.batch.byID[found.id]; !corrects || h != nil && h.State == ports.Forgotten {
			added = e.save(found) == savedNew
			return nil
		}
		added = e.affirm(found) == savedNew
		for _, old := range derived.Supersedes {
			if old == found.id {
				continue
			}
			if err := e.supersede(ctx, e.batch.byID[old], e.batch.byID[found.id]); err != nil {
				return err
			}
		}
		return nil
	})
	return found.id, added, err
}

// Resolve marks a stored memory as done.
func (d Deriver) Resolve(ctx context.Context, id ports.MemoryID) error {
	return d.e.edit(ctx, []ports.MemoryID{id}, func() error { return d.e.resolve(ctx, d.e.batch.byID[id], &Change{}) })
}
