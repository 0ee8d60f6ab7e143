package memory

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// Forget erases memories from this device, and asks each pool to erase the
// copies that this device may forget: its own, or as an owner all. Forgetting a
// memory again repeats whatever is left to do. Its text under another name of its
// project goes too, as do the person's summaries that quote it; they follow in the
// result.
func (k *Keeper) Forget(ctx context.Context, ids []ports.MemoryID) (changes []Change, err error) {
	err = k.update(ctx, "", func(e *editor) error {
		memories, err := e.tx.Memories().ByID(ctx, ids)
		if err != nil {
			return err
		}
		twins, err := e.otherTwins(ctx, memories)
		if err != nil {
			return err
		}
		quoting, err := e.summariesQuoting(ctx, slices.Concat(memories, twins))
		if err == nil {
			changes, err = e.change(ctx, slices.Concat(ids, ports.Map(twins, idOf), quoting), (*editor).forget)
		}
		return err
	})
	return changes, err
}

func (e *editor) forget(ctx context.Context, h *history, change *Change) error {
	h.touched = true
	for _, pool := range h.pools() {
		if err := e.forgetIn(ctx, pool, h, change); err != nil {
			return err
		}
	}
	e.mark(ports.Private, Operation{Effect: Forget}, idsOf(slices.DeleteFunc(slices.Clone(h.copies), func(c ports.Copy) bool {
		return h.standingOf(c) >= forgotten
	})))
	return nil
}

func (e *editor) forgetIn(ctx context.Context, pool ports.PoolID, h *history, change *Change) error {
	_, role, err := e.sharing.Pool(ctx, e.tx, pool.String())
	if err != nil && ports.Classify(err).Kind != ports.NotFound {
		return err
	}
	var own, allowed []ports.OperationID
	left := slices.DeleteFunc(h.copiesIn(pool), func(c ports.Copy) bool {
		return h.hasMark(c, func(mark ports.Mark) bool { return mark.Pool == pool && forgets(mark, c) })
	})
	for _, c := range left {
		if c.Author == e.author {
			own = append(own, c.ID)
		}
		if role == ports.Owner || role.CanWrite() && c.Author == e.author {
			allowed = append(allowed, c.ID)
		}
	}
	if len(allowed) > 0 {
		change.Told = append(change.Told, pool)
	}
	if len(allowed) < len(left) {
		change.Untold = append(change.Untold, pool)
	}
	for some := range slices.Chunk(allowed, maxNamed) {
		o := Operation{Effect: Forget, Details: ports.Details{Time: e.now}, Targets: ports.JoinOperationIDs(some)}
		name := e.issue(pool, &o)
		o.signedAs(role == ports.Owner)
		e.batch.addMarks(pool, name, &o)
	}
	// A create that was not sent gives way to a forget of itself, which is harmless.
	for _, id := range own {
		substitute := Operation{Effect: Forget, Details: ports.Details{Time: e.now}, Targets: ports.JoinOperationIDs([]ports.OperationID{id})}
		isCreate := func(operation []byte) bool { return NameOf(e.author, operation) == id }
		if err := e.sharing.Withdraw(ctx, e.tx, pool, isCreate, substitute.Encode()); err != nil {
			return err
		}
	}
	return nil
}

// signedAs makes o what its marks should record.
func (o *Operation) signedAs(owner bool) {
	if owner && o.Effect == Forget {
		o.Effect = ownerForget
	}
}

// forgets reports whether mark, which reaches c, is a forget that counts.
func forgets(mark ports.Mark, c ports.Copy) bool {
	return mark.Effect == ownerForget || mark.Effect == Forget && (mark.Author == c.Author || mark.Pool == ports.Private)
}

// erase removes what is left of forgotten memories once their rows are blank.
func erase(ctx context.Context, tx ports.LocalTx, memories []ports.Memory) error {
	if len(memories) == 0 {
		return nil
	}
	origins, err := tx.Extractions().Origins(ctx, ports.Map(memories, idOf))
	if err != nil {
		return err
	}
	if err := tx.EventWriter().Erase(ctx, ports.Map(origins, func(origin ports.Origin) ports.EventSeq { return origin.Event })); err != nil {
		return err
	}
	seqs := ports.Map(memories, func(m ports.Memory) ports.MemorySeq { return m.Seq })
	if err := tx.MemoryWriter().EraseCopies(ctx, seqs); err != nil {
		return err
	}
	return recall.DropTrialsOf(ctx, tx, seqs)
}
