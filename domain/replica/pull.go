package replica

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// page is a run of the log on its way into the database.
type page struct {
	arrivals []arrival
	roster   *roster // at least as new as every arrival
	end      ports.Cursor
	// addsUp says that the arrivals give the digest that the relay names.
	addsUp bool
}

// pull takes in the log up to its head, and returns the sequence reached. One
// page is fetched while the last is verified and the one before is committed.
func (s *session) pull(ctx context.Context) (ports.Seq, error) {
	var reached ports.Cursor
	if err := s.Store.View(ctx, func(view ports.LocalView) error {
		replica, err := getReplica(ctx, view, s.pool)
		reached = replica.Cursor
		return err
	}); err != nil {
		return 0, err
	}
	if s.survey != nil {
		reached = s.survey.end
	}
	epoch := s.roster.chain.Epoch
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	fetched, judged, gathered := make(chan page), make(chan page), make(chan page)
	var fetchErr, commitErr error
	go func(from ports.Cursor) {
		defer close(fetched)
		fetchErr = s.fetch(ctx, from, fetched)
	}(reached)
	go func() {
		defer close(judged)
		for p := range fetched {
			p.roster.judgeAll(p.arrivals, s.sent)
			judged <- p
		}
	}()
	go gather(judged, gathered)
	for p := range gathered {
		if commitErr != nil {
			continue // until all goroutines have ended
		}
		if commitErr = s.commit(ctx, p); commitErr != nil {
			cancel()
		}
		reached = p.end
	}
	if commitErr != nil {
		return 0, commitErr
	}
	if fetchErr == nil {
		s.drained = epoch
	}
	return reached.Seq, fetchErr
}

func (s *session) fetch(ctx context.Context, from ports.Cursor, pages chan<- page) error {
	for {
		fetched, err := s.relay.Pull(ctx, s.pool, from)
		if err != nil {
			return err
		}
		if fetched.Heads.Chain != s.roster.chain.Head {
			if _, err := s.readChain(ctx); err != nil {
				return err
			}
		}
		head := fetched.Heads.Log
		switch {
		case head.Seq <= from.Seq && head != from:
			return errLogRolledBack
		case head == from:
			return nil
		case len(fetched.Items) == 0:
			return ErrWithheld.Withf("the relay does not return records that it says it has")
		}
		p := page{roster: s.roster, arrivals: make([]arrival, len(fetched.Items))}
		for i, raw := range fetched.Items {
			p.arrivals[i] = parseArrival(raw, from.Seq+1)
			from = wire.Advance(from, p.arrivals[i].ID)
		}
		p.end = ports.Cursor{Seq: from.Seq, Digest: fetched.Digest}
		if p.end.Seq >= head.Seq && p.end != head {
			return ErrLogDamaged
		}
		p.addsUp, from = from == p.end, p.end
		pages <- p
		if from == head {
			return nil
		}
	}
}

// commit stores a page's records, their operations and the cursor together.
func (s *session) commit(ctx context.Context, p page) error {
	// A forged record has another ID than the one that the relay added up. It is
	// quarantined and shown, and must not hold up the log behind it.
	if !p.addsUp && !slices.ContainsFunc(p.arrivals, func(a arrival) bool { return a.Standing == ports.StandingForged }) {
		return ErrLogDamaged
	}
	var pushed, pulled int64
	_, err := s.update(ctx, s.pool, func(tx ports.LocalTx, replica *ports.Replica) error {
		if err := s.keepUp(ctx, tx, &p); err != nil {
			return err
		}
		fresh, err := s.news(ctx, tx, p.arrivals)
		if err != nil {
			return err
		}
		if err := s.apply(ctx, tx, p.roster, fresh); err != nil {
			return err
		}
		var own []ports.RecordID
		for _, a := range fresh {
			if a.Standing == ports.StandingApplied {
				pulled++
			}
			if a.Author == replica.Device && a.Standing != ports.StandingForged && a.envelope.HasBody() {
				own, replica.OwnHead = append(own, a.ID), a.ID
			}
		}
		if s.survey == nil && p.end.Seq > replica.Cursor.Seq { // another process may be ahead
			replica.Cursor = p.end
		}
		pushed, err = tx.OutboxWriter().Remove(ctx, s.pool, own)
		return err
	})
	if err != nil {
		return err
	}
	s.pushed, s.pulled = s.pushed+pushed, s.pulled+max(pulled-pushed, 0)
	if s.meter.advance(len(p.arrivals)); s.survey != nil {
		s.survey.take(p)
	}
	return nil
}

// keepUp judges a page again if the chain has changed while it was under way.
func (s *session) keepUp(ctx context.Context, view ports.LocalView, p *page) error {
	current, err := s.storedRoster(ctx, view, p.roster)
	if err != nil || current == p.roster {
		return err
	}
	for i, a := range p.arrivals {
		p.arrivals[i] = parseArrival(a.Envelope, a.Seq)
	}
	p.roster = current
	current.judgeAll(p.arrivals, nil)
	return nil
}

// news returns each arrival that the archive lacks, or holds a worse copy of,
// once, and marks those whose previous record is missing.
func (s *session) news(ctx context.Context, view ports.LocalView, arrivals []arrival) ([]*arrival, error) {
	best := make(map[ports.RecordID]*arrival, len(arrivals))
	wanted := make([]ports.RecordID, 0, len(arrivals))
	for i := range arrivals {
		if a := &arrivals[i]; best[a.ID] == nil || a.replaces(best[a.ID].Standing) {
			best[a.ID] = a
			wanted = append(wanted, a.ID)
		}
	}
	for _, a := range best {
		if a.followsAnother() && best[a.Previous] == nil {
			wanted = append(wanted, a.Previous)
		}
	}
	held, err := view.Archive().Standings(ctx, s.pool, wanted)
	if err != nil {
		return nil, err
	}
	fresh := make([]*arrival, 0, len(best))
	for i := range arrivals {
		if a := &arrivals[i]; best[a.ID] == a && (held[a.ID] == "" || a.replaces(held[a.ID])) {
			a.Orphan = a.followsAnother() && best[a.Previous] == nil && held[a.Previous] == ""
			fresh = append(fresh, a)
		}
	}
	return fresh, nil
}
