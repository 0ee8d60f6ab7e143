package memory

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// A batch holds the histories that some operations touch. It reads them in a
// few queries, takes the operations in memory, and writes what changed.
type batch struct {
	view    ports.LocalView
	lastSeq ports.MemorySeq
	links   map[ports.Project]ports.PoolID

	histories []*history
	byID      map[ports.MemoryID]*history
	byCopy    map[ports.OperationID]*history

	newCopies []ports.Copy
	newMarks  []ports.Mark
}

func newBatch(ctx context.Context, view ports.LocalView) (*batch, error) {
	links, err := readLinks(ctx, view)
	if err != nil {
		return nil, err
	}
	lastSeq, err := view.Memories().LastSeq(ctx)
	return &batch{view: view, lastSeq: lastSeq, links: links, byID: map[ports.MemoryID]*history{}, byCopy: map[ports.OperationID]*history{}}, err
}

// load reads those of the memories that are stored.
func (b *batch) load(ctx context.Context, ids []ports.MemoryID) error {
	if len(ids) == 0 {
		return nil
	}
	memories, err := b.view.Memories().ByID(ctx, ids)
	if err != nil {
		return err
	}
	return b.adopt(ctx, memories)
}

// loadCopies reads the memories that have these copies.
func (b *batch) loadCopies(ctx context.Context, ids []ports.OperationID) error {
	if len(ids) == 0 {
		return nil
	}
	copies, err := b.view.Histories().CopiesByID(ctx, ids)
	if err != nil {
		return err
	}
	seqs := make([]ports.MemorySeq, len(copies))
	for i, c := range copies {
		seqs[i] = c.Memory
	}
	memories, err := b.view.Memories().BySeq(ctx, seqs)
	if err != nil {
		return err
	}
	return b.adopt(ctx, memories)
}

// adopt reads the histories of stored memories.
func (b *batch) adopt(ctx context.Context, memories []ports.Memory) error {
	bySeq := map[ports.MemorySeq]*history{}
	var seqs []ports.MemorySeq
	for i, memory := range memories {
		if b.byID[memory.ID] == nil {
			bySeq[memory.Seq], seqs = b.track(&history{Memory: memory, stored: &memories[i]}), append(seqs, memory.Seq)
		}
	}
	if len(seqs) == 0 {
		return nil
	}
	copies, err := b.view.Histories().CopiesOf(ctx, seqs)
	if err != nil {
		return err
	}
	for _, c := range copies {
		h := bySeq[c.Memory]
		h.copies, b.byCopy[c.ID] = append(h.copies, c), h
	}
	return b.loadMarks(ctx, copies)
}

func (b *batch) track(h *history) *history {
	h.personal = b.links[ports.AllProjects]
	b.histories, b.byID[h.ID] = append(b.histories, h), h
	return h
}

// loadMarks reads the stored marks on these copies, which the batch has.
func (b *batch) loadMarks(ctx context.Context, copies []ports.Copy) error {
	if len(copies) == 0 {
		return nil
	}
	marks, err := b.view.Histories().MarksOn(ctx, idsOf(copies))
	for _, mark := range marks {
		b.attach(mark)
	}
	return err
}

func (b *batch) attach(mark ports.Mark) {
	if h := b.byCopy[mark.Target]; h != nil {
		if h.marks == nil {
			h.marks = map[ports.OperationID][]ports.Mark{}
		}
		h.marks[mark.Target] = append(h.marks[mark.Target], mark)
	}
}

func idsOf(copies []ports.Copy) []ports.OperationID {
	ids := make([]ports.OperationID, len(copies))
	for i, c := range copies {
		ids[i] = c.ID
	}
	return ids
}

// addCopy takes a create, whose memory was loaded if it is stored.
func (b *batch) addCopy(pool ports.PoolID, name ports.OperationID, id ports.MemoryID, create *Operation) *history {
	h := b.byID[id]
	if h == nil {
		b.lastSeq++
		h = b.track(&history{Memory: ports.Memory{Seq: b.lastSeq, ID: id, Content: create.Content}})
	}
	h.Content, h.touched = create.Content, true // a forgotten memory has lost its content
	if b.byCopy[name] == nil || !slices.ContainsFunc(h.copies, func(c ports.Copy) bool { return c.ID == name && c.Pool == pool }) {
		c := ports.Copy{Memory: h.Seq, ID: name, Pool: pool, Details: create.Details}
		h.copies, b.newCopies, b.byCopy[name] = append(h.copies, c), append(b.newCopies, c), h
	}
	return h
}

// addMarks takes any other operation. Those of its targets that are stored were
// loaded; on the others, its marks wait.
func (b *batch) addMarks(pool ports.PoolID, name ports.OperationID, o *Operation) {
	for _, target := range o.Targets.List() {
		mark := ports.Mark{
			Target: target, Operation: name, Pool: pool, Effect: o.Effect,
			Author: o.Author, Time: o.Time, Successor: o.Successor, Cancels: o.Cancels,
		}
		b.newMarks = append(b.newMarks, mark)
		b.attach(mark)
		if h := b.byCopy[target]; h != nil {
			h.touched = true
		}
	}
}

// write stores the new operations, and the memories that they change.
func (b *batch) write(ctx context.Context, tx ports.LocalTx, index *recall.Indexer) error {
	slices.SortFunc(b.histories, func(x, y *history) int { return int(x.Seq - y.Seq) })
	var changed, added, reworded []ports.Memory
	var erased []ports.Memory
	for _, h := range b.histories {
		if h.settle(); h.State == ports.Forgotten && h.touched {
			erased = append(erased, h.Memory)
		}
		switch {
		case h.stored == nil:
			changed, added = append(changed, h.Memory), append(added, h.Memory)
		case h.stored.Details != h.Details || h.stored.Content != h.Content:
			changed, reworded = append(changed, h.Memory), append(reworded, h.Memory)
		case h.stored.State != h.State:
			changed = append(changed, h.Memory)
		}
	}
	writer, indexAdded := tx.MemoryWriter(), index.Prepare(added)
	if err := unlessEmpty(ctx, writer.Put, changed); err != nil {
		return err
	}
	if err := unlessEmpty(ctx, writer.AddCopies, b.newCopies); err != nil {
		return err
	}
	if err := unlessEmpty(ctx, writer.AddMarks, b.newMarks); err != nil {
		return err
	}
	if err := erase(ctx, tx, erased); err != nil {
		return err
	}
	if err := indexAdded(ctx); err != nil {
		return err
	}
	return index.Replace(ctx, reworded)
}

func unlessEmpty[T any](ctx context.Context, write func(context.Context, []T) error, rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	return write(ctx, rows)
}
