package pool

import (
	"context"
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/fence"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// task is what one request wants of one database: a nonce spent, records
// appended, or both.
type task struct {
	*call
	spend  *spending
	append *appending

	store ports.BatchStore
	done  chan outcome
}

type spending struct {
	route ports.Route
	nonce ports.Nonce
}

type appending struct {
	route     ports.Route
	envelopes []envelope.Envelope
	healing   bool // they are verified, and of any author and epoch
}

// outcome is a task's answer. A nonce may be spent though its append is refused.
type outcome struct {
	spendErr  error
	appendErr error
	appended  bool // the append was decided, one way or the other
	seqs      []ports.Seq
}

func failed(err error) outcome { return outcome{spendErr: err, appendErr: err} }

// batch is the tasks of one transaction.
type batch struct {
	tasks    []*task
	wait     bool
	rosters  *rosters
	clock    ports.Clock
	outcomes []outcome
	// What it has decided to store.
	nonces, records int
}

// commit sets each task's outcome, none of them before it is durable.
func (b *batch) commit(ctx context.Context) error {
	b.outcomes = make([]outcome, len(b.tasks))
	// The newest task has the newest connection, if a shard's settings changed.
	err := b.tasks[len(b.tasks)-1].store.Commit(ctx, b.query(), b.decide)
	if err != nil {
		for i := range b.outcomes {
			b.outcomes[i] = failed(err)
		}
	}
	return err
}

func (b *batch) query() ports.BatchQuery {
	query := ports.BatchQuery{Wait: b.wait, Nonces: make([]ports.Nonce, 0, len(b.tasks))}
	pools := map[ports.PoolID]bool{}
	for _, j := range b.tasks {
		if j.spend != nil {
			query.Nonces = append(query.Nonces, j.spend.nonce)
		}
		if j.append == nil {
			continue
		}
		if !pools[j.pool] {
			pools[j.pool] = true
			query.Pools = append(query.Pools, j.pool)
		}
		for i := range j.append.envelopes {
			query.Records = append(query.Records, j.append.envelopes[i].ID)
		}
	}
	slices.SortFunc(query.Nonces, ports.Nonce.Compare)
	query.Nonces = slices.Compact(query.Nonces)
	return query
}

func (b *batch) decide(view ports.BatchView) (change ports.BatchChange, err error) {
	tails := make(map[ports.PoolID]*tail, len(view.Pools))
	for id, state := range view.Pools {
		tails[id] = &tail{state: state, stored: view.Stored}
		if state.Fence.Serving { // a fenced copy's devices may be half there
			if tails[id].roster, err = b.rosters.at(state, view.Devices); err != nil {
				return change, err
			}
		}
	}
	now := b.clock.Now()
	b.nonces, b.records = 0, 0
	for i, j := range b.tasks {
		result := &b.outcomes[i]
		if j.spend != nil {
			result.spendErr = nonce.Check(view.Buckets[j.spend.nonce.Bucket], j.spend.route, j.Created, now)
			if result.spendErr == nil && !view.Inserted[j.spend.nonce] {
				result.spendErr = wire.ErrReplayed
			}
			if result.spendErr != nil {
				continue
			}
			view.Inserted[j.spend.nonce] = false // a copy in this batch is a replay too
			b.nonces++
		}
		if j.append == nil {
			continue
		}
		result.appended = true
		switch log, locked := tails[j.pool]; {
		case locked:
			result.seqs, result.appendErr = log.append(j.Device, j.append)
		case b.wait:
			result.appendErr = fence.ErrClosed
		default:
			result.appendErr = errSkipped
		}
	}
	for unclaimed, inserted := range view.Inserted {
		if inserted {
			change.Refused = append(change.Refused, unclaimed)
		}
	}
	for id, log := range tails {
		if len(log.added) > 0 {
			change.Appends = append(change.Appends, ports.LogAppend{Pool: id, Records: log.added})
			b.records += len(log.added)
		}
	}
	return change, nil
}
