package memory

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// A history is a memory with all the operations behind it. Its state follows
// from the set of them, so their order of arrival cannot matter.
type history struct {
	ports.Memory
	// personal is the pool of the person's own devices, or [ports.Private].
	personal ports.PoolID

	copies []ports.Copy
	marks  map[ports.OperationID][]ports.Mark // by target
	// stored is the row in the database, or nil for a new memory.
	stored *ports.Memory
}

// reaches keeps a pool's operations to its own copies. What this device decides
// for itself reaches all.
func reaches(mark ports.Mark, c ports.Copy) bool {
	return mark.Pool == c.Pool || mark.Pool == ports.Private
}

func (h *history) hasMark(c ports.Copy, wanted func(ports.Mark) bool) bool {
	return slices.ContainsFunc(h.marks[c.ID], func(mark ports.Mark) bool { return reaches(mark, c) && wanted(mark) })
}

// A standing is how much a copy counts. The lowest speaks for the memory.
type standing int

const (
	active standing = iota
	resolved
	superseded
	handedOver
)

var states = [...]ports.MemoryState{
	active: ports.Active, resolved: ports.Resolved, superseded: ports.Superseded, handedOver: ports.Superseded,
}

func (h *history) standingOf(c ports.Copy) standing {
	worst := active
	var resolves []ports.OperationID
	var cancelled map[ports.OperationID]bool
	for _, mark := range h.marks[c.ID] {
		if !reaches(mark, c) {
			continue
		}
		switch mark.Effect {
		case handOver:
			worst = handedOver
		case Supersede:
			worst = max(worst, superseded)
		case Resolve:
			resolves = append(resolves, mark.Operation)
		case Reopen:
			if cancelled == nil {
				cancelled = map[ports.OperationID]bool{}
			}
			for _, id := range mark.Cancels.List() {
				cancelled[id] = true
			}
		}
	}
	if slices.ContainsFunc(resolves, func(id ports.OperationID) bool { return !cancelled[id] }) {
		worst = max(worst, resolved)
	}
	return worst
}

// settle shows the memory as its oldest copy of the best standing. So a text
// that is saved again after it was superseded is active again.
func (h *history) settle() {
	shown := slices.MinFunc(h.speakers(), func(a, b ports.Copy) int {
		return cmp.Or(cmp.Compare(h.standingOf(a), h.standingOf(b)), a.Time.Compare(b.Time), bytes.Compare(a.ID[:], b.ID[:]))
	})
	h.State, h.Details = states[h.standingOf(shown)], shown.Details
}

func (h *history) copiesIn(pool ports.PoolID) []ports.Copy {
	return slices.DeleteFunc(slices.Clone(h.copies), func(c ports.Copy) bool { return c.Pool != pool })
}

func (h *history) isActiveIn(pool ports.PoolID) bool {
	return slices.ContainsFunc(h.copies, func(c ports.Copy) bool { return c.Pool == pool && h.standingOf(c) == active })
}

// pools lists the pools that hold a copy.
func (h *history) pools() (pools []ports.PoolID) {
	for _, c := range h.copies {
		if c.Pool != ports.Private && !slices.Contains(pools, c.Pool) {
			pools = append(pools, c.Pool)
		}
	}
	return pools
}
