package recall

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A Filter narrows a search or a timeline. The zero one takes every active memory.
type Filter struct {
	Kinds  []ports.MemoryKind
	States []ports.MemoryState
	Pool   ports.PoolID // zero for any, or none
	// Author is a device's ID or a "by" label, and Devices those of that name.
	Author  string
	Devices []ports.PublicKey
	// Since is the first moment, and Until the one after the last.
	Since, Until time.Time
}

func (f Filter) takesState(state ports.MemoryState) bool {
	return slices.Contains(f.States, state) || len(f.States) == 0 && state == ports.Active
}

func (f Filter) takesTime(t time.Time) bool {
	return (f.Since.IsZero() || !t.Before(f.Since)) && (f.Until.IsZero() || t.Before(f.Until))
}

// asksOfMemories reports whether f asks for more than a state and a time.
func (f Filter) asksOfMemories() bool {
	return len(f.Kinds) > 0 || f.Pool != ports.Private || f.Author != ""
}

func (f Filter) takes(m ports.Memory) bool {
	return f.takesState(m.State) && f.takesTime(m.Time) && (len(f.Kinds) == 0 || slices.Contains(f.Kinds, m.Kind)) &&
		(f.Author == "" || slices.Contains(f.Devices, m.Author) || strings.EqualFold(f.Author, m.By) || f.Author == string(m.Author.DeviceID()))
}

// sift removes the memories that f does not take.
func (f Filter) sift(ctx context.Context, view ports.LocalView, memories []ports.Memory) ([]ports.Memory, error) {
	memories = slices.DeleteFunc(memories, func(m ports.Memory) bool { return !f.takes(m) })
	if f.Pool == ports.Private {
		return memories, nil
	}
	copies, err := view.Histories().CopiesOf(ctx, seqsOf(memories))
	inPool := map[ports.MemorySeq]bool{}
	for _, c := range copies {
		inPool[c.Memory] = inPool[c.Memory] || c.Pool == f.Pool
	}
	return slices.DeleteFunc(memories, func(m ports.Memory) bool { return !inPool[m.Seq] }), err
}

// hide stops showing the hits that f does not take.
func (f Filter) hide(ctx context.Context, view ports.LocalView, hits []hit) error {
	var shown []ports.MemorySeq
	for i := range hits {
		h := &hits[i]
		if h.shown = h.shown && f.takesState(h.State) && f.takesTime(h.Time); h.shown {
			shown = append(shown, h.Memory)
		}
	}
	if !f.asksOfMemories() || len(shown) == 0 {
		return nil
	}
	memories, err := view.Memories().BySeq(ctx, shown)
	if err != nil {
		return err
	}
	memories, err = f.sift(ctx, view, memories)
	taken := seqsOf(memories)
	for i := range hits {
		hits[i].shown = contains(taken, hits[i].Memory)
	}
	return err
}

func seqsOf(memories []ports.Memory) []ports.MemorySeq {
	return ports.Map(memories, func(m ports.Memory) ports.MemorySeq { return m.Seq })
}
