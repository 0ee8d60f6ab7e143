package replica

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// maxSetbacks bounds how often in a row a step starts over because the chain
// has moved, so that no relay can hold a sync for ever.
const maxSetbacks = 16

// roster is a verified chain, and what this device can open of it. It never
// changes, so goroutines may share it.
type roster struct {
	chain   *membership.Chain
	entries []membership.Entry
	ring    *membership.Keyring
	keys    map[ports.Hash]envelope.Key // by epoch
}

func newRoster(pool ports.PoolID) *roster {
	return &roster{chain: membership.NewChain(pool), ring: &membership.Keyring{}}
}

// extended returns the roster that follows from more entries.
func (r *roster) extended(self identity, more [][]byte) (*roster, error) {
	if len(more) == 0 {
		return r, nil
	}
	next := &roster{chain: r.chain.Clone(), entries: slices.Clone(r.entries), keys: map[ports.Hash]envelope.Key{}}
	for _, raw := range more {
		entry, err := next.chain.Extend(raw)
		if errors.Is(err, wire.ErrChainMoved) && entry.Number == next.chain.Head.Length+1 {
			return nil, ErrFork
		} else if err != nil {
			return nil, ErrChainInvalid.Withf("%s: %s", ErrChainInvalid, err)
		}
		next.entries = append(next.entries, entry)
	}
	next.ring = membership.OpenKeyring(self.Identity, next.entries)
	for _, entry := range next.entries {
		if key, ok := next.ring.RecordKey(entry.Hash); ok {
			next.keys[entry.Hash] = key
		}
	}
	return next, nil
}

// passes reports whether the chain once had this head.
func (r *roster) passes(head ports.ChainHead) bool {
	return head.Length == 0 || head.Length <= r.chain.Head.Length && r.entries[head.Length-1].Hash == head.Hash
}

func (r *roster) hasEntry(hash ports.Hash) bool {
	return slices.ContainsFunc(r.entries, func(entry membership.Entry) bool { return entry.Hash == hash })
}

func (r *roster) role(device ports.PublicKey) ports.MemberRole {
	member, _ := r.chain.Member(device)
	return member.Role
}

func (r *roster) peer(member membership.Member) ports.Peer {
	return ports.Peer{Key: member.Key, Name: r.ring.DeviceName(member.Key), Role: member.Role, Joined: member.Joined}
}

// newcomer returns the device that came in by an offer.
func (r *roster) newcomer(locator ports.PublicKey) (ports.Peer, bool) {
	for _, entry := range r.entries {
		if entry.Action == membership.Add && entry.Offer == locator {
			member, _ := r.chain.Member(entry.Subject)
			return r.peer(member), true
		}
	}
	return ports.Peer{}, false
}

// store brings replica, and the tables behind it, up to this roster.
func (r *roster) store(ctx context.Context, tx ports.LocalTx, replica *ports.Replica) error {
	held := replica.Chain
	if held.Length > r.chain.Head.Length {
		return nil // another process is ahead
	}
	if !r.passes(held) {
		return ErrFork
	}
	var entries [][]byte
	for _, entry := range r.entries[held.Length:] {
		entries = append(entries, entry.Bytes())
	}
	var peers []ports.Peer
	for _, member := range r.chain.Members() {
		peers = append(peers, r.peer(member))
	}
	replica.Chain, replica.Name, replica.Role = r.chain.Head, r.ring.PoolName, r.role(replica.Device)
	if err := tx.RosterWriter().AddEntries(ctx, replica.Pool, held.Length, entries); err != nil {
		return err
	}
	return tx.RosterWriter().PutPeers(ctx, replica.Pool, peers)
}

// readChain takes in the relay's chain, and returns where its log ended then. A
// chain that has this device makes the replica active.
func (s *session) readChain(ctx context.Context) (ports.Cursor, error) {
	latest, heads, err := s.fetchChain(ctx)
	if err != nil {
		return ports.Cursor{}, err
	}
	if latest.role(s.self.Key()) == "" {
		return ports.Cursor{}, wire.ErrNotMember
	}
	if latest == s.roster && s.replica.State == ports.ReplicaActive {
		return heads.Log, nil
	}
	stored, err := s.update(ctx, s.pool, func(tx ports.LocalTx, replica *ports.Replica) error {
		if replica.State != ports.ReplicaActive {
			replica.State, replica.Problem = ports.ReplicaActive, nil
		}
		return latest.store(ctx, tx, replica)
	})
	if err != nil {
		return ports.Cursor{}, err
	}
	s.roster, s.replica = latest, stored
	return heads.Log, nil
}

func (s *session) fetchChain(ctx context.Context) (*roster, ports.Heads, error) {
	for latest := s.roster; ; {
		page, err := s.relay.Chain(ctx, s.pool, latest.chain.Head.Length)
		if err == nil {
			latest, err = latest.extended(s.self, page.Items)
		}
		if err != nil {
			return nil, ports.Heads{}, err
		}
		switch ours, theirs := latest.chain.Head, page.Heads.Chain; {
		case theirs == ours:
			return latest, page.Heads, nil
		case theirs.Length > ours.Length && len(page.Items) > 0:
			continue
		case theirs.Length > ours.Length:
			err = ErrChainInvalid.Withf("the relay withholds the end of the list of members")
		case latest.passes(theirs):
			err = ErrRolledBack.Withf("the relay was rolled back: it has %d of the pool's %d membership entries", theirs.Length, ours.Length)
		default:
			err = ErrFork
		}
		return nil, ports.Heads{}, err
	}
}

// extend makes a change to the chain, for as long as it is needed.
func (s *session) extend(ctx context.Context, change membership.Change, needed func(*membership.Chain) bool) error {
	var refusal error
	for range maxSetbacks {
		// A refusal may only mean that another process made the change first.
		if _, err := s.readChain(ctx); err != nil || !needed(s.roster.chain) {
			return err
		}
		if refusal != nil && !errors.Is(refusal, wire.ErrChainMoved) {
			return refusal
		}
		entry, err := s.roster.chain.Draft(s.self.Identity, s.roster.ring, s.Clock.Now(), change)
		if err != nil {
			return err
		}
		if refusal = s.relay.Extend(ctx, s.pool, entry.Bytes()); refusal != nil && ports.Classify(refusal).Kind.Retryable() {
			return refusal
		}
	}
	return ErrUnsettled
}
