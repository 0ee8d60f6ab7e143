package pool

import (
	"bytes"
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// An entry may be 2 MiB, so a chain is replayed a few at a time.
const replayStep = 8

// Extend appends a member's entry to its pool's chain, if the chain's rules allow it.
func (r *Relay) Extend(ctx context.Context, pool ports.PoolID, request Request) error {
	return r.asMember(ctx, pool, request, wire.MaxEntryBytes, func(c *call) error {
		entry, err := membership.ParseEntry(c.body)
		if err != nil {
			return err
		}
		if entry.Signer != c.Device {
			return wire.ErrNotAuthor
		}
		// Signatures are checked outside the lock, and only the head under it.
		chain, err := r.currentChain(ctx, pool)
		if err != nil {
			return err
		}
		refusal := chain.Apply(entry)
		err = r.update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) error {
			if err := r.rosters.authorize(ctx, state, tx, c.Device, toRead); err != nil {
				return err
			}
			if refusal == nil && state.Heads.Chain.Hash == entry.Previous {
				return storeEntry(ctx, state, tx, chain, entry)
			}
			stored, err := tx.Entries(ctx, entry.Number-1, entry.Number)
			switch {
			case err != nil:
				return err
			case len(stored) == 1 && bytes.Equal(stored[0].Entry, entry.Bytes()):
				return nil // a retry
			case refusal != nil:
				return refusal
			}
			return wire.ErrChainMoved
		})
		if err == nil {
			r.log.InfoContext(ctx, "chain extended", "pool", pool, "entry", entry.Number, "by", c.Device.DeviceID())
		}
		return err
	})
}

// currentChain returns the caller's own copy of a pool's chain.
func (r *Relay) currentChain(ctx context.Context, pool ports.PoolID) (*membership.Chain, error) {
	chain := membership.NewChain(pool)
	if cached, ok := r.chains.Get(pool); ok {
		chain = cached.Clone()
	}
	for caughtUp := false; !caughtUp; {
		var entries []ports.ChainEntry
		err := r.view(ctx, pool, func(state ports.PoolState, view ports.PoolView) (err error) {
			caughtUp = state.Heads.Chain.Length <= chain.Head.Length+replayStep
			entries, err = view.Entries(ctx, chain.Head.Length, chain.Head.Length+replayStep)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if _, err := chain.Extend(entry.Entry); err != nil {
				r.chains.Remove(pool)
				return nil, ports.ErrInternal.Withf("entry %d of %s does not apply", entry.Number, pool).Wrap(err)
			}
		}
		caughtUp = caughtUp || len(entries) == 0
	}
	r.chains.Add(pool, chain.Clone())
	return chain, nil
}

// storeEntry writes the entry that chain has just applied, and all that the
// relay derives from it.
func storeEntry(ctx context.Context, state ports.PoolState, tx ports.PoolTx, chain *membership.Chain, entry membership.Entry) error {
	state.Changes++
	state.Heads.Chain, state.Epoch, state.RotationDue = chain.Head, chain.Epoch, chain.RotationDue
	if err := tx.PutEntry(ctx, ports.ChainEntry{Number: entry.Number, Entry: entry.Bytes(), Changed: state.Changes}); err != nil {
		return err
	}
	if entry.Action != membership.Rotate {
		if err := tx.PutDevice(ctx, ports.Device{Key: entry.Subject, Role: entry.Role, Changed: state.Changes}); err != nil {
			return err
		}
	}
	if entry.Action == membership.Add {
		offer, err := tx.Offer(ctx, entry.Offer)
		if err == nil {
			offer.State, offer.Claimant, offer.Claim, offer.Changed = ports.OfferAccepted, entry.Subject, nil, state.Changes
			err = tx.PutOffer(ctx, offer)
		}
		if err != nil && !errors.Is(err, ports.ErrNoRow) {
			return err
		}
	}
	return tx.PutState(ctx, state)
}
