package replica

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// maxBatchBytes keeps a request short enough for a slow link to finish.
const maxBatchBytes = 2 << 20

func (s *session) queued(ctx context.Context) (count int64, err error) {
	err = s.Store.View(ctx, func(view ports.LocalView) error {
		count, err = view.Outbox().Count(ctx, s.pool)
		return err
	})
	return count, err
}

// push empties the outbox, a batch at a time.
func (s *session) push(ctx context.Context) error {
	for setbacks := 0; setbacks < maxSetbacks; {
		var waiting []int64
		err := s.Store.View(ctx, func(view ports.LocalView) (err error) {
			waiting, err = view.Outbox().Sizes(ctx, s.pool, 1)
			return err
		})
		if err != nil || len(waiting) == 0 {
			return err
		}
		switch err := s.pushBatch(ctx); {
		case err == nil:
			setbacks = 0
		case isAny(err, wire.ErrStaleEpoch, wire.ErrRotationDue, wire.ErrChainMoved, errUndrained):
			setbacks++
			if _, err := s.readChain(ctx); err != nil {
				return err
			}
			if _, err := s.pull(ctx); err != nil {
				return err
			}
		default:
			return err
		}
	}
	return ErrUnsettled
}

// pushBatch sends the oldest operations, and pulls until they are back.
func (s *session) pushBatch(ctx context.Context) error {
	if err := mayWrite(s.roster.role(s.self.Key())); err != nil {
		return err
	}
	if due := func(chain *membership.Chain) bool { return chain.RotationDue }; due(s.roster.chain) {
		if err := s.extend(ctx, membership.Change{Action: membership.Rotate}, due); err != nil {
			return err
		}
	}
	var batch []ports.Outgoing
	err := s.Store.Update(ctx, func(tx ports.LocalTx) (err error) {
		batch, err = s.seal(ctx, tx)
		return err
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	s.sent = make(map[ports.RecordID][]byte, len(batch))
	records, envelopes := make([]ports.RecordID, len(batch)), make([][]byte, len(batch))
	for i, item := range batch {
		records[i], envelopes[i], s.sent[item.Record] = item.Record, item.Envelope, item.Envelope
	}
	seqs, err := s.relay.Append(ctx, s.pool, envelopes)
	if err != nil {
		return err
	}
	before := s.pushed
	reached, err := s.pull(ctx)
	switch {
	case err != nil:
		return err
	case reached < slices.Max(seqs):
		return ErrWithheld
	case s.pushed-before == int64(len(batch)):
		return nil
	}
	return s.unsealLost(ctx, records)
}

// unsealLost deals with records whose places in the log have passed without
// them. Sent again they would be duplicates, so they need new envelopes.
func (s *session) unsealLost(ctx context.Context, records []ports.RecordID) error {
	var lost int64
	err := s.Store.Update(ctx, func(tx ports.LocalTx) (err error) {
		lost, err = tx.OutboxWriter().Unseal(ctx, s.pool, records)
		return err
	})
	if err == nil && lost > 0 {
		return ErrWithheld
	}
	return err
}

var errUndrained = errors.New("an envelope of an earlier epoch may be in the relay's log")

// seal returns the oldest operations, each stored with an envelope of the
// current epoch.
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
	batch, err := s.oldest(ctx, tx)
	if err != nil {
		return nil, err
	}
	var sealed []ports.Outgoing
	previous := replica.OwnHead
	for i := range batch {
		item := &batch[i]
		if stored, err := envelope.Parse(item.Envelope); err != nil || stored.Epoch != key.Epoch {
			if err == nil && s.drained != key.Epoch {
				return nil, errUndrained
			}
			fresh, err := envelope.Seal(s.self.Signer, key, envelope.Header{Pool: s.pool, Time: s.Clock.Now(), Previous: previous}, item.Operation)
			if err != nil {
				return nil, err
			}
			item.Record, item.Envelope = fresh.ID, fresh.Bytes()
			sealed = append(sealed, *item)
		}
		previous = item.Record
	}
	return batch, tx.OutboxWriter().Seal(ctx, s.pool, sealed)
}

// oldest reads as many operations as one request takes.
func (s *session) oldest(ctx context.Context, view ports.LocalView) ([]ports.Outgoing, error) {
	sizes, err := view.Outbox().Sizes(ctx, s.pool, wire.MaxRecords)
	if err != nil {
		return nil, err
	}
	count, _ := ports.Fit(sizes, maxBatchBytes)
	return view.Outbox().Oldest(ctx, s.pool, int(count))
}
