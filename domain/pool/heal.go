package pool

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// HealLog appends envelopes that the relay has lost, from any member.
func (r *Relay) HealLog(ctx context.Context, pool ports.PoolID, request Request) error {
	_, err := r.takeRecords(ctx, pool, request, true)
	return err
}

// vetHealed does for envelopes what the request's signature does for an
// author's own. Whether a former writer's lead to its manifest shows only once
// every member has healed, so that is left to the devices.
func (r *Relay) vetHealed(ctx context.Context, pool ports.PoolID, envelopes []envelope.Envelope) error {
	chain, err := r.currentChain(ctx, pool)
	if err != nil {
		return err
	}
	var forget *envelope.Envelope // the last one so far
	var asker membership.Member
	for i := range envelopes {
		e := &envelopes[i]
		author, _ := chain.Member(e.Author)
		if !author.MayCount() || e.Verify() != nil {
			return wire.ErrNotAuthor.Withf("record %d is not signed by a writer of the pool", i+1)
		}
		if len(e.Forgets) > 0 && e.HasBody() {
			forget, asker = e, author
		} else if !e.HasBody() && (forget == nil || !slices.Contains(forget.Forgets, e.ID) || !e.YieldsTo(asker.Key, asker.HasOwned())) {
			return wire.ErrMalformed.Withf("record %d has no body, and follows no forget of it", i+1)
		}
	}
	return nil
}

// graft is a verified change to a pool's chain.
type graft struct {
	stored   ports.ChainHead // that it was verified against; zero if the pool is missing
	chain    *membership.Chain
	fresh    []membership.Entry
	replaces bool
	creation ports.Creation
}

// HealChain takes entries of any signer from a key that they leave a member.
// With a grant they may begin a missing pool, or, if an owner asks for it,
// replace those that they contradict.
func (r *Relay) HealChain(ctx context.Context, pool ports.PoolID, replace bool, request Request) error {
	// Anyone may send this much, so all of them together get one request's room.
	if room := request.Size; room < 0 || room > maxSmallBody {
		if room < 0 || room > wire.MaxRequestBytes {
			room = wire.MaxRequestBytes
		}
		if !r.grafts.TryAcquire(room) {
			return wire.ErrBusy
		}
		defer r.grafts.Release(room)
	}
	var g graft
	c, err := r.admitBearer(ctx, request, wire.MaxRequestBytes, func(c *call) (err error) {
		c.pool = pool
		g, err = r.verifyGraft(ctx, c, replace)
		return err
	})
	if err != nil {
		return err
	}
	switch {
	case g.stored.Length == 0:
		err = r.found(ctx, c, g.creation)
		g.stored, g.fresh = g.fresh[0].Head(), g.fresh[1:]
	case g.replaces:
		err = r.shards.Control().Update(ctx, func(tx ports.ControlTx) error { return r.spendGrant(ctx, tx, g.creation.Grant, pool) })
	}
	if err != nil || len(g.fresh) == 0 {
		return err
	}
	err = r.update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) error { return r.storeGraft(ctx, state, tx, c.Device, g) })
	if err == nil {
		r.log.WarnContext(ctx, "chain healed", "pool", pool, "entries", len(g.fresh), "replaced", g.replaces, "by", c.Device.DeviceID())
	}
	return err
}

// verifyGraft tells a key that the entries leave outside nothing of the pool,
// not even whether it is there.
func (r *Relay) verifyGraft(ctx context.Context, c *call, replace bool) (g graft, err error) {
	offered, err := wire.ParseGraft(c.body)
	if err != nil {
		return g, err
	}
	g.creation = ports.Creation{Genesis: offered.Entries[0], Grant: offered.Grant, Proof: offered.Proof}
	if g.chain, err = r.currentChain(ctx, c.pool); errors.Is(err, ports.ErrNoRow) {
		g.chain = membership.NewChain(c.pool)
	} else if err != nil {
		return g, err
	}
	g.stored = g.chain.Head
	for _, raw := range offered.Entries {
		entry, err := membership.ParseEntry(raw)
		if err != nil {
			return g, err
		}
		if len(g.fresh) > 0 || !g.chain.Passed(entry.Head()) {
			g.fresh = append(g.fresh, entry)
		}
	}
	if g.replaces = len(g.fresh) > 0 && g.fresh[0].Number <= g.stored.Length; g.replaces {
		g.chain = membership.NewChain(c.pool)
		if err := r.replay(ctx, g.chain, g.fresh[0].Number-1); err != nil {
			return g, err
		}
	}
	var refusal error
	for i := 0; refusal == nil && i < len(g.fresh); i++ {
		refusal = g.chain.Apply(g.fresh[i])
	}
	switch caller, known := g.chain.Member(c.Device); {
	case !known, g.stored.Length == 0 && len(offered.Proof) == 0:
		return g, wire.ErrNotMember
	case caller.Role == ports.Removed:
		return g, wire.ErrRemoved
	case refusal != nil:
		return g, refusal
	case g.replaces && !replace:
		return g, wire.ErrFork
	case g.replaces && caller.Role != ports.Owner:
		return g, wire.ErrRole
	case !g.replaces && g.stored.Length > 0:
		return g, nil
	case !wire.Authorizes(g.creation, c.pool):
		return g, wire.ErrGrantUnknown
	}
	return g, r.shards.Control().View(ctx, func(tx ports.ControlTx) error {
		_, err := usableGrant(ctx, tx, offered.Grant, c.pool, r.clock.Now())
		return err
	})
}

// spendGrant takes no receipt: the founder keeps that even after its removal.
func (r *Relay) spendGrant(ctx context.Context, tx ports.ControlTx, key ports.PublicKey, pool ports.PoolID) error {
	grant, err := tx.Grants.Get(ctx, key)
	if err != nil {
		return orIfMissing(err, wire.ErrGrantUnknown)
	}
	if refusal := grantRefusals[StateOf(grant, r.clock.Now())]; refusal != nil || grant.Operator {
		return refusal
	}
	grant.Pool = &pool
	return tx.Grants.Put(ctx, grant)
}

func (r *Relay) storeGraft(ctx context.Context, state ports.PoolState, tx ports.PoolTx, caller ports.PublicKey, g graft) error {
	if state.Heads.Chain != g.stored {
		return wire.ErrChainMoved
	}
	before, err := r.rosters.read(ctx, state, tx)
	if err != nil {
		return err
	}
	if !g.replaces {
		if before.devices[caller].Suspended {
			return wire.ErrSuspended
		}
		return storeEntries(ctx, state, tx, g.chain, g.fresh...)
	}
	for key, device := range before.devices {
		if member, _ := g.chain.Member(key); member.Role != device.Role || device.Suspended {
			state.Changes++
			if err := tx.PutDevice(ctx, ports.Device{Key: key, Role: member.Role, Changed: state.Changes}); err != nil {
				return err
			}
		}
	}
	return storeEntries(ctx, state, tx, g.chain, g.fresh...)
}
