package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// maxHealings keeps a relay that loses all it is given from holding a sync for ever.
const maxHealings = 3

// healing runs step, and again after giving the relay what step found missing.
func (s *session) healing(ctx context.Context, step func() error) error {
	err := s.explain(step())
	for try := 0; try < maxHealings && errors.Is(err, ErrRolledBack); try++ {
		if err = s.explain(s.heal(ctx)); err == nil {
			s.healed = true
			err = s.explain(step())
		}
	}
	if errors.Is(err, wire.ErrRemoved) {
		return s.noteRemoval(ctx)
	}
	return err
}

// noteRemoval takes the relay's word, since a removed device is shown no entry.
// That only stops sharing, and the next chain that the device reads undoes it.
func (s *session) noteRemoval(ctx context.Context) error {
	_, err := s.update(ctx, s.pool, func(_ ports.LocalTx, replica *ports.Replica) error {
		replica.Role = ports.Removed
		return nil
	})
	return cmp.Or(err, error(errRemoved))
}

func (s *session) heal(ctx context.Context) error {
	if err := s.healChain(ctx, ports.Graft{}); err != nil {
		return err
	}
	if _, err := s.readChain(ctx); err != nil {
		return err
	}
	if _, err := s.pull(ctx); !errors.Is(s.explain(err), ErrRolledBack) {
		return err
	}
	return s.healLog(ctx)
}

// healChain offers the relay this device's chain. The device cannot always ask
// how much is missing, so the first request reaches as far back as it can from
// the entry that made it a member or, for a replacement, from the head.
func (s *session) healChain(ctx context.Context, graft ports.Graft) error {
	entries := ports.Map(s.roster.entries, membership.Entry.Bytes)
	if len(entries) == 0 {
		return errPoolMissing
	}
	anchor := slices.IndexFunc(s.roster.entries, func(e membership.Entry) bool { return e.Subject == s.self.Key() }) + 1
	if graft.Replace {
		anchor = len(entries)
	}
	before := slices.Clone(entries[:anchor])
	slices.Reverse(before)
	for entries = entries[anchor-fitGraft(before):]; len(entries) > 0; entries = entries[len(graft.Entries):] {
		graft.Entries = entries[:fitGraft(entries)]
		err := s.relay.HealChain(ctx, s.pool, graft)
		for try := 0; try < maxSetbacks && errors.Is(err, wire.ErrChainMoved); try++ {
			err = s.relay.HealChain(ctx, s.pool, graft)
		}
		switch {
		case errors.Is(err, wire.ErrNotMember):
			return errPoolMissing
		case errors.Is(err, wire.ErrFork):
			return ErrFork
		case err != nil:
			return err
		}
	}
	return nil
}

func fitGraft(entries [][]byte) int {
	sizes := ports.Map(entries[:min(len(entries), wire.MaxGraftEntries)], func(entry []byte) int64 { return int64(len(entry)) })
	count, _ := ports.Fit(sizes, wire.MaxGraftBytes)
	return int(count)
}

// survey is a reading of the relay's log from its start. The stored cursor
// waits for its end, so that an interrupted healing is noticed and done again.
type survey struct {
	seen map[ports.RecordID]bool
	end  ports.Cursor
}

func (v *survey) take(p page) {
	for i := range p.arrivals {
		v.seen[p.arrivals[i].ID] = true
	}
	v.end = p.end
}

// healLog takes in the relay's log, and gives it the records that it lacks.
func (s *session) healLog(ctx context.Context) error {
	log := &survey{seen: map[ports.RecordID]bool{}}
	s.survey = log
	defer func() { s.survey = nil }()
	if _, err := s.pull(ctx); err != nil {
		return err
	}
	outline, err := s.outline(ctx)
	if err != nil {
		return err
	}
	lost := slices.DeleteFunc(outline, func(r ports.RecordOutline) bool {
		author, _ := s.roster.chain.Member(r.Author)
		return log.seen[r.ID] || !author.MayCount()
	})
	sent, err := s.refill(ctx, lost)
	if err != nil {
		return err
	}
	if _, err := s.pull(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(sent, func(id ports.RecordID) bool { return !log.seen[id] }) {
		return errLogRolledBack
	}
	_, err = s.update(ctx, s.pool, func(_ ports.LocalTx, replica *ports.Replica) error {
		replica.Cursor = log.end
		return nil
	})
	return err
}

// refill sends records in the order in which they came, and returns those sent.
func (s *session) refill(ctx context.Context, lost []ports.RecordOutline) (sent []ports.RecordID, _ error) {
	send := func(envelopes []envelope.Envelope) error {
		if len(envelopes) == 0 {
			return nil
		}
		sent = append(sent, ports.Map(envelopes, func(e envelope.Envelope) ports.RecordID { return e.ID })...)
		return s.relay.HealLog(ctx, s.pool, ports.Map(envelopes, envelope.Envelope.Bytes))
	}
	forgotten := map[ports.RecordID]envelope.Envelope{}
	err := s.eachArchived(ctx, lost, func(envelopes []envelope.Envelope) error {
		return send(slices.DeleteFunc(envelopes, func(e envelope.Envelope) bool {
			if !e.HasBody() {
				forgotten[e.ID] = e
			}
			return !e.HasBody()
		}))
	})
	if err != nil || len(forgotten) == 0 {
		return sent, err
	}
	// A record without a body is taken only behind its forget, which the relay may have.
	outline, err := s.outline(ctx)
	if err != nil {
		return nil, err
	}
	applied := slices.DeleteFunc(outline, func(r ports.RecordOutline) bool { return r.Standing != ports.StandingApplied })
	err = s.eachArchived(ctx, applied, func(envelopes []envelope.Envelope) error {
		for _, forget := range envelopes {
			asker, _ := s.roster.chain.Member(forget.Author)
			var named []envelope.Envelope
			for _, id := range forget.Forgets {
				if e, wanted := forgotten[id]; wanted && forget.HasBody() && e.YieldsTo(asker.Key, asker.HasOwned()) {
					named = append(named, e)
					delete(forgotten, id)
				}
			}
			for some := range slices.Chunk(named, wire.MaxRecords-1) {
				if err := send(append([]envelope.Envelope{forget}, some...)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return sent, err
}

// eachArchived calls visit outside any transaction, a batch at a time.
func (s *session) eachArchived(ctx context.Context, outline []ports.RecordOutline, visit func([]envelope.Envelope) error) error {
	return inBatches(outline, func(ids []ports.RecordID) error {
		var records []ports.ArchivedRecord
		if err := s.Store.View(ctx, func(view ports.LocalView) (err error) {
			records, err = view.Archive().Records(ctx, s.pool, ids)
			return err
		}); err != nil {
			return err
		}
		return visit(ports.Map(records, func(r ports.ArchivedRecord) envelope.Envelope { return parseArrival(r.Envelope, r.Seq).envelope }))
	})
}

// Relocation says where a pool is to be from now on, which may be where it is.
type Relocation struct {
	Pool  string // a name or an ID
	Relay ports.RelayAddress
	// Grant is a code; without one, the operator token is used. Only a relay that
	// lacks the pool needs either, or a replacement.
	Grant string
	// Replace puts this owner's chain in the place of one that contradicts it.
	Replace bool
}

// Relocate gives a relay the pool's chain, and makes it the pool's relay for
// this device. A sync then gives it the records.
func (d *Device) Relocate(ctx context.Context, to Relocation) (ports.PoolID, error) {
	s, err := d.openNamed(ctx, to.Pool)
	if err != nil {
		return ports.PoolID{}, err
	}
	address, err := d.Dialer.Check(to.Relay)
	if err != nil {
		return s.pool, err
	}
	address.AllowHTTP = address.AllowHTTP || address.URL == s.replica.Relay.URL && s.replica.Relay.AllowHTTP
	graft := ports.Graft{Replace: to.Replace}
	if grant, err := d.grant(to.Grant); err == nil {
		creation := grant.Authorize(s.pool, nil)
		graft.Grant, graft.Proof = creation.Grant, creation.Proof
	} else if !errors.Is(err, ErrGrantNeeded) {
		return s.pool, err
	} else if to.Replace {
		return s.pool, ErrGrantNeeded.Withf("replacing a relay's list of members takes a grant")
	}
	if s.relay, err = d.Dialer.Dial(address, s.self.Signer); err != nil {
		return s.pool, err
	}
	var refusal error
	if len(s.roster.entries) == 0 { // the database was lost too
		_, refusal = s.readChain(ctx)
	} else {
		refusal = s.healChain(ctx, graft)
	}
	if errors.Is(refusal, errPoolMissing) && len(graft.Proof) == 0 {
		return s.pool, ErrGrantNeeded.Withf("that relay does not have the pool, and creating it takes a grant")
	}
	// A fork is the pool itself, and is settled at its new place.
	if refusal != nil && !errors.Is(refusal, ErrFork) {
		return s.pool, refusal
	}
	_, err = d.update(ctx, s.pool, func(_ ports.LocalTx, replica *ports.Replica) error {
		replica.Relay = address
		return d.mark(*replica, nil)
	})
	return s.pool, cmp.Or(err, refusal)
}
