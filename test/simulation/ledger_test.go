package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// ledger makes the devices' requests, and remembers what they were promised.
type ledger struct {
	w *world

	mu sync.Mutex
	// signedAt is the devices' time. It begins in the past, and pruning pushes it on.
	signedAt time.Time
	sent     []*request
	records  map[ports.Seq][]byte
	head     ports.Seq
	rewrites map[ports.Seq]ports.Change
	entries  int
	offers   []ports.PublicKey
}

// request is signed once, and so may be accepted once.
type request struct {
	send     func(context.Context, *pool.Relay) error
	accepted bool
}

func newLedger(w *world) *ledger {
	return &ledger{
		w: w, signedAt: time.Now().Add(-2 * time.Minute), head: w.pool.head.Seq, entries: len(w.devices),
		records: map[ports.Seq][]byte{}, rewrites: map[ports.Seq]ports.Change{},
	}
}

func (l *ledger) locked(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	work()
}

// submit signs a new request. If send succeeds, it notes what that promises.
func (l *ledger) submit(p *process, device int, target wire.Target, body []byte, send func(context.Context, *pool.Relay, pool.Request) error) error {
	r := &request{}
	l.locked(func() {
		once := l.w.sign(l.w.devices[device].Signer, target, body, l.signedAt)
		r.send = func(ctx context.Context, relay *pool.Relay) error { return send(ctx, relay, once.open()) }
		l.sent = append(l.sent, r)
	})
	return l.send(p, r)
}

func (l *ledger) send(p *process, r *request) error {
	if err := r.send(l.w.t.Context(), p.relay); err != nil {
		return err
	}
	l.locked(func() {
		if r.accepted {
			l.w.t.Error("a nonce was accepted twice")
		}
		r.accepted = true
	})
	return nil
}

func (l *ledger) append(p *process, device int) error {
	id := l.w.pool.id
	sealed, err := envelope.Seal(l.w.devices[device].Signer, l.w.pool.key, envelope.Header{Pool: id, Time: time.Now()}, []byte("memory"))
	if err != nil {
		return err
	}
	body := wire.AppendFrames(nil, [][]byte{sealed.Bytes()})
	return l.submit(p, device, wire.AppendTarget(id), body, func(ctx context.Context, relay *pool.Relay, r pool.Request) error {
		seqs, err := relay.Append(ctx, id, r)
		if err != nil {
			return err
		}
		l.locked(func() {
			if other, taken := l.records[seqs[0]]; taken && !bytes.Equal(other, sealed.Bytes()) {
				l.w.t.Errorf("two records were acknowledged at sequence %d", seqs[0])
			}
			l.records[seqs[0]], l.head = sealed.Bytes(), max(l.head, seqs[0])
		})
		return nil
	})
}

func (l *ledger) pull(p *process, device int) error {
	id, after := l.w.pool.id, l.w.pool.head
	return l.submit(p, device, wire.PullTarget(id, after), nil, func(ctx context.Context, relay *pool.Relay, r pool.Request) error {
		var acknowledged ports.Seq
		l.locked(func() { acknowledged = l.head })
		return relay.Pull(ctx, id, after, r, func(page ports.Page) {
			if got := after.Seq + ports.Seq(len(page.Items)); got < acknowledged {
				l.w.t.Errorf("a pull ended at %d, after %d was acknowledged", got, acknowledged)
			}
		})
	})
}

func (l *ledger) extend(p *process) error {
	id, next := l.w.pool.id, 0
	l.locked(func() { next = min(l.entries, len(l.w.pool.entries)-1) })
	return l.submit(p, 0, wire.ExtendTarget(id), l.w.pool.entries[next].Bytes(), func(ctx context.Context, relay *pool.Relay, r pool.Request) error {
		err := relay.Extend(ctx, id, r)
		if err == nil {
			l.locked(func() { l.entries = max(l.entries, next+1) })
		}
		return err
	})
}

func (l *ledger) offer(p *process) error {
	id, at := l.w.pool.id, ports.PublicKey{}
	l.locked(func() { at = locator(firstOffers + len(l.sent)) })
	return l.submit(p, 0, wire.OfferTarget(id, at), nil, func(ctx context.Context, relay *pool.Relay, r pool.Request) error {
		_, err := relay.Offer(ctx, id, at, r)
		if err == nil {
			l.locked(func() { l.offers = append(l.offers, at) })
		}
		return err
	})
}

// resend repeats one of the earlier requests, whatever became of it.
func (l *ledger) resend(p *process, pick func(n int) int) error {
	var r *request
	l.locked(func() {
		if len(l.sent) > 0 {
			r = l.sent[pick(len(l.sent))]
		}
	})
	if r == nil {
		return nil
	}
	return l.send(p, r)
}

func rewritten(change ports.Change) []byte { return fmt.Append(nil, "rewritten at ", change) }

// rewrite replaces an old record's envelope, by a route that may be stale.
func (l *ledger) rewrite(p *process, at ports.Route, pick func(n int) int) error {
	ctx := l.w.t.Context()
	var record ports.Record
	l.locked(func() { record.Seq = l.head - ports.Seq(pick(int(l.head))) })
	db, err := p.shards.Get(ctx, at.Shard)
	if err != nil {
		return err
	}
	err = db.Pools().Update(ctx, l.w.pool.id, func(state ports.PoolState, tx ports.PoolTx) error {
		if err := fence.Check(state.Fence, at); err != nil {
			return err
		}
		state.Changes++
		record.Changed, record.Envelope = state.Changes, rewritten(state.Changes)
		return errors.Join(tx.RewriteRecord(ctx, record), tx.PutState(ctx, state))
	})
	if err == nil {
		l.locked(func() { l.rewrites[record.Seq] = max(l.rewrites[record.Seq], record.Changed) })
	}
	return err
}

// prune is a relay whose clock is so far ahead that it deletes nonces which the
// others would still accept. Only the buckets' marks then stop a replay.
func (l *ledger) prune(p *process, shard ports.ShardName) error {
	db, err := p.shards.Get(l.w.t.Context(), shard)
	if err != nil {
		return err
	}
	var before ports.Minute
	l.locked(func() {
		if l.signedAt.Before(time.Now().Add(2 * time.Minute)) {
			l.signedAt = l.signedAt.Add(time.Minute)
		}
		before = nonce.MinuteOf(l.signedAt)
	})
	_, err = db.Replay().Prune(l.w.t.Context(), 0, before, 1000)
	return err
}

// writeAll makes one write of each kind, all of which must succeed.
func (l *ledger) writeAll(p *process) {
	l.w.t.Helper()
	for device := range l.w.devices {
		l.w.must(l.append(p, device))
	}
	oldest := func(n int) int { return n - 1 }
	l.w.must(errors.Join(l.extend(p), l.offer(p), l.rewrite(p, l.w.ownership.routes[thePool], oldest), l.pull(p, 1)))
}

// audit holds a relay at rest to every promise.
func (l *ledger) audit(p *process) {
	t := l.w.t
	t.Helper()
	for _, r := range l.sent {
		if !r.accepted {
			continue
		}
		if err := l.send(p, r); err != nil && !errors.Is(err, wire.ErrReplayed) && !errors.Is(err, wire.ErrExpired) {
			t.Errorf("a replay was refused for another reason: %v", err)
		}
	}
	l.signedAt = l.signedAt.Add(time.Minute)
	l.writeAll(p)

	stored := l.w.contentsOn(l.w.ownership.routes[thePool].Shard)
	l.auditLog(stored)
	if len(stored.Entries) < l.entries || len(stored.Devices) != len(stored.Entries) || stored.state.Heads.Chain.Length != int64(len(stored.Entries)) {
		t.Errorf("%d entries were acknowledged; the pool has %d, and %d devices", l.entries, len(stored.Entries), len(stored.Devices))
	}
	for i, entry := range stored.Entries {
		if !bytes.Equal(entry.Entry, l.w.pool.entries[i].Bytes()) {
			t.Errorf("entry %d is not the one that was sent", i+1)
		}
	}
	for _, at := range l.offers {
		if !slices.ContainsFunc(stored.Offers, func(offer ports.Offer) bool { return offer.Locator == at }) {
			t.Errorf("the acknowledged offer %v is lost", at)
		}
	}
}

func (l *ledger) auditLog(stored contents) {
	t := l.w.t
	var head ports.Cursor
	for _, record := range stored.records {
		if head = wire.Advance(head, record.ID); record.Cursor != head {
			t.Fatalf("the log breaks at sequence %d", head.Seq)
		}
		want, known := l.records[head.Seq]
		if record.Changed != 0 {
			want, known = rewritten(record.Changed), true
		} else if head.Seq <= l.w.pool.head.Seq {
			want, known = firstEnvelope(head.Seq), true
		}
		if known && !bytes.Equal(record.Envelope, want) || record.Changed < l.rewrites[head.Seq] {
			t.Errorf("what was acknowledged at sequence %d is lost", head.Seq)
		}
	}
	if head.Seq < l.head || head != stored.state.Heads.Log {
		t.Errorf("the log ends at %d and its head is at %d, after %d was acknowledged", head.Seq, stored.state.Heads.Log.Seq, l.head)
	}
}
