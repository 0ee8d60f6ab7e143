package memory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A Trace is a memory, with where it came from and what became of it.
type Trace struct {
	Description
	// Acts are its operations, the oldest first.
	Acts []Act
	// Replaced are the memories that Supersedes names.
	Replaced []ports.Memory
	// Evidence is what is left of the events that it was extracted from.
	Evidence []ports.Event
}

// An Act is what one device did to a memory at one moment, in all its pools.
type Act struct {
	Effect    ports.Effect // Create, Supersede, Resolve, Reopen or Forget
	Author    ports.PublicKey
	Time      time.Time
	Pools     []ports.PoolID
	Successor *ports.Memory // of a Supersede, if it is here
}

// Trace returns the history of a memory that is not forgotten.
func (r *Reader) Trace(ctx context.Context, id ports.MemoryID) (trace Trace, err error) {
	err = r.store.View(ctx, func(view ports.LocalView) error {
		found, err := get(ctx, view, []ports.MemoryID{id})
		if err != nil {
			return err
		}
		trace = Trace{Description: found[0]}
		if trace.Acts, err = actsOn(ctx, view, trace.Memory); err != nil {
			return err
		}
		if trace.Replaced, err = view.Memories().ByID(ctx, trace.Supersedes); err != nil {
			return err
		}
		origins, err := view.Extractions().Origins(ctx, []ports.MemoryID{id})
		if err != nil {
			return err
		}
		events, err := view.Events().BySeq(ctx, ports.Map(origins, func(origin ports.Origin) ports.EventSeq { return origin.Event }))
		trace.Evidence = slices.DeleteFunc(events, func(event ports.Event) bool { return event.Erased })
		return err
	})
	return trace, err
}

func actsOn(ctx context.Context, view ports.LocalView, memory ports.Memory) (acts []Act, _ error) {
	b, err := newBatch(ctx, view)
	if err != nil {
		return nil, err
	}
	if err := b.adopt(ctx, []ports.Memory{memory}); err != nil {
		return nil, err
	}
	add := func(act Act, pool ports.PoolID) *Act {
		at := slices.IndexFunc(acts, func(a Act) bool { return a.Effect == act.Effect && a.Author == act.Author && a.Time.Equal(act.Time) })
		if at < 0 {
			at, acts = len(acts), append(acts, act)
		}
		if pool != ports.Private && !slices.Contains(acts[at].Pools, pool) {
			acts[at].Pools = append(acts[at].Pools, pool)
		}
		return &acts[at]
	}
	h := b.byID[memory.ID]
	var marks []ports.Mark
	for _, c := range h.copies {
		add(Act{Effect: Create, Author: c.Author, Time: c.Time}, c.Pool)
		marks = append(marks, slices.DeleteFunc(slices.Clone(h.marks[c.ID]), func(mark ports.Mark) bool {
			return !reaches(mark, c) || mark.Effect == handOver || mark.Effect == Forget && !forgets(mark, c)
		})...)
	}
	if err := b.loadCopies(ctx, ports.Map(marks, func(mark ports.Mark) ports.OperationID { return mark.Successor })); err != nil {
		return nil, err
	}
	for _, mark := range marks {
		if mark.Effect == ownerForget {
			mark.Effect = Forget
		}
		act := add(Act{Effect: mark.Effect, Author: mark.Author, Time: mark.Time}, mark.Pool)
		if successor := b.byCopy[mark.Successor]; successor != nil && successor.State != ports.Forgotten && successor.isReached(mark, mark.Successor) {
			act.Successor = cmp.Or(act.Successor, &successor.Memory)
		}
	}
	slices.SortStableFunc(acts, func(a, b Act) int { return a.Time.Compare(b.Time) })
	return acts, nil
}
