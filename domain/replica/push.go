package replica

import (
	"context"
	"slices"
	"sync"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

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
			waiting, err = view.Outbox().Sizes(ctx, s.pool, 0, 1)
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
		if err := s.extend(ctx, s.while(due, membership.Change{Action: membership.Rotate})); err != nil {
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
	var ahead sync.WaitGroup
	defer ahead.Wait()
	key := s.roster.keys[s.roster.chain.Epoch]
	ahead.Go(func() { s.drafts = s.draftAfter(ctx, key, batch[len(batch)-1]) })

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
