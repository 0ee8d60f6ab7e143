package sqlite

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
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
	rows, err := m.q.MemoryListByID(ctx, hexList(ids, func(id ports.MemoryID) []byte { return id[:] }))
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
	rows, err := m.q.CopyListByID(ctx, hexList(ids, operationBytes))
	return convert(rows, copyOf), m.db.translate(err)
}

func (m memories) MarksOn(ctx context.Context, ids []ports.OperationID) ([]ports.Mark, error) {
	rows, err := m.q.MarkListByTarget(ctx, hexList(ids, operationBytes))
	return convert(rows, markOf), m.db.translate(err)
}

func (m memories) MarksBySuccessor(ctx context.Context, ids []ports.OperationID) ([]ports.Mark, error) {
	rows, err := m.q.MarkListBySuccessor(ctx, hexList(ids, operationBytes))
	return convert(rows, markOf), m.db.translate(err)
}

func (m memories) Put(ctx context.Context, all []ports.Memory) error {
	return m.db.translate(eachRow(ctx, all, func(ctx context.Context, memory ports.Memory) error {
		return m.q.MemoryPut(ctx, localdb.MemoryPutParams{
			Seq: int64(memory.Seq), ID: memory.ID[:], Project: []byte(memory.Project), State: string(memory.State),
			Author: memory.Author[:], MadeAt: memory.Time.UnixMilli(), Kind: string(memory.Kind), Speaker: []byte(memory.By),
			Conversation: []byte(memory.Conversation), Source: []byte(memory.Source), Files: []byte(memory.Files), Ref: []byte(memory.Ref),
			Body: []byte(memory.Text),
		})
	}))
}

func (m memories) AddCopies(ctx context.Context, copies []ports.Copy) error {
	return m.db.translate(eachRow(ctx, copies, func(ctx context.Context, c ports.Copy) error {
		return m.q.CopyAdd(ctx, localdb.CopyAddParams{
			Memory: int64(c.Memory), ID: c.ID[:], Pool: c.Pool[:], Author: c.Author[:],
			MadeAt: c.Time.UnixMilli(), Kind: string(c.Kind), Speaker: []byte(c.By), Conversation: []byte(c.Conversation),
			Source: []byte(c.Source), Files: []byte(c.Files),
		})
	}))
}

func (m memories) EraseCopies(ctx context.Context, seqs []ports.MemorySeq) error {
	m.conn.erased = true
	return m.db.translate(m.q.CopyErase(ctx, numberList(seqs)))
}

func (m memories) AddMarks(ctx context.Context, marks []ports.Mark) error {
	return m.db.translate(eachRow(ctx, marks, func(ctx context.Context, mark ports.Mark) error {
		return m.q.MarkAdd(ctx, localdb.MarkAddParams{
			Target: mark.Target[:], Operation: mark.Operation[:], Pool: mark.Pool[:], Effect: string(mark.Effect),
			Author: mark.Author[:], MadeAt: mark.Time.UnixMilli(), Successor: mark.Successor[:], Cancels: []byte(mark.Cancels),
		})
	}))
}

func (m memories) AddReceipts(ctx context.Context, pool ports.PoolID, receipts []ports.Receipt) error {
	return m.db.translate(eachRow(ctx, receipts, func(ctx context.Context, receipt ports.Receipt) error {
		return m.q.ReceiptAdd(ctx, localdb.ReceiptAddParams{
			Pool: pool[:], Record: receipt.Record[:], Operation: receipt.Operation[:],
		})
	}))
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
