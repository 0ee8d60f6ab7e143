package replica

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/ports"
)

// untilForget ends a batch before a forget that follows other operations. It may
// be about one of them, whose record is known only once the relay has returned it.
func (s *session) untilForget(batch []ports.Outgoing) []ports.Outgoing {
	others := false
	for i, item := range batch {
		forgets := len(s.Applier.Forgets(item.Operation)) > 0
		if forgets && others {
			return batch[:i]
		}
		others = others || !forgets || len(item.Envelope) > 0 // a withdrawn create keeps its envelope
	}
	return batch
}

// forgotten returns the records that an operation's header must name.
func (s *session) forgotten(ctx context.Context, view ports.LocalView, operation []byte) ([]ports.RecordID, error) {
	targets := s.Applier.Forgets(operation)
	if len(targets) == 0 {
		return nil, nil
	}
	records, err := view.Tombstones().Carriers(ctx, s.pool, targets)
	return records[:min(len(records), envelope.MaxForgets)], err
}

// bury drops the bodies that arrivals forget, and those of arrivals that were
// forgotten before. Only so does a record without a body leave the quarantine.
// The arrivals must be archived.
func (s *session) bury(ctx context.Context, tx ports.LocalTx, arrivals []*arrival, byOwner func(*arrival) bool) error {
	named := make([]ports.RecordID, 0, len(arrivals))
	for _, a := range arrivals {
		if named = append(named, a.ID); a.Standing != ports.StandingApplied {
			continue
		}
		for _, record := range a.envelope.Forgets {
			if err := tx.TombstoneWriter().Add(ctx, s.pool, ports.Tombstone{Record: record, Asker: a.Author, ByOwner: byOwner(a)}); err != nil {
				return err
			}
		}
		named = append(named, a.envelope.Forgets...)
	}
	stones, err := tx.Tombstones().On(ctx, s.pool, named)
	if err != nil {
		return err
	}
	for _, stone := range stones {
		raw, err := tx.Tombstones().Envelope(ctx, s.pool, stone.Record)
		if err != nil && !errors.Is(err, ports.ErrNoRow) {
			return err
		}
		if held, err := envelope.Parse(raw); err == nil && held.YieldsTo(stone.Asker, stone.ByOwner) {
			if err := tx.TombstoneWriter().Bury(ctx, s.pool, stone.Record, held.WithoutBody()); err != nil {
				return err
			}
		}
	}
	return nil
}
