package replica

import (
	"context"

	"github.com/tarnmem/tarn/ports"
)

// Announcing returns a store that wakes [Device.KeepLive], in any process, after
// each update that adds to an outbox.
func Announcing(store ports.LocalStore, signals ports.Signals) ports.LocalStore {
	return announcingStore{store, signals}
}

type announcingStore struct {
	ports.LocalStore
	signals ports.Signals
}

func (s announcingStore) Update(ctx context.Context, work func(ports.LocalTx) error) error {
	queued := false
	err := s.LocalStore.Update(ctx, func(tx ports.LocalTx) error { return work(watchedTx{tx, &queued}) })
	if queued {
		_ = s.signals.Send(ctx, ports.TopicLocal, ports.SignalAny) // a live pool also looks by itself
	}
	return err
}

type watchedTx struct {
	ports.LocalTx
	queued *bool
}

func (tx watchedTx) OutboxWriter() ports.OutboxWriter {
	return watchedOutbox{tx.LocalTx.OutboxWriter(), tx.queued}
}

type watchedOutbox struct {
	ports.OutboxWriter
	queued *bool
}

func (o watchedOutbox) Add(ctx context.Context, pool ports.PoolID, operations [][]byte) error {
	*o.queued = true
	return o.OutboxWriter.Add(ctx, pool, operations)
}
