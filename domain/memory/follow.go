package memory

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// Applier returns an [Applier] that also carries a pool's forget of one of this
// person's memories to where the pool cannot reach: the copies on their own
// devices, its text under the project's other names, and their summaries that quote it.
func (k *Keeper) Applier() ports.Applier { return follower{keeper: k} }

type follower struct {
	Applier
	keeper *Keeper
}

func (f follower) Apply(ctx context.Context, tx ports.LocalTx, pool ports.PoolID, deliveries []ports.Delivery) ([]ports.Outcome, error) {
	return apply(ctx, tx, pool, deliveries, func(b *batch) error {
		gone := slices.DeleteFunc(b.histories, func(h *history) bool {
			return h.State != ports.Forgotten || !slices.ContainsFunc(h.speakers(), func(c ports.Copy) bool { return h.standingOf(c) == forgotten })
		})
		if len(gone) == 0 {
			return nil
		}
		self, err := f.keeper.self()
		if err != nil {
			return err
		}
		return f.keeper.editIn(ctx, tx, self, "", func(e *editor) error { return e.follow(ctx, gone) })
	})
}

// follow leaves a teammate's own memories out: by forgetting chosen words, they
// could erase any summary.
func (e *editor) follow(ctx context.Context, gone []*history) error {
	var ids []ports.MemoryID
	var texts []ports.Memory
	for _, h := range gone {
		if h.isOf(e.author) {
			if ids = append(ids, h.ID); h.stored != nil {
				texts = append(texts, *h.stored)
			}
		}
	}
	if _, err := e.change(ctx, ids, (*editor).forgetPersonal); err != nil {
		return err
	}
	twins, err := e.otherTwins(ctx, texts)
	if err != nil {
		return err
	}
	// What a team holds is that team's to forget.
	unshared, err := e.those(ctx, ports.Map(twins, idOf), func(h *history) bool {
		return !slices.ContainsFunc(h.pools(), func(pool ports.PoolID) bool { return pool != h.personal })
	})
	if err != nil {
		return err
	}
	quoting, err := e.summariesQuoting(ctx, texts)
	if err == nil {
		_, err = e.change(ctx, slices.Concat(unshared, quoting), (*editor).forget)
	}
	return err
}

func (e *editor) forgetPersonal(ctx context.Context, h *history, change *Change) error {
	if h.personal == ports.Private {
		return nil
	}
	return e.forgetIn(ctx, h.personal, h, change)
}
