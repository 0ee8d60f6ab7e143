package pool

import (
	"bytes"
	"context"
	"errors"
	"math"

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
				if err := refuseRevoked(ctx, tx, entry); err != nil {
					return err
				}
				return storeEntries(ctx, state, tx, chain, entry)
			}
			stored, err := tx.Entries(ctx, entry.Number-1, min(entry.Number, state.Heads.Chain.Length))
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

// Suspend has the relay refuse a device for an owner, or serve it again. The
// device's history then stands still while the owner writes its manifest.
func (r *Relay) Suspend(ctx context.Context, pool ports.PoolID, key ports.PublicKey, suspended bool, request Request) error {
	return r.asMember(ctx, pool, request, 0, func(c *call) error {
		if key == c.Device {
			return wire.ErrMalformed.Withf("a device cannot suspend itself")
		}
		return r.update(ctx, pool, func(state ports.PoolState, tx ports.PoolTx) error {
			current, err := r.rosters.read(ctx, state, tx)
			if err != nil {
				return err
			}
			device := current.devices[key]
			if err := current.authorize(c.Device, toInvite); err != nil || !device.Role.CanRead() || device.Suspended == suspended {
				return err
			}
			state.Changes++
			device.Suspended, device.Changed = suspended, state.Changes
			if err := tx.PutDevice(ctx, device); err != nil {
				return err
			}
			return tx.PutState(ctx, state)
		})
	})
}

// currentChain returns the caller's own copy of a pool's chain.
func (r *Relay) currentChain(ctx context.Context, pool ports.PoolID) (*membership.Chain, error) {
	chain := membership.NewChain(pool)
	if cached, ok := r.chains.Get(pool); ok {
		chain = cached.Clone()
	}
	err := r.replay(ctx, chain, math.MaxInt64)
	if errors.Is(err, wire.ErrChainMoved) {
		chain = membership.NewChain(pool)
		err = r.replay(ctx, chain, math.MaxInt64)
	}
	if err != nil {
		return nil, err
	}
	r.chains.Add(pool, chain.Clone())
	return chain, nil
}

// replay extends chain by the stored entries, up to a length. It returns
// [wire.ErrChainMoved] if the stored chain has replaced this one.
func (r *Relay) replay(ctx context.Context, chain *membership.Chain, length int64) error {
	for {
		var entries []ports.ChainEntry
		var head ports.ChainHead
		err := r.view(ctx, chain.Pool, func(state ports.PoolState, view ports.PoolView) (err error) {
			head = state.Heads.Chain
			entries, err = view.Entries(ctx, chain.Head.Length, min(chain.Head.Length+replayStep, head.Length, length))
			return err
		})
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if _, err := chain.Extend(entry.Entry); errors.Is(err, wire.ErrChainMoved) {
				return err
			} else if err != nil {
				return ports.ErrInternal.Withf("entry %d of %s does not apply", entry.Number, chain.Pool).Wrap(err)
			}
		}
		if chain.Head == head || chain.Head.Length == length {
			return nil
		} else if len(entries) == 0 {
			return wire.ErrChainMoved
		}
	}
}

// storeEntries writes the entries that chain has just applied, and all that the
// relay derives from them.
func storeEntries(ctx context.Context, state ports.PoolState, tx ports.PoolTx, chain *membership.Chain, entries ...membership.Entry) error {
	for _, entry := range entries {
		state.Changes++
		if err := storeEntry(ctx, tx, entry, state.Changes); err != nil {
			return err
		}
	}
	state.Heads.Chain, state.Epoch, state.RotationDue = chain.Head, chain.Epoch, chain.RotationDue
	return tx.PutState(ctx, state)
}

func storeEntry(ctx context.Context, tx ports.PoolTx, entry membership.Entry, change ports.Change) error {
	err := tx.PutEntry(ctx, ports.ChainEntry{Number: entry.Number, Entry: entry.Bytes(), Changed: change})
	if err != nil || entry.Action == membership.Rotate {
		return err
	}
	err = tx.PutDevice(ctx, ports.Device{Key: entry.Subject, Role: entry.Role, Changed: change})
	if err != nil || entry.Action != membership.Add {
		return err
	}
	offer, err := tx.Offer(ctx, entry.Offer)
	if err != nil {
		return orIfMissing(err, nil)
	}
	offer.State, offer.Claimant, offer.Claim, offer.Changed = ports.OfferAccepted, entry.Subject, nil, change
	return tx.PutOffer(ctx, offer)
}
