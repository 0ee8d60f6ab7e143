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

// SwitchBranch gives up this device's chain for the relay's, if that contradicts
// it, and returns how many entries it gave up. They may have removed a device,
// so only a person may ask for this. A sync then repeats this device's own
// removals, and shares again what it wrote under the lost keys.
func (d *Device) SwitchBranch(ctx context.Context, pool ports.PoolID) (dropped int64, err error) {
	s, err := d.reopen(ctx, pool)
	if err != nil {
		return 0, err
	}
	theirs, _, err := s.fetchChain(ctx, newRoster(pool))
	if errors.Is(err, wire.ErrNotMember) || err == nil && !theirs.role(s.self.Key()).CanRead() {
		return 0, ErrFork.Withf("the relay's list of members does not have this device").
			WithHint("run `tarn pool leave --local`, and ask an owner for a new invitation")
	} else if err != nil {
		return 0, err
	}
	_, err = d.update(ctx, pool, func(tx ports.LocalTx, replica *ports.Replica) error {
		ours, err := s.storedRoster(ctx, tx, s.roster)
		if err != nil || ours.chain.Passed(theirs.chain.Head) || theirs.chain.Passed(ours.chain.Head) {
			return err
		}
		lost := slices.DeleteFunc(slices.Clone(ours.entries), func(e membership.Entry) bool { return theirs.chain.Passed(e.Head()) })
		dropped = int64(len(lost))
		if err := d.mark(*replica, func(pending map[ports.PublicKey]ports.MemberRole) {
			for _, entry := range lost {
				if entry.Action == membership.Remove && entry.Signer == s.self.Key() {
					pending[entry.Subject] = ports.Removed
				}
			}
		}); err != nil {
			return err
		}
		if err := tx.RosterWriter().ClearEntries(ctx, pool); err != nil {
			return err
		}
		replica.Chain, replica.Problem = ports.ChainHead{}, nil
		if err := theirs.store(ctx, tx, replica); err != nil {
			return err
		}
		if err := s.dropEpochs(ctx, tx, ours, theirs); err != nil {
			return err
		}
		_, err = s.recount(ctx, tx, theirs)
		return err
	})
	return dropped, err
}

// dropEpochs takes back the records whose keys only the lost branch has, and
// queues this device's own again.
func (s *session) dropEpochs(ctx context.Context, tx ports.LocalTx, lost, kept *roster) error {
	outline, err := tx.Archive().Outline(ctx, s.pool)
	if err != nil {
		return err
	}
	vouched := kept.vouchings(outline)
	return inBatches(outline, func(ids []ports.RecordID) error {
		records, err := tx.Archive().Records(ctx, s.pool, ids)
		if err != nil {
			return err
		}
		var own [][]byte
		records = slices.DeleteFunc(records, func(record ports.ArchivedRecord) bool {
			e, err := envelope.Parse(record.Envelope)
			if err != nil || kept.hasEntry(e.Epoch) {
				return true
			}
			if key, held := lost.keys[e.Epoch]; held && e.Author == s.self.Key() {
				if operation, err := e.Open(key); err == nil {
					own = append(own, operation)
				}
			}
			return false
		})
		if len(own) > 0 {
			if err := tx.OutboxWriter().Add(ctx, s.pool, own); err != nil {
				return err
			}
		}
		if len(records) > 0 {
			_, err = s.rejudge(ctx, tx, kept, records, vouched)
		}
		return err
	})
}

// Abandon takes out of quarantine the records whose keys the pool's chain does not
// have, which a fork's losing branch leaves in the log, and counts them. They stay
// in the archive, and count again should their branch return.
func (d *Device) Abandon(ctx context.Context, pool ports.PoolID) (abandoned int, err error) {
	s, err := d.reopen(ctx, pool)
	if err != nil {
		return 0, err
	}
	err = d.Store.Update(ctx, func(tx ports.LocalTx) error {
		kept, err := s.storedRoster(ctx, tx, s.roster)
		if err != nil {
			return err
		}
		outline, err := tx.Archive().Outline(ctx, pool)
		if err != nil {
			return err
		}
		quarantined := slices.DeleteFunc(outline, func(r ports.RecordOutline) bool { return r.Standing != ports.StandingQuarantined })
		return inBatches(quarantined, func(ids []ports.RecordID) error {
			records, err := tx.Archive().Records(ctx, pool, ids)
			if err != nil {
				return err
			}
			records = slices.DeleteFunc(records, func(record ports.ArchivedRecord) bool {
				e, err := envelope.Parse(record.Envelope)
				return err != nil || kept.hasEntry(e.Epoch)
			})
			for i := range records {
				records[i].Standing = ports.StandingAbandoned
			}
			abandoned += len(records)
			return tx.ArchiveWriter().Put(ctx, pool, records)
		})
	})
	return abandoned, err
}
