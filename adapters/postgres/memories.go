package postgres

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/postgres/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Memories() ports.MemoryReader     { return memories(tx) }
func (tx localTx) Histories() ports.HistoryReader   { return memories(tx) }
func (tx localTx) MemoryWriter() ports.MemoryWriter { return memories(tx) }

type memories localTx

func (m memories) CountActive(ctx context.Context) (int64, error) {
	count, err := m.q.MemoryCountActive(ctx)
	return count, m.db.translate(err)
}

func (m memories) LastSeq(ctx context.Context) (ports.MemorySeq, error) {
	last, err := m.q.MemoryLastSeq(ctx)
	return ports.MemorySeq(last), m.db.translate(err)
}

func (m memories) ByID(ctx context.Context, ids []ports.MemoryID) ([]ports.Memory, error) {
	rows, err := m.q.MemoryListByID(ctx, convert(ids, func(id ports.MemoryID) []byte { return id[:] }))
	return convert(rows, memoryOf), m.db.translate(err)
}

func (m memories) BySeq(ctx context.Context, seqs []ports.MemorySeq) ([]ports.Memory, error) {
	rows, err := m.q.MemoryListBySeq(ctx, numberList(seqs))
	return convert(rows, memoryOf), m.db.translate(err)
}

func (m memories) Page(ctx context.Context, project ports.Project, after ports.MemorySeq, limit int) ([]ports.Memory, error) {
	rows, err := m.q.MemoryPage(ctx, localdb.MemoryPageParams{
		After: int64(after), Everywhere: project == ports.AllProjects, Project: []byte(project), RowLimit: int64(limit),
	})
	return convert(rows, memoryOf), m.db.translate(err)
}

func (m memories) Newest(ctx context.Context, project ports.Project, kind ports.MemoryKind, limit int) ([]ports.Memory, error) {
	rows, err := m.q.MemoryListNewest(ctx, localdb.MemoryListNewestParams{Project: []byte(project), Kind: string(kind), RowLimit: int64(limit)})
	return convert(rows, memoryOf), m.db.translate(err)
}

func (m memories) CountOfKind(ctx context.Context, project ports.Project, kind ports.MemoryKind) (int64, error) {
	count, err := m.q.MemoryCountOfKind(ctx, localdb.MemoryCountOfKindParams{Project: []byte(project), Kind: string(kind)})
	return count, m.db.translate(err)
}

func (m memories) Window(ctx context.Context, window ports.MemoryWindow) (_ []ports.Memory, err error) {
	var rows []localdb.Memory
	from := localdb.MemoryListLaterParams{
		MadeAt: window.Time.UnixMilli(), Seq: int64(window.Seq), Everywhere: window.Project == ports.AllProjects,
		Project: []byte(window.Project), RowLimit: int64(window.Limit),
	}
	if window.Backward {
		rows, err = m.q.MemoryListEarlier(ctx, localdb.MemoryListEarlierParams(from))
	} else {
		rows, err = m.q.MemoryListLater(ctx, from)
	}
	return convert(rows, memoryOf), m.db.translate(err)
}

func (m memories) Shelf(ctx context.Context, window ports.MemoryWindow, state ports.MemoryState, kind ports.MemoryKind) ([]ports.MemoryPoint, error) {
	from := localdb.ShelfListLaterParams{
		Project: []byte(window.Project), State: string(state), Kind: string(kind),
		MadeAt: window.Time.UnixMilli(), Seq: int64(window.Seq), RowLimit: int64(window.Limit),
	}
	if window.Backward {
		rows, err := m.q.ShelfListEarlier(ctx, localdb.ShelfListEarlierParams(from))
		return convert(rows, pointOf), m.db.translate(err)
	}
	rows, err := m.q.ShelfListLater(ctx, from)
	return convert(rows, func(row localdb.ShelfListLaterRow) ports.MemoryPoint {
		return pointOf(localdb.ShelfListEarlierRow(row))
	}), m.db.translate(err)
}

func pointOf(row localdb.ShelfListEarlierRow) ports.MemoryPoint {
	return ports.MemoryPoint{Time: time.UnixMilli(row.MadeAt).UTC(), Seq: ports.MemorySeq(row.Seq)}
}

func (m memories) NextProject(ctx context.Context, after ports.Project) (ports.Project, error) {
	found, err := m.q.ProjectNext(ctx, []byte(after))
	if len(found) == 0 {
		return "", m.db.translate(err)
	}
	return ports.Project(found[0]), nil
}

func (m memories) CopiesOf(ctx context.Context, seqs []ports.MemorySeq) ([]ports.Copy, error) {
	rows, err := m.q.CopyListByMemory(ctx, numberList(seqs))
	return convert(rows, copyOf), m.db.translate(err)
}

func (m memories) CopiesByID(ctx context.Context, ids []ports.OperationID) ([]ports.Copy, error) {
	rows, err := m.q.CopyListByID(ctx, convert(ids, operationBytes))
	return convert(rows, copyOf), m.db.translate(err)
}

func (m memories) MarksOn(ctx context.Context, ids []ports.OperationID) ([]ports.Mark, error) {
	rows, err := m.q.MarkListByTarget(ctx, convert(ids, operationBytes))
	return convert(rows, markOf), m.db.translate(err)
}

func (m memories) MarksBySuccessor(ctx context.Context, ids []ports.OperationID) ([]ports.Mark, error) {
	rows, err := m.q.MarkListBySuccessor(ctx, convert(ids, operationBytes))
	return convert(rows, markOf), m.db.translate(err)
}

func (m memories) Put(ctx context.Context, all []ports.Memory) error {
	var batch localdb.MemoryPutParams
	for i := range all {
		memory := &all[i]
		batch.Seqs = append(batch.Seqs, int64(memory.Seq))
		batch.Ids = append(batch.Ids, memory.ID[:])
		batch.Projects = append(batch.Projects, []byte(memory.Project))
		batch.States = append(batch.States, string(memory.State))
		batch.Authors = append(batch.Authors, memory.Author[:])
		batch.Times = append(batch.Times, memory.Time.UnixMilli())
		batch.Kinds = append(batch.Kinds, string(memory.Kind))
		batch.Speakers = append(batch.Speakers, []byte(memory.By))
		batch.Conversations = append(batch.Conversations, []byte(memory.Conversation))
		batch.Sources = append(batch.Sources, []byte(memory.Source))
		batch.Files = append(batch.Files, []byte(memory.Files))
		batch.Refs = append(batch.Refs, []byte(memory.Ref))
		batch.Bodies = append(batch.Bodies, []byte(memory.Text))
	}
	return m.db.translate(m.q.MemoryPut(ctx, batch))
}

func (m memories) AddCopies(ctx context.Context, copies []ports.Copy) error {
	var batch localdb.CopyAddParams
	for i := range copies {
		c := &copies[i]
		batch.Seqs = append(batch.Seqs, int64(c.Memory))
		batch.Ids = append(batch.Ids, c.ID[:])
		batch.Pools = append(batch.Pools, c.Pool[:])
		batch.Authors = append(batch.Authors, c.Author[:])
		batch.Times = append(batch.Times, c.Time.UnixMilli())
		batch.Kinds = append(batch.Kinds, string(c.Kind))
		batch.Speakers = append(batch.Speakers, []byte(c.By))
		batch.Conversations = append(batch.Conversations, []byte(c.Conversation))
		batch.Sources = append(batch.Sources, []byte(c.Source))
		batch.Files = append(batch.Files, []byte(c.Files))
	}
	return m.db.translate(m.q.CopyAdd(ctx, batch))
}

func (m memories) EraseCopies(ctx context.Context, seqs []ports.MemorySeq) error {
	return m.db.translate(m.q.CopyErase(ctx, numberList(seqs)))
}

func (m memories) AddMarks(ctx context.Context, marks []ports.Mark) error {
	var batch localdb.MarkAddParams
	for i := range marks {
		mark := &marks[i]
		batch.Targets = append(batch.Targets, mark.Target[:])
		batch.Operations = append(batch.Operations, mark.Operation[:])
		batch.Pools = append(batch.Pools, mark.Pool[:])
		batch.Effects = append(batch.Effects, string(mark.Effect))
		batch.Authors = append(batch.Authors, mark.Author[:])
		batch.Times = append(batch.Times, mark.Time.UnixMilli())
		batch.Successors = append(batch.Successors, mark.Successor[:])
		batch.Cancels = append(batch.Cancels, []byte(mark.Cancels))
	}
	return m.db.translate(m.q.MarkAdd(ctx, batch))
}

func (m memories) AddReceipts(ctx context.Context, pool ports.PoolID, receipts []ports.Receipt) error {
	batch := localdb.ReceiptAddParams{Pool: pool[:]}
	for i := range receipts {
		receipt := &receipts[i]
		batch.Records = append(batch.Records, receipt.Record[:])
		batch.Operations = append(batch.Operations, receipt.Operation[:])
	}
	return m.db.translate(m.q.ReceiptAdd(ctx, batch))
}

func memoryOf(row localdb.Memory) ports.Memory {
	return ports.Memory{
		Seq: ports.MemorySeq(row.Seq), ID: ports.MemoryID(row.ID), State: ports.MemoryState(row.State),
		Content: ports.Content{Project: ports.Project(row.Project), Ref: string(row.Ref), Text: string(row.Body)},
		Details: ports.Details{
			Author: ports.PublicKey(row.Author), Time: time.UnixMilli(row.MadeAt).UTC(), Kind: ports.MemoryKind(row.Kind),
			By: string(row.Speaker), Conversation: string(row.Conversation), Source: string(row.Source), Files: ports.Paths(row.Files),
		},
	}
}

func copyOf(row localdb.MemoryCopy) ports.Copy {
	return ports.Copy{
		Memory: ports.MemorySeq(row.Memory), ID: ports.OperationID(row.ID), Pool: ports.PoolID(row.Pool),
		Details: ports.Details{
			Author: ports.PublicKey(row.Author), Time: time.UnixMilli(row.MadeAt).UTC(), Kind: ports.MemoryKind(row.Kind),
			By: string(row.Speaker), Conversation: string(row.Conversation), Source: string(row.Source), Files: ports.Paths(row.Files),
		},
	}
}

func markOf(row localdb.MemoryMark) ports.Mark {
	return ports.Mark{
		Target: ports.OperationID(row.Target), Operation: ports.OperationID(row.Operation), Pool: ports.PoolID(row.Pool),
		Effect: ports.Effect(row.Effect), Author: ports.PublicKey(row.Author), Time: time.UnixMilli(row.MadeAt).UTC(),
		Successor: ports.OperationID(row.Successor), Cancels: ports.OperationIDs(row.Cancels),
	}
}

func operationBytes(id ports.OperationID) []byte { return id[:] }
