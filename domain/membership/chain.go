package membership

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// ErrEntryRefused means that an entry breaks a rule of the chain.
var ErrEntryRefused = ports.NewError(ports.Denied, "entry_refused", "the chain entry is not allowed", "")

// Member is a device that a chain has added, and may since have removed.
type Member struct {
	Holder
	Role   ports.MemberRole
	Joined time.Time
	// Manifest holds the heads of the device's history when it last lost its
	// right to write. While it has none, only records that lead to them count.
	Manifest []ports.RecordID
	// OwnerManifest holds them from when it last ceased to be an owner. While it
	// is none, only records that lead to them count as an owner's.
	OwnerManifest []ports.RecordID

	wasWriter bool
}

// MayCount reports whether any record of the device counts, or may come to.
// Which ones do is known only to who has them all.
func (m Member) MayCount() bool {
	return m.wasWriter && (m.Role != ports.Removed || len(m.Manifest) > 0)
}

// HasOwned reports whether the device is an owner, or was one when it wrote something.
func (m Member) HasOwned() bool { return isOwner(m.Role) || len(m.OwnerManifest) > 0 }

// Chain is the state that a pool's entries add up to.
type Chain struct {
	Pool  ports.PoolID
	Head  ports.ChainHead
	Epoch ports.Hash // the hash of the entry that began the current epoch
	// RotationDue is set from a device's leaving until the next new key.
	RotationDue bool

	hashes   []ports.Hash // of the entries
	members  []Member     // in the order of joining
	places   map[ports.PublicKey]int
	spent    map[ports.PublicKey]bool // offers and recovery keys
	recovery *Holder
	// keepers have seen the recovery key: its maker, and each owner that it made.
	keepers []ports.PublicKey
}

// NewChain returns the chain that only the genesis of this pool can begin.
func NewChain(pool ports.PoolID) *Chain {
	return &Chain{Pool: pool, places: map[ports.PublicKey]int{}, spent: map[ports.PublicKey]bool{}}
}

// Clone returns a chain that can grow apart from c.
func (c *Chain) Clone() *Chain {
	clone := *c
	clone.members, clone.places, clone.spent = slices.Clone(c.members), maps.Clone(c.places), maps.Clone(c.spent)
	clone.hashes = slices.Clone(c.hashes)
	return &clone
}

// Passed reports whether the chain has, or once had, this head.
func (c *Chain) Passed(head ports.ChainHead) bool {
	return head.Length == 0 || head.Length <= c.Head.Length && c.hashes[head.Length-1] == head.Hash
}

// RecoveryKey returns the one in force. A pool may have none.
func (c *Chain) RecoveryKey() (ports.PublicKey, bool) {
	if c.recovery == nil {
		return ports.PublicKey{}, false
	}
	return c.recovery.Key, true
}

// IsKeeper reports whether a device has seen the recovery key, which must be
// replaced when another unseats it.
func (c *Chain) IsKeeper(device ports.PublicKey) bool { return slices.Contains(c.keepers, device) }

// Member returns what the chain knows of a device. A stranger has no role.
func (c *Chain) Member(device ports.PublicKey) (Member, bool) {
	if place, ok := c.places[device]; ok {
		return c.members[place], true
	}
	return Member{}, false
}

// Members returns every device ever added, in the order of joining.
func (c *Chain) Members() []Member { return slices.Clone(c.members) }

// OfferUsed reports whether an entry has named this invitation.
func (c *Chain) OfferUsed(locator ports.PublicKey) bool { return c.spent[locator] }

// Extend parses an entry and applies it.
func (c *Chain) Extend(raw []byte) (Entry, error) {
	entry, err := ParseEntry(raw)
	if err != nil {
		return Entry{}, err
	}
	return entry, c.Apply(entry)
}

// Apply adds an entry to the chain, or changes nothing and says why not.
func (c *Chain) Apply(e Entry) error {
	if e.PoolID() != c.Pool {
		return ErrEntryRefused.Withf("the chain entry belongs to another pool")
	}
	if e.Number != c.Head.Length+1 || e.Previous != c.Head.Hash {
		return wire.ErrChainMoved
	}
	if reason := c.objection(e); reason != "" {
		return ErrEntryRefused.Withf("chain entry %d is not allowed: %s", e.Number, reason)
	}
	c.recovery, c.keepers = c.recoveryAfter(e)
	if e.has(hasRecovery) {
		c.spent[e.recovery.Key] = true
	}
	if e.Action == Add {
		c.spent[e.Offer] = true
	}
	if e.has(hasNewcomer) {
		c.places[e.Subject] = len(c.members)
		c.members = append(c.members, Member{Holder: Holder{e.Subject, bytes.Clone(e.boxKey)}, Joined: e.Time})
	}
	if e.has(hasSubject) {
		subject := &c.members[c.places[e.Subject]]
		if endsWriting(subject.Role, e.Role) {
			subject.Manifest = e.manifest
		}
		if endsOwning(subject.Role, e.Role) {
			subject.OwnerManifest = e.manifest
		}
		subject.Role, subject.wasWriter = e.Role, subject.wasWriter || e.Role.CanWrite()
	}
	if e.has(hasEpoch) {
		c.Epoch, c.RotationDue = e.Hash, false
	} else if e.Action == Remove {
		c.RotationDue = true
	}
	c.Head, c.hashes = e.Head(), append(c.hashes, e.Hash)
	return nil
}

// recoveryAfter returns the recovery key and its keepers once e is applied. When
// a keeper steps down by itself, there is none until an owner makes another.
func (c *Chain) recoveryAfter(e Entry) (*Holder, []ports.PublicKey) {
	switch {
	case e.has(hasRecovery):
		return &Holder{e.recovery.Key, bytes.Clone(e.recovery.BoxKey)}, []ports.PublicKey{e.Signer}
	case c.unseatsKeeper(e):
		return nil, nil
	case e.Action == Recover:
		return c.recovery, append(slices.Clip(c.keepers), e.Subject)
	}
	return c.recovery, c.keepers
}

func (c *Chain) unseatsKeeper(e Entry) bool {
	return e.has(hasSubject) && e.Role != ports.Owner && c.IsKeeper(e.Subject)
}

// recipients lists, in order, whom e must wrap the key for: everyone who is to
// hold it and does not yet.
func (c *Chain) recipients(e Entry) []Holder {
	var holders []Holder
	if e.has(hasEpoch) {
		for _, member := range c.members {
			if member.Role.CanRead() && (e.Action != Remove || member.Key != e.Subject) {
				holders = append(holders, member.Holder)
			}
		}
	}
	if e.has(hasNewcomer) {
		holders = append(holders, Holder{e.Subject, e.boxKey})
	}
	if recovery, _ := c.recoveryAfter(e); recovery != nil && e.has(hasEpoch|hasRecovery) {
		holders = append(holders, *recovery)
	}
	return holders
}
