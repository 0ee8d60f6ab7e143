package replica

import (
	"bytes"
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// maxBatchBytes keeps a request short enough for a slow link to finish.
const maxBatchBytes = 2 << 20

var errUndrained = errors.New("an envelope of an earlier epoch may be in the relay's log")

// seal returns the oldest operations, each stored with an envelope of the
// current epoch that names the one before it.
func (s *session) seal(ctx context.Context, tx ports.LocalTx) ([]ports.Outgoing, error) {
	replica, err := getReplica(ctx, tx, s.pool)
	if err != nil {
		return nil, err
	}
	if replica.Chain != s.roster.chain.Head {
		return nil, wire.ErrChainMoved
	}
	key, held := s.roster.keys[s.roster.chain.Epoch]
	if !held {
		return nil, membership.ErrNoKey
	}
	batch, err := s.batchAfter(ctx, tx, 0)
	if err != nil {
		return nil, err
	}
	batch = s.untilForget(batch)
	var sealed []ports.Outgoing
	previous := replica.OwnHead
	for i := range batch {
		item := &batch[i]
		if stored, err := envelope.Parse(item.Envelope); err != nil || stored.Epoch != key.Epoch {
			if err == nil && s.drained != key.Epoch {
				return nil, errUndrained
			}
			fresh := s.drafts[item.Position]
			if fresh.Epoch != key.Epoch || fresh.Previous != previous || !bytes.Equal(fresh.operation, item.Operation) {
				forgets, err := s.forgotten(ctx, tx, item.Operation)
				if err != nil {
					return nil, err
				}
				if fresh, err = s.draft(key, previous, forgets, item.Operation); err != nil {
					return nil, err
				}
			}
			item.Record, item.Envelope = fresh.ID, fresh.Bytes()
			sealed = append(sealed, *item)
		}
		previous = item.Record
	}
	return batch, tx.OutboxWriter().Seal(ctx, s.pool, sealed)
}

// batchAfter reads as many operations as one request takes.
func (s *session) batchAfter(ctx context.Context, view ports.LocalView, position int64) ([]ports.Outgoing, error) {
	sizes, err := view.Outbox().Sizes(ctx, s.pool, position, wire.MaxRecords)
	if err != nil {
		return nil, err
	}
	count, _ := ports.Fit(sizes, maxBatchBytes)
	return view.Outbox().Oldest(ctx, s.pool, position, count)
}

// draft is an envelope that is not yet stored, and so must not be sent.
type draft struct {
	envelope.Envelope
	operation []byte
}

func (s *session) draft(key envelope.Key, previous ports.RecordID, forgets []ports.RecordID, operation []byte) (draft, error) {
	sealed, err := envelope.Seal(s.self.Signer, key, envelope.Header{Pool: s.pool, Time: s.Clock.Now(), Previous: previous, Forgets: forgets}, operation)
	return draft{sealed, operation}, err
}

// draftAfter signs the batch that follows last. Each signature needs the one
// before, so only this can run beside other work, and outside the write lock.
// On an error it stops short: seal does the rest, and reports it.
func (s *session) draftAfter(ctx context.Context, key envelope.Key, last ports.Outgoing) map[int64]draft {
	var batch []ports.Outgoing
	if err := s.Store.View(ctx, func(view ports.LocalView) (err error) {
		batch, err = s.batchAfter(ctx, view, last.Position)
		return err
	}); err != nil {
		return nil
	}
	drafts, previous := make(map[int64]draft, len(batch)), last.Record
	for _, item := range batch {
		if len(s.Applier.Forgets(item.Operation)) > 0 {
			break // the records that it names may still be under way
		}
		next, err := s.draft(key, previous, nil, item.Operation)
		if err != nil {
			break
		}
		drafts[item.Position], previous = next, next.ID
	}
	return drafts
}
