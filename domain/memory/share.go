package memory

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// destinations returns the pools that a new copy goes to: the one that was asked
// for or else its project's, and that of the person's own devices.
func (e *editor) destinations(d draft) []ports.PoolID {
	pool := e.pool
	if linked := e.batch.links[d.Project]; pool == ports.Private && d.Kind != ports.Summary && !e.importing && e.follows(linked) {
		pool = linked
	}
	personal := e.batch.links[ports.AllProjects]
	switch h := e.batch.byID[d.id]; {
	case pool == personal, !e.follows(personal):
		return []ports.PoolID{pool}
	case pool == ports.Private:
		return []ports.PoolID{personal}
	case h != nil && h.isActiveIn(personal):
		return []ports.PoolID{pool}
	}
	return []ports.PoolID{pool, personal}
}

func readLinks(ctx context.Context, view ports.LocalView) (map[ports.Project]ports.PoolID, error) {
	links, err := view.Links().List(ctx)
	pools := make(map[ports.Project]ports.PoolID, len(links))
	for _, link := range links {
		pools[link.Project] = link.Pool
	}
	return pools, err
}

// speakers returns the copies that decide a memory's state. What the person has
// given to a team is the team's to change, whatever their own devices hold. A
// personal copy that is younger speaks for itself, as does one of a text that only
// a teammate has shared.
func (h *history) speakers() []ports.Copy {
	if h.personal == ports.Private {
		return h.copies
	}
	personal := h.copiesIn(h.personal)
	given := slices.DeleteFunc(slices.Clone(h.copies), func(c ports.Copy) bool {
		// A copy that another of the person's devices has shared keeps its time.
		return c.Pool == ports.Private || c.Pool == h.personal ||
			!slices.ContainsFunc(personal, func(own ports.Copy) bool { return own.Author == c.Author || own.Time.Equal(c.Time) })
	})
	return slices.DeleteFunc(slices.Clone(h.copies), func(c ports.Copy) bool {
		return c.Pool == h.personal && slices.ContainsFunc(given, func(shared ports.Copy) bool { return !shared.Time.Before(c.Time) })
	})
}

// Share gives a pool all of these memories or none, and counts those that were
// new to it.
func (k *Keeper) Share(ctx context.Context, pool string, ids []ports.MemoryID) (shared int, err error) {
	err = k.update(ctx, pool, func(e *editor) error {
		shared, err = e.share(ctx, ids, ports.AllProjects)
		return err
	})
	return shared, err
}

// share gives a team each memory under project, or without one under the name that
// its own has now.
func (e *editor) share(ctx context.Context, ids []ports.MemoryID, project ports.Project) (shared int, _ error) {
	for some := range slices.Chunk(ids, batchLines) {
		err := e.edit(ctx, some, func() error {
			renamed, err := e.renamed(ctx, some, project)
			if err != nil {
				return err
			}
			for _, id := range some {
				h := e.batch.byID[id]
				if h == nil || h.State == ports.Forgotten {
					return unknown(id)
				}
				d, store := h.draft(), e.save
				if present, ok := renamed[id]; ok && h.State == ports.Active {
					d = present
				} else if twin := e.batch.byID[present.id]; ok && h.State == ports.Superseded && twin != nil && twin.State != ports.Forgotten {
					d = twin.draft() // it took this one's place when it was first shared
				}
				if d.state == ports.Active {
					store = e.affirm
				}
				if store(d) != savedBefore {
					shared++
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return shared, nil
}

// Link sends a project's new memories to a pool from now on, in place of any
// other, and shares some older ones.
func (k *Keeper) Link(ctx context.Context, project ports.Project, pool string, older []ports.MemoryID) (id ports.PoolID, shared int, err error) {
	if len(project) > maxLabelBytes {
		return id, 0, ErrInvalid.Withf("the project is longer than %d KiB", maxLabelBytes>>10)
	}
	err = k.update(ctx, pool, func(e *editor) error {
		id = e.pool
		if err := e.tx.LinkWriter().Put(ctx, ports.Link{Project: project, Pool: id}); err != nil {
			return err
		}
		shared, err = e.share(ctx, older, project)
		return err
	})
	return id, shared, err
}

// Unlink keeps a project's new memories private, and returns the link that it ends,
// if any: that of the present name, or else of an earlier one.
func (k *Keeper) Unlink(ctx context.Context, project ports.Project) (link ports.Link, err error) {
	err = k.store.Update(ctx, func(tx ports.LocalTx) error {
		links, err := readLinks(ctx, tx)
		if err != nil {
			return err
		}
		names, err := lineage.NamesOf(ctx, tx, project)
		if err != nil {
			return err
		}
		name := names[max(0, slices.IndexFunc(names, func(name ports.Project) bool { return links[name] != ports.Private }))]
		link = ports.Link{Project: name, Pool: links[name]}
		return tx.LinkWriter().Delete(ctx, name)
	})
	return link, err
}

// Links returns the pool of each linked project.
func (k *Keeper) Links(ctx context.Context) (links map[ports.Project]ports.PoolID, err error) {
	err = k.store.View(ctx, func(view ports.LocalView) error {
		links, err = readLinks(ctx, view)
		return err
	})
	return links, err
}

// Unshared lists this person's memories that a link would have sent to a pool.
// For one project those are the active ones, without summaries.
func (k *Keeper) Unshared(ctx context.Context, project ports.Project, pool string) (found []ports.Memory, err error) {
	self, err := k.self()
	if err != nil {
		return nil, err
	}
	err = k.store.View(ctx, func(view ports.LocalView) error {
		id, err := k.sharing.WritablePool(ctx, view, pool)
		if err != nil {
			return err
		}
		return eachBatch(ctx, view, project, func(b *batch) error {
			for _, h := range b.histories {
				fits := project == ports.AllProjects && h.State != ports.Forgotten || h.State == ports.Active && h.Kind != ports.Summary
				if h.isOf(self) && fits && len(h.copiesIn(id)) == 0 {
					found = append(found, h.Memory)
				}
			}
			return nil
		})
	})
	return found, err
}

// eachBatch visits the histories of a project's memories, a few at a time.
func eachBatch(ctx context.Context, view ports.LocalView, project ports.Project, visit func(*batch) error) error {
	names, err := lineage.NamesOf(ctx, view, project)
	if err != nil {
		return err
	}
	for after := ports.MemorySeq(0); ; {
		memories, err := names.Page(ctx, view, after, batchLines)
		if err != nil || len(memories) == 0 {
			return err
		}
		b, err := newBatch(ctx, view)
		if err != nil {
			return err
		}
		if err := b.adopt(ctx, memories); err != nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
		after = memories[len(memories)-1].Seq
	}
}

// Forgets implements [ports.Applier].
func (Applier) Forgets(operation []byte) []ports.OperationID {
	if o, err := Decode(operation); err == nil && o.Effect == Forget {
		return o.Targets.List()
	}
	return nil
}
