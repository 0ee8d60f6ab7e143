package replica

import (
	"cmp"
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

// storedRoster returns the database's roster, which is known unless another
// step or process has changed the chain.
func (s *session) storedRoster(ctx context.Context, view ports.LocalView, known *roster) (*roster, error) {
	replica, err := getReplica(ctx, view, s.pool)
	if err != nil || replica.Chain == known.chain.Head {
		return known, err
	}
	entries, err := view.Rosters().Entries(ctx, s.pool, 0)
	if err != nil {
		return known, err
	}
	return newRoster(s.pool).extended(s.self, entries)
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
	if !r.chain.Passed(held) {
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
	latest, heads, err := s.fetchChain(ctx, s.roster)
	if err != nil {
		return ports.Cursor{}, err
	}
	if latest.role(s.self.Key()) == "" {
		return ports.Cursor{}, wire.ErrNotMember
	}
	if latest == s.roster && s.replica.State == ports.ReplicaActive && s.replica.Role != ports.Removed {
		return heads.Log, nil
	}
	stored, err := s.update(ctx, s.pool, func(tx ports.LocalTx, replica *ports.Replica) error {
		if replica.State != ports.ReplicaActive {
			replica.State, replica.Problem = ports.ReplicaActive, nil
		}
		return s.adopt(ctx, tx, replica, latest)
	})
	if err != nil {
		return ports.Cursor{}, err
	}
	s.roster, s.replica = latest, stored
	return heads.Log, nil
}

// adopt stores a roster, and all that follows from it.
func (s *session) adopt(ctx context.Context, tx ports.LocalTx, replica *ports.Replica, latest *roster) error {
	held := replica.Chain.Length
	if err := cmp.Or(s.mark(*replica, nil), latest.store(ctx, tx, replica)); err != nil || held >= latest.chain.Head.Length {
		return err
	}
	counts, err := tx.Archive().Counts(ctx, s.pool)
	changesRights := func(e membership.Entry) bool { return e.Action != membership.Add && e.Action != membership.Rotate }
	if err == nil && (counts.Quarantined > 0 || slices.ContainsFunc(latest.entries[held:], changesRights)) {
		_, err = s.recount(ctx, tx, latest)
	}
	return err
}

func (s *session) fetchChain(ctx context.Context, latest *roster) (*roster, ports.Heads, error) {
	for {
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
		case latest.chain.Passed(theirs):
			err = ErrRolledBack.Withf("the relay was rolled back: it has %d of the pool's %d membership entries", theirs.Length, ours.Length)
		default:
			err = ErrFork
		}
		return nil, ports.Heads{}, err
	}
}

// extend makes the change that plan finds for the latest chain, until it finds none.
func (s *session) extend(ctx context.Context, plan func() (*membership.Change, error)) error {
	var refusal error
	for range maxSetbacks {
		// A refusal may only mean that another process made the change first.
		if _, err := s.readChain(ctx); err != nil {
			return err
		}
		planned := s.roster
		change, err := plan()
		switch {
		case err != nil, change == nil:
			return err
		case refusal != nil && !errors.Is(refusal, wire.ErrChainMoved):
			return refusal
		case s.roster != planned:
			continue
		}
		entry, err := s.roster.chain.Draft(s.self.Identity, s.roster.ring, s.Clock.Now(), *change)
		if err != nil {
			return err
		}
		if refusal = s.relay.Extend(ctx, s.pool, entry.Bytes()); refusal != nil && ports.Classify(refusal).Kind.Retryable() {
			return refusal
		}
	}
	return ErrUnsettled
}

// while plans one change for as long as it is needed.
func (s *session) while(needed func(*membership.Chain) bool, change membership.Change) func() (*membership.Change, error) {
	return func() (*membership.Change, error) {
		if !needed(s.roster.chain) {
			return nil, nil
		}
		return &change, nil
	}
}
