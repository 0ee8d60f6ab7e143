package replica

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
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
	vouching  vouching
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
		(held == ports.StandingQuarantined || held == ports.StandingAbandoned) && a.Standing == ""
}

// judgeAll verifies and opens arrivals on all cores. Envelopes equal to those
// in sent are this device's own work.
func (r *roster) judgeAll(arrivals []arrival, sent map[ports.RecordID][]byte) {
	var workers sync.WaitGroup
	for share := range slices.Chunk(arrivals, 1+len(arrivals)/runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := range share {
				if a := &share[i]; a.Standing == "" {
					a.operation, a.Standing, a.Reason = r.judge(a.envelope, a.vouching, bytes.Equal(a.Envelope, sent[a.ID]))
				}
			}
		})
	}
	workers.Wait()
}

// judge returns an envelope's operation, or else why it does not count.
func (r *roster) judge(e envelope.Envelope, vouched vouching, verified bool) ([]byte, ports.Standing, ports.Code) {
	author, _ := r.chain.Member(e.Author)
	key, held := r.keys[e.Epoch]
	switch {
	case e.Pool != r.chain.Pool:
		return nil, ports.StandingForged, reasonOtherPool
	case !verified && e.Verify() != nil:
		return nil, ports.StandingForged, reasonForged
	case !vouched.checked && restsOnManifest(author, e):
		return nil, ports.StandingPostponed, reasonFormerWriter
	case !author.Role.CanWrite() && !vouched.asWriter:
		return nil, ports.StandingQuarantined, reasonNotWriter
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

// byOwner reports whether an arrival may forget what others wrote.
func (r *roster) byOwner(a *arrival) bool {
	return r.role(a.Author) == ports.Owner || a.vouching.asOwner
}

// restsOnManifest reports whether a record needs a right that its author has
// lost. Only its later records show whether it still had it.
func restsOnManifest(author membership.Member, e envelope.Envelope) bool {
	return !author.Role.CanWrite() && len(author.Manifest) > 0 ||
		author.Role != ports.Owner && len(author.OwnerManifest) > 0 && len(e.Forgets) > 0
}

// apply hands on the operations of the arrivals that passed, and archives all.
func (s *session) apply(ctx context.Context, tx ports.LocalTx, under *roster, arrivals []*arrival) error {
	var passed []*arrival
	var deliveries []ports.Delivery
	for _, a := range arrivals {
		if a.Standing == "" {
			passed = append(passed, a)
			deliveries = append(deliveries, ports.Delivery{Record: a.ID, Author: a.Author, Operation: a.operation, ByOwner: under.byOwner(a)})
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
		if records[i] = a.ArchivedRecord; a.Standing == ports.StandingPostponed && a.Reason != reasonFormerWriter {
			records[i].Build = s.circumstances(under)
		}
	}
	if err := tx.ArchiveWriter().Put(ctx, s.pool, records); err != nil {
		return err
	}
	return s.bury(ctx, tx, arrivals, under.byOwner)
}

// circumstances names all that a postponement depends on: a later build may
// know the operation, and a later entry may bring the key.
func (s *session) circumstances(under *roster) ports.Build {
	return ports.Build(fmt.Sprintf("%s#%d", s.Build, under.chain.Head.Length))
}
