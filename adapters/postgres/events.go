package postgres

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/postgres/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Events() ports.EventReader               { return events(tx) }
func (tx localTx) EventWriter() ports.EventWriter          { return events(tx) }
func (tx localTx) Conversations() ports.ConversationReader { return conversations(tx) }
func (tx localTx) Sources() ports.SourceReader             { return sources(tx) }

type (
	events        localTx
	conversations localTx
	sources       localTx
)

func (e events) LastSeq(ctx context.Context) (ports.EventSeq, error) {
	last, err := e.q.EventLastSeq(ctx)
	return ports.EventSeq(last), e.db.translate(err)
}

func (e events) Stamps(ctx context.Context, ids []ports.EventID) ([]ports.EventStamp, error) {
	rows, err := e.q.EventStamps(ctx, ports.Map(ids, func(id ports.EventID) []byte { return id[:] }))
	return ports.Map(rows, func(row localdb.EventStampsRow) ports.EventStamp {
		return ports.EventStamp{ID: ports.EventID(row.ID), Digest: row.Digest}
	}), e.db.translate(err)
}

func (e events) BySeq(ctx context.Context, seqs []ports.EventSeq) ([]ports.Event, error) {
	return e.list(e.q.EventListBySeq(ctx, numberList(seqs)))
}

func (e events) Of(ctx context.Context, id ports.ConversationID, after ports.EventSeq, limit int) ([]ports.Event, error) {
	return e.list(e.q.EventListByConversation(ctx, localdb.EventListByConversationParams{
		Conversation: id[:], After: int64(after), RowLimit: int64(limit),
	}))
}

func (e events) Prompts(ctx context.Context, after ports.EventSeq, limit int) ([]ports.Event, error) {
	return e.list(e.q.EventListPrompts(ctx, localdb.EventListPromptsParams{After: int64(after), RowLimit: int64(limit)}))
}

func (e events) Window(ctx context.Context, w ports.EventWindow) ([]ports.Event, error) {
	params := localdb.EventListLaterParams{
		MadeAt: w.Time.UnixMilli(), Bound: w.FarthestMilli(), Seq: int64(w.Seq),
		Everywhere: w.Project == ports.AllProjects, Project: []byte(w.Project), RowLimit: int64(w.Limit),
	}
	if w.Backward {
		return e.list(e.q.EventListEarlier(ctx, localdb.EventListEarlierParams(params)))
	}
	return e.list(e.q.EventListLater(ctx, params))
}

func (e events) Expired(ctx context.Context, before time.Time, limit int) ([]ports.Event, error) {
	return e.list(e.q.EventListExpired(ctx, localdb.EventListExpiredParams{Before: before.UnixMilli(), RowLimit: int64(limit)}))
}

func (e events) list(rows []localdb.Event, err error) ([]ports.Event, error) {
	return ports.Map(rows, func(row localdb.Event) ports.Event {
		return ports.Event{
			Seq: ports.EventSeq(row.Seq), EventStamp: ports.EventStamp{ID: ports.EventID(row.ID), Digest: row.Digest},
			Conversation: ports.ConversationID(row.Conversation), Kind: ports.EventKind(row.Kind), Time: time.UnixMilli(row.MadeAt).UTC(),
			Agent: string(row.Agent), Erased: row.Erased, EventBody: ports.EventBodyOf(row.Payload),
		}
	}), e.db.translate(err)
}

func (e events) Add(ctx context.Context, all []ports.Event) error {
	var batch localdb.EventAddParams
	for i := range all {
		event := &all[i]
		batch.Seqs = append(batch.Seqs, int64(event.Seq))
		batch.Ids = append(batch.Ids, event.ID[:])
		batch.Digests = append(batch.Digests, event.Digest)
		batch.Conversations = append(batch.Conversations, event.Conversation[:])
		batch.Kinds = append(batch.Kinds, string(event.Kind))
		batch.Times = append(batch.Times, event.Time.UnixMilli())
		batch.Agents = append(batch.Agents, []byte(event.Agent))
		batch.Payloads = append(batch.Payloads, event.Payload())
	}
	return e.db.translate(e.q.EventAdd(ctx, batch))
}

func (e events) Erase(ctx context.Context, seqs []ports.EventSeq) error {
	return e.db.translate(e.q.EventErase(ctx, numberList(seqs)))
}

func (e events) PutConversation(ctx context.Context, c ports.Conversation) error {
	return e.db.translate(e.q.ConversationPut(ctx, localdb.ConversationPutParams{
		ID: c.ID[:], Client: string(c.Client), Session: []byte(c.Session), Project: []byte(c.Project), Root: []byte(c.Root),
		StartedAt: c.Started.UnixMilli(), UpdatedAt: c.Updated.UnixMilli(), LastEvent: int64(c.LastEvent),
	}))
}

func (e events) SetExtracted(ctx context.Context, id ports.ConversationID, through ports.EventSeq) error {
	return e.db.translate(e.q.ConversationSetExtracted(ctx, localdb.ConversationSetExtractedParams{ID: id[:], Extracted: int64(through)}))
}

func (e events) PutSource(ctx context.Context, s ports.Source) error {
	return e.db.translate(e.q.SourcePut(ctx, localdb.SourcePutParams{
		Path: []byte(s.Path), Client: string(s.Client), ReadTo: s.Offset, Fingerprint: s.Fingerprint,
		Skipped: s.Skipped, Conflicts: s.Conflicts, State: append([]byte{}, s.State...),
	}))
}

func (c conversations) ByID(ctx context.Context, ids []ports.ConversationID) ([]ports.Conversation, error) {
	return c.list(c.q.ConversationListByID(ctx, ports.Map(ids, func(id ports.ConversationID) []byte { return id[:] })))
}

func (c conversations) Span(ctx context.Context, project ports.Project) (first, last time.Time, err error) {
	row, err := c.q.ConversationSpan(ctx, []byte(project))
	return time.UnixMilli(row.StartedAt).UTC(), time.UnixMilli(row.UpdatedAt).UTC(), c.db.translate(err)
}

func (c conversations) Unextracted(ctx context.Context, after ports.EventSeq, limit int) ([]ports.Conversation, error) {
	return c.list(c.q.ConversationListUnextracted(ctx, localdb.ConversationListUnextractedParams{After: int64(after), RowLimit: int64(limit)}))
}

func (c conversations) list(rows []localdb.Conversation, err error) ([]ports.Conversation, error) {
	return ports.Map(rows, func(row localdb.Conversation) ports.Conversation {
		return ports.Conversation{
			ID: ports.ConversationID(row.ID), Client: ports.AgentClient(row.Client), Session: string(row.Session),
			Project: ports.Project(row.Project), Root: string(row.Root),
			Started: time.UnixMilli(row.StartedAt).UTC(), Updated: time.UnixMilli(row.UpdatedAt).UTC(),
			LastEvent: ports.EventSeq(row.LastEvent), Extracted: ports.EventSeq(row.Extracted),
		}
	}), c.db.translate(err)
}

func (s sources) Get(ctx context.Context, path string) (ports.Source, error) {
	row, err := s.q.SourceGet(ctx, []byte(path))
	return ports.Source{
		Path: string(row.Path), Client: ports.AgentClient(row.Client), Offset: row.ReadTo, Fingerprint: row.Fingerprint,
		State: row.State, Skipped: row.Skipped, Conflicts: row.Conflicts,
	}, s.db.translate(err)
}

func (s sources) Totals(ctx context.Context) (ports.CaptureTotals, error) {
	row, err := s.q.SourceTotals(ctx)
	return ports.CaptureTotals(row), s.db.translate(err)
}
