package replica

import (
	"cmp"
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// vouching is what manifests say of a record. Its zero value means that nobody
// has looked.
type vouching struct{ checked, asWriter, asOwner bool }

func (s *session) outline(ctx context.Context) (outline []ports.RecordOutline, err error) {
	err = s.Store.View(ctx, func(view ports.LocalView) error {
		outline, err = view.Archive().Outline(ctx, s.pool)
		return err
	})
	return outline, err
}

// manifestOf returns the heads of a device's history. One that has branched
// past the limit keeps its latest branches.
func (s *session) manifestOf(ctx context.Context, device ports.PublicKey) ([]ports.RecordID, error) {
	outline, err := s.outline(ctx)
	outline = slices.DeleteFunc(outline, func(r ports.RecordOutline) bool { return r.Author != device })
	followed := make(map[ports.RecordID]bool, len(outline))
	for _, record := range outline {
		followed[record.Previous] = true
	}
	var heads []ports.RecordID
	for _, record := range outline {
		if !followed[record.ID] {
			heads = append(heads, record.ID)
		}
	}
	return heads[max(len(heads)-membership.MaxManifestHeads, 0):], err
}

// vouchings follows each manifest back through its subject's own records.
func (r *roster) vouchings(outline []ports.RecordOutline) map[ports.RecordID]vouching {
	places := make(map[ports.RecordID]int, len(outline))
	for i := range outline {
		places[outline[i].ID] = i
	}
	vouched := map[ports.RecordID]vouching{}
	follow := func(author ports.PublicKey, heads []ports.RecordID, mark func(*vouching)) {
		for _, id := range heads {
			for i, held := places[id]; held && outline[i].Author == author; i, held = places[outline[i].Previous] {
				before := vouched[outline[i].ID]
				after := before
				if mark(&after); after == before {
					break
				}
				vouched[outline[i].ID] = after
			}
		}
	}
	for _, member := range r.chain.Members() {
		follow(member.Key, member.Manifest, func(v *vouching) { v.asWriter = true })
		follow(member.Key, member.OwnerManifest, func(v *vouching) { v.asOwner = true })
	}
	return vouched
}

// recountBytes bounds the envelopes that are in memory at once.
const recountBytes = 4 << 20

// inBatches calls visit with a few of the outlined records at a time.
func inBatches(outline []ports.RecordOutline, visit func([]ports.RecordID) error) error {
	for batch := range slices.Chunk(outline, wire.MaxRecords) {
		for len(batch) > 0 {
			count, _ := ports.Fit(ports.Map(batch, func(r ports.RecordOutline) int64 { return r.Size }), recountBytes)
			if err := visit(ports.Map(batch[:count], func(r ports.RecordOutline) ports.RecordID { return r.ID })); err != nil {
				return err
			}
			batch = batch[count:]
		}
	}
	return nil
}

// recount makes the archive, and the memories, agree with what counts under a
// roster, and returns how many records it applied. It runs in the transaction
// that changes the chain, so no standing is ever that of an earlier one.
func (s *session) recount(ctx context.Context, tx ports.LocalTx, under *roster) (applied int64, err error) {
	outline, err := tx.Archive().Outline(ctx, s.pool)
	if err != nil {
		return 0, err
	}
	vouched := under.vouchings(outline)
	doubtful := slices.DeleteFunc(outline, func(r ports.RecordOutline) bool {
		counts := under.role(r.Author).CanWrite() || vouched[r.ID].asWriter
		excluded := r.Reason == reasonNotWriter
		return counts != excluded && r.Reason != reasonFormerWriter && r.Reason != reasonUnknownEpoch
	})
	err = inBatches(doubtful, func(ids []ports.RecordID) error {
		records, err := tx.Archive().Records(ctx, s.pool, ids)
		if err != nil {
			return err
		}
		count, err := s.rejudge(ctx, tx, under, records, vouched)
		applied += count
		return err
	})
	return applied, err
}

// rejudge gives archived records the standing that they have now.
func (s *session) rejudge(ctx context.Context, tx ports.LocalTx, under *roster, records []ports.ArchivedRecord, vouched map[ports.RecordID]vouching) (applied int64, _ error) {
	arrivals, again := make([]arrival, len(records)), make([]*arrival, len(records))
	verified := make(map[ports.RecordID][]byte, len(records))
	for i, record := range records {
		arrivals[i], again[i], verified[record.ID] = parseArrival(record.Envelope, record.Seq), &arrivals[i], record.Envelope
		a := again[i]
		a.ID, a.Orphan, a.vouching = record.ID, record.Orphan, vouched[record.ID]
		a.vouching.checked = true
	}
	under.judgeAll(arrivals, verified)
	var lapsed []ports.RecordID
	for i, a := range arrivals {
		// A device keeps what it wrote itself, as it keeps what it could not send.
		if records[i].Standing == ports.StandingApplied && a.Standing != "" && a.Author != s.self.Key() {
			lapsed = append(lapsed, a.ID)
		}
		if records[i].Standing == ports.StandingAbandoned && a.Standing == ports.StandingQuarantined {
			arrivals[i].Standing = ports.StandingAbandoned
		}
	}
	if len(lapsed) > 0 {
		if err := s.Applier.Retract(ctx, tx, s.pool, lapsed); err != nil {
			return 0, err
		}
	}
	err := s.apply(ctx, tx, under, again)
	for i, a := range arrivals {
		if a.Standing == ports.StandingApplied && records[i].Standing != ports.StandingApplied {
			applied++
		}
	}
	return applied, err
}

// reconsiderAtOnce bounds memory, since a record may have 1 MiB.
const reconsiderAtOnce = 32

// reconsider offers again what was postponed in other circumstances.
func (s *session) reconsider(ctx context.Context) error {
	var vouched map[ports.RecordID]vouching
	for {
		var records []ports.ArchivedRecord
		read := func(view ports.LocalView) (err error) {
			records, err = view.Archive().Postponed(ctx, s.pool, s.circumstances(s.roster), reconsiderAtOnce)
			return err
		}
		if err := s.Store.View(ctx, read); err != nil || len(records) == 0 {
			return err
		}
		var applied int64
		err := s.Store.Update(ctx, func(tx ports.LocalTx) error {
			current, err := s.storedRoster(ctx, tx, s.roster)
			if err != nil || current != s.roster {
				s.roster, vouched = cmp.Or(current, s.roster), nil
				return err
			}
			if err := read(tx); err != nil {
				return err
			}
			if slices.ContainsFunc(records, func(r ports.ArchivedRecord) bool { return r.Reason == reasonFormerWriter }) {
				vouched = nil
				applied, err = s.recount(ctx, tx, current)
				return err
			}
			if vouched == nil {
				outline, err := tx.Archive().Outline(ctx, s.pool)
				if err != nil {
					return err
				}
				vouched = current.vouchings(outline)
			}
			applied, err = s.rejudge(ctx, tx, current, records, vouched)
			return err
		})
		if err != nil {
			return err
		}
		s.pulled += applied
	}
}
