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
	// touched is set once an operation of this batch names the memory.
	touched bool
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
	forgotten
	handedOver
)

var states = [...]ports.MemoryState{
	active: ports.Active, resolved: ports.Resolved, superseded: ports.Superseded, forgotten: ports.Forgotten, handedOver: ports.Superseded,
}

func (h *history) standingOf(c ports.Copy) standing {
	worst := active
	if len(h.resolvesOf(c)) > 0 {
		worst = resolved
	}
	for _, mark := range h.marks[c.ID] {
		switch {
		case !reaches(mark, c):
		case mark.Effect == handOver:
			worst = handedOver
		case forgets(mark, c):
			worst = max(worst, forgotten)
		case mark.Effect == Supersede:
			worst = max(worst, superseded)
		}
	}
	return worst
}

// resolvesOf lists the resolves of c that no reopen cancels.
func (h *history) resolvesOf(c ports.Copy) (resolves []ports.OperationID) {
	cancelled := map[ports.OperationID]bool{}
	for _, mark := range h.marks[c.ID] {
		switch {
		case !reaches(mark, c):
		case mark.Effect == Resolve:
			resolves = append(resolves, mark.Operation)
		case mark.Effect == Reopen:
			for _, id := range mark.Cancels.List() {
				cancelled[id] = true
			}
		}
	}
	return slices.DeleteFunc(resolves, func(id ports.OperationID) bool { return cancelled[id] })
}

// settle shows the memory as its oldest copy of the best standing. So a text
// that is saved again after it was superseded is active again.
func (h *history) settle() {
	h.State = ports.Forgotten // if every copy was retracted
	if len(h.copies) > 0 {
		shown := slices.MinFunc(h.speakers(), func(a, b ports.Copy) int {
			return cmp.Or(cmp.Compare(h.standingOf(a), h.standingOf(b)), a.Time.Compare(b.Time), bytes.Compare(a.ID[:], b.ID[:]))
		})
		h.State, h.Details = states[h.standingOf(shown)], shown.Details
	}
	if h.State == ports.Forgotten || h.Text == "" { // only a new copy brings the text back
		h.State = ports.Forgotten
		h.Content, h.Details = ports.Content{Project: h.Project}, ports.Details{Author: h.Author, Time: h.Time, Kind: h.Kind}
	}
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
