package replica

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/ports"
)

// Why a record is not applied. The archive stores these.
const (
	reasonMalformed    ports.Code = "envelope_malformed"
	reasonForged       ports.Code = "envelope_forged"
	reasonOtherPool    ports.Code = "other_pool"
	reasonNotWriter    ports.Code = "author_may_not_write"
	reasonFormerWriter ports.Code = "former_writer"
	reasonNoBody       ports.Code = "body_missing"
	reasonUnknownEpoch ports.Code = "epoch_unknown"
	reasonNoKey        ports.Code = "no_key"
	reasonUnreadable   ports.Code = "unreadable"
	reasonUndecodable  ports.Code = "undecodable"
	reasonUnknownType  ports.Code = "unknown_operation"
)

// arrival is an envelope under examination. One that passes has no standing
// until its operation is applied.
type arrival struct {
	ports.ArchivedRecord
	envelope  envelope.Envelope
	operation []byte
}

func parseArrival(raw []byte, seq ports.Seq) arrival {
	a := arrival{ArchivedRecord: ports.ArchivedRecord{Seq: seq, Envelope: raw}}
	var err error
	if a.envelope, err = envelope.Parse(raw); err != nil {
		a.ID = ports.RecordID(ports.HashOf("tarn/v1/malformed-record", raw))
		a.Standing, a.Reason = ports.StandingForged, reasonMalformed
		return a
	}
	a.ID, a.Author, a.Previous = a.envelope.ID, a.envelope.Author, a.envelope.Previous
	return a
}

func (a *arrival) followsAnother() bool {
	return a.Standing != ports.StandingForged && a.Previous != ports.RecordID{}
}

// replaces reports whether a is worth more than a copy with this standing. An
// ID does not cover the body, so a damaged copy can share it with a sound one.
func (a *arrival) replaces(held ports.Standing) bool {
	return held == ports.StandingForged && a.Standing != ports.StandingForged ||
		held == ports.StandingQuarantined && a.Standing == ""
}

// judgeAll verifies and opens arrivals on all cores. Envelopes equal to those
// in sent are this device's own work.
func (r *roster) judgeAll(arrivals []arrival, sent map[ports.RecordID][]byte) {
	var workers sync.WaitGroup
	for share := range slices.Chunk(arrivals, 1+len(arrivals)/runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := range share {
				if a := &share[i]; a.Standing == "" {
					a.operation, a.Standing, a.Reason = r.judge(a.envelope, bytes.Equal(a.Envelope, sent[a.ID]))
				}
			}
		})
	}
	workers.Wait()
}

// judge returns an envelope's operation, or else why it does not count.
func (r *roster) judge(e envelope.Envelope, verified bool) ([]byte, ports.Standing, ports.Code) {
	author, _ := r.chain.Member(e.Author)
	key, held := r.keys[e.Epoch]
	switch {
	case e.Pool != r.chain.Pool:
		return nil, ports.StandingForged, reasonOtherPool
	case !verified && e.Verify() != nil:
		return nil, ports.StandingForged, reasonForged
	case !author.Role.CanWrite() && len(author.Manifest) == 0:
		return nil, ports.StandingQuarantined, reasonNotWriter
	case !author.Role.CanWrite():
		// It counts only if it leads to a head of the manifest, which is not checked here.
		return nil, ports.StandingPostponed, reasonFormerWriter
	case !e.HasBody():
		return nil, ports.StandingQuarantined, reasonNoBody
	case !held && !r.hasEntry(e.Epoch):
		return nil, ports.StandingQuarantined, reasonUnknownEpoch
	case !held:
		return nil, ports.StandingPostponed, reasonNoKey
	}
	operation, err := e.Open(key)
	if err != nil {
		return nil, ports.StandingQuarantined, reasonUnreadable
	}
	return operation, "", ""
}

// apply hands on the operations of the arrivals that passed, and archives all.
func (s *session) apply(ctx context.Context, tx ports.LocalTx, under *roster, arrivals []*arrival) error {
	var passed []*arrival
	var deliveries []ports.Delivery
	for _, a := range arrivals {
		if a.Standing == "" {
			passed = append(passed, a)
			deliveries = append(deliveries, ports.Delivery{Record: a.ID, Author: a.Author, Operation: a.operation, ByOwner: under.role(a.Author) == ports.Owner})
		}
	}
	outcomes, err := s.Applier.Apply(ctx, tx, s.pool, deliveries)
	if err != nil {
		return err
	}
	for i, a := range passed {
		switch outcomes[i] {
		case ports.Applied:
			a.Standing = ports.StandingApplied
		case ports.Postponed:
			a.Standing, a.Reason = ports.StandingPostponed, reasonUnknownType
		case ports.Undecodable:
			a.Standing, a.Reason = ports.StandingQuarantined, reasonUndecodable
		}
	}
	records := make([]ports.ArchivedRecord, len(arrivals))
	for i, a := range arrivals {
		if records[i] = a.ArchivedRecord; a.Standing == ports.StandingPostponed {
			records[i].Build = s.circumstances(under)
		}
	}
	if err := tx.ArchiveWriter().Put(ctx, s.pool, records); err != nil {
		return err
	}
	return s.bury(ctx, tx, arrivals, func(a *arrival) bool { return under.role(a.Author) == ports.Owner })
}

// circumstances names all that a postponement depends on: a later build may
// know the operation, and a later entry may bring the key.
func (s *session) circumstances(under *roster) ports.Build {
	return ports.Build(fmt.Sprintf("%s#%d", s.Build, under.chain.Head.Length))
}

// reconsiderAtOnce bounds memory, since a record may have 1 MiB.
const reconsiderAtOnce = 32

// reconsider offers again what was postponed in other circumstances.
func (s *session) reconsider(ctx context.Context) error {
	for {
		var records []ports.ArchivedRecord
		err := s.Store.View(ctx, func(view ports.LocalView) (err error) {
			records, err = view.Archive().Postponed(ctx, s.pool, s.circumstances(s.roster), reconsiderAtOnce)
			return err
		})
		if err != nil || len(records) == 0 {
			return err
		}
		arrivals, again := make([]arrival, len(records)), make([]*arrival, len(records))
		for i, record := range records {
			arrivals[i], again[i] = parseArrival(record.Envelope, record.Seq), &arrivals[i]
			arrivals[i].ID, arrivals[i].Orphan = record.ID, record.Orphan
		}
		s.roster.judgeAll(arrivals, nil)
		if err := s.Store.Update(ctx, func(tx ports.LocalTx) error { return s.apply(ctx, tx, s.roster, again) }); err != nil {
			return err
		}
		for _, a := range arrivals {
			if a.Standing == ports.StandingApplied {
				s.pulled++
			}
		}
	}
}
