package pool

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Append stores all of a member's envelopes or none, and returns their
// sequences once they are durable.
func (r *Relay) Append(ctx context.Context, pool ports.PoolID, request Request) ([]ports.Seq, error) {
	return r.takeRecords(ctx, pool, request, false)
}

func (r *Relay) takeRecords(ctx context.Context, pool ports.PoolID, request Request, healing bool) ([]ports.Seq, error) {
	c, err := r.admitMember(ctx, pool, request, wire.MaxRequestBytes)
	if err != nil {
		return nil, err
	}
	defer r.release(c)
	envelopes, refusal := parseEnvelopes(c, healing)
	if refusal == nil && healing {
		refusal = r.vetHealed(ctx, pool, envelopes)
	}
	if refusal != nil {
		if err := r.spend(ctx, c); err != nil {
			return nil, err
		}
		return nil, refusal
	}
	if forgetsAny(envelopes) {
		return r.appendForgetting(ctx, c, appending{envelopes: envelopes, healing: healing})
	}
	ctx, cancel := context.WithTimeout(ctx, route.Patience)
	defer cancel()
	var done outcome
	spent := false
	err = r.router.OnPool(ctx, pool, func(at ports.Route) error {
		records := &appending{at, envelopes, healing}
		if !spent {
			// In one database, the nonce and the records share a commit.
			if done, err = r.spendWith(ctx, c, records); err != nil {
				return err
			}
			if spent = true; done.appended {
				return done.appendErr
			}
		}
		done = r.commit(ctx, at.Shard, &task{call: c, append: records})
		return done.appendErr
	})
	if err == nil {
		r.news.announce(pool)
	}
	return done.seqs, err
}

func parseEnvelopes(c *call, healing bool) ([]envelope.Envelope, error) {
	frames, err := wire.ParseFrames(c.body)
	if err != nil {
		return nil, err
	}
	if len(frames) == 0 {
		return nil, wire.ErrMalformed.Withf("the request has no records")
	}
	envelopes := make([]envelope.Envelope, len(frames))
	for i, frame := range frames {
		e, err := envelope.Parse(frame)
		switch {
		case err != nil:
			return nil, err
		case e.Author != c.Device && !healing || e.Pool != c.pool:
			return nil, wire.ErrNotAuthor
		case !e.HasBody() && !healing:
			return nil, wire.ErrMalformed.Withf("record %d has no body", i+1)
		}
		envelopes[i] = e
	}
	return envelopes, nil
}

// spend durably uses up the call's nonce.
func (r *Relay) spend(ctx context.Context, c *call) error {
	ctx, cancel := context.WithTimeout(ctx, route.Patience)
	defer cancel()
	_, err := r.spendWith(ctx, c, nil)
	return err
}

// spendWith takes records along if the nonce's shard is theirs too.
func (r *Relay) spendWith(ctx context.Context, c *call, records *appending) (done outcome, err error) {
	spent := nonce.Of(c.Signature)
	err = r.router.OnBucket(ctx, spent.Bucket, func(at ports.Route) error {
		work := &task{call: c, spend: &spending{at, spent}}
		if records != nil && records.route.Shard == at.Shard {
			work.append = records
		}
		done = r.commit(ctx, at.Shard, work)
		return done.spendErr
	})
	return done, err
}

func (r *Relay) commit(ctx context.Context, shard ports.ShardName, work *task) outcome {
	c, store, err := r.committer(ctx, shard)
	if err != nil {
		return failed(err)
	}
	work.store = store
	return c.submit(ctx, work)
}

// errSkipped sends an append to a transaction that waits for its pool's lock.
var errSkipped = errors.New("the pool is locked")

// tail is a locked pool's log, as it grows within one batch.
type tail struct {
	state  ports.PoolState
	roster *roster
	stored map[ports.RecordID]ports.Seq
	added  []ports.Record
}

// append is the append rule. It refuses a request before it changes anything.
func (t *tail) append(author ports.PublicKey, request *appending) ([]ports.Seq, error) {
	if err := fence.Check(t.state.Fence, request.route); err != nil {
		return nil, err
	}
	needs := toWrite
	if request.healing {
		needs = toRead
	}
	if err := t.roster.authorize(author, needs); err != nil {
		return nil, err
	}
	for i := range request.envelopes {
		switch e := &request.envelopes[i]; {
		case e.Epoch == t.state.Epoch && !t.state.RotationDue, t.stored[e.ID] != 0, request.healing:
		case e.Epoch != t.state.Epoch:
			return nil, wire.ErrStaleEpoch
		default:
			return nil, wire.ErrRotationDue
		}
	}
	seqs := make([]ports.Seq, len(request.envelopes))
	for i := range request.envelopes {
		e := &request.envelopes[i]
		if seqs[i] = t.stored[e.ID]; seqs[i] != 0 {
			continue
		}
		head := wire.Advance(t.state.Heads.Log, e.ID)
		t.state.Heads.Log, t.stored[e.ID], seqs[i] = head, head.Seq, head.Seq
		t.added = append(t.added, ports.Record{Cursor: head, ID: e.ID, Envelope: e.Bytes()})
	}
	return seqs, nil
}
