package postgres

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/adapters/postgres/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Extractions() ports.ExtractionReader      { return extractions(tx) }
func (tx localTx) ExtractionWriter() ports.ExtractionWriter { return extractions(tx) }

type extractions localTx

func (e extractions) Get(ctx context.Context, id ports.ConversationID) (ports.Extraction, error) {
	row, err := e.q.ExtractionGet(ctx, id[:])
	if err != nil {
		return ports.Extraction{}, e.db.translate(err)
	}
	return extractionOf(row), nil
}

func (e extractions) Troubled(ctx context.Context, limit int) ([]ports.Extraction, error) {
	rows, err := e.q.ExtractionListTroubled(ctx, int64(limit))
	return ports.Map(rows, extractionOf), e.db.translate(err)
}

func (e extractions) Unmodelled(ctx context.Context, idleSince, now time.Time, limit int) ([]ports.ConversationID, error) {
	rows, err := e.q.ExtractionListUnmodelled(ctx, localdb.ExtractionListUnmodelledParams{
		IdleSince: idleSince.UnixMilli(), Now: now.UnixMilli(), RowLimit: int64(limit),
	})
	return ports.Map(rows, func(id []byte) ports.ConversationID { return ports.ConversationID(id) }), e.db.translate(err)
}

func (e extractions) ModelCalls(ctx context.Context, day string) (int64, error) {
	calls, err := e.q.ModelCallCount(ctx, day)
	return calls, e.db.translate(err)
}

func (e extractions) Origins(ctx context.Context, ids []ports.MemoryID) ([]ports.Origin, error) {
	rows, err := e.q.OriginListByMemory(ctx, ports.Map(ids, func(id ports.MemoryID) []byte { return id[:] }))
	return ports.Map(rows, func(row localdb.MemoryOrigin) ports.Origin {
		return ports.Origin{Memory: ports.MemoryID(row.Memory), Event: ports.EventSeq(row.Event)}
	}), e.db.translate(err)
}

func (e extractions) Put(ctx context.Context, x ports.Extraction) error {
	return e.db.translate(e.q.ExtractionPut(ctx, localdb.ExtractionPutParams{
		Conversation: x.Conversation[:], State: append([]byte{}, x.State...), Modelled: int64(x.Modelled),
		Attempts: x.Rules.Attempts, RetryAt: ports.Millis(x.Rules.RetryAt), Fault: []byte(x.Rules.Fault),
		ModelAttempts: x.Model.Attempts, ModelRetryAt: ports.Millis(x.Model.RetryAt), ModelFault: []byte(x.Model.Fault),
	}))
}

func (e extractions) AddOrigins(ctx context.Context, origins []ports.Origin) error {
	return e.db.translate(e.q.OriginAdd(ctx, localdb.OriginAddParams{
		Memories: ports.Map(origins, func(origin ports.Origin) []byte { return origin.Memory[:] }),
		Events:   ports.Map(origins, func(origin ports.Origin) int64 { return int64(origin.Event) }),
	}))
}

func (e extractions) CountModelCall(ctx context.Context, day string) error {
	return e.db.translate(e.q.ModelCallAdd(ctx, day))
}

func extractionOf(row localdb.Extraction) ports.Extraction {
	return ports.Extraction{
		Conversation: ports.ConversationID(row.Conversation), State: row.State, Modelled: ports.EventSeq(row.Modelled),
		Rules: ports.Setback{Attempts: row.Attempts, RetryAt: ports.FromMillis(row.RetryAt), Fault: string(row.Fault)},
		Model: ports.Setback{Attempts: row.ModelAttempts, RetryAt: ports.FromMillis(row.ModelRetryAt), Fault: string(row.ModelFault)},
	}
}
