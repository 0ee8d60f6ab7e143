package pool

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/ports"
)

func forgetsAny(envelopes []envelope.Envelope) bool {
	return slices.ContainsFunc(envelopes, func(e envelope.Envelope) bool { return len(e.Forgets) > 0 })
}

// appendForgetting takes a transaction of its own, so that the forgets and the
// dropping of their bodies commit together.
func (r *Relay) appendForgetting(ctx context.Context, c *call, request appending) (seqs []ports.Seq, err error) {
	if err := r.spend(ctx, c); err != nil {
		return nil, err
	}
	err = r.update(ctx, c.pool, func(state ports.PoolState, tx ports.PoolTx) (err error) {
		log := tail{state: state}
		if log.roster, err = r.rosters.read(ctx, state, tx); err != nil {
			return err
		}
		if log.stored, err = tx.Find(ctx, ports.Map(request.envelopes, func(e envelope.Envelope) ports.RecordID { return e.ID })); err != nil {
			return err
		}
		request.route.Generation = state.Fence.Generation // update has checked the fence
		if seqs, err = log.append(c.Device, &request); err != nil || len(log.added) == 0 {
			return err
		}
		if err := tx.AddRecords(ctx, log.added); err != nil {
			return err
		}
		log.state.Changes++
		for i := range request.envelopes {
			// A duplicate had its effect, under the role that its author had then.
			if seqs[i] > state.Heads.Log.Seq {
				if err := log.dropBodies(ctx, tx, &request.envelopes[i]); err != nil {
					return err
				}
			}
		}
		return tx.PutState(ctx, log.state)
	})
	return seqs, err
}

func (t *tail) dropBodies(ctx context.Context, tx ports.PoolTx, forget *envelope.Envelope) error {
	if len(forget.Forgets) == 0 {
		return nil
	}
	asker := t.roster.devices[forget.Author]
	if !asker.Role.CanWrite() { // only a healer brings such a forget, and devices judge it
		return nil
	}
	seqs, err := tx.Find(ctx, forget.Forgets)
	if err != nil {
		return err
	}
	for id, seq := range seqs {
		records, err := tx.Records(ctx, seq-1, seq)
		if err != nil {
			return err
		}
		if len(records) == 0 || records[0].ID != id { // it is another pool's
			continue
		}
		stored, err := envelope.Parse(records[0].Envelope)
		if err != nil || !stored.HasBody() || !stored.YieldsTo(asker.Key, asker.Role == ports.Owner) {
			continue
		}
		records[0].Envelope, records[0].Changed = stored.WithoutBody(), t.state.Changes
		if err := tx.RewriteRecord(ctx, records[0]); err != nil {
			return err
		}
	}
	return nil
}
