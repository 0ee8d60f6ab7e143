package membership

import (
	"slices"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// objection returns the rule that e breaks, or "".
func (c *Chain) objection(e Entry) string {
	subject, known := c.Member(e.Subject)
	switch {
	case !c.entitles(e):
		return "its signer may not do that"
	case e.parts != c.partsOf(e):
		return "it does not have the parts that its action needs"
	case e.has(hasSubject) && (e.Role == ports.Removed) != (e.Action == Remove),
		(e.Action == Genesis || e.Action == Recover) && e.Role != ports.Owner:
		return "its action cannot give that role"
	case e.has(hasNewcomer) && c.Knows(e.Subject),
		e.has(hasRecovery) && (c.Knows(e.recovery.Key) || e.recovery.Key == e.Subject):
		return "a key cannot enter the pool twice"
	case e.has(hasNewcomer) && c.count(ports.MemberRole.CanRead) >= wire.MaxDevices:
		return "the pool has 1,000 devices"
	case e.Action == Add && (c.spent[e.Offer] || e.Offer == ports.PublicKey{}):
		return "it names no unused invitation"
	case e.has(hasSubject) && !e.has(hasNewcomer) && (!known || !subject.Role.CanRead() || subject.Role == e.Role):
		return "the device is no member, or has that role"
	case e.has(hasSubject) && subject.Role == ports.Owner && c.count(isOwner) == 1:
		return "a pool keeps its last owner"
	case !slices.EqualFunc(e.wraps, c.recipients(e), func(w wrap, h Holder) bool { return w.holder == h.Key }):
		return "it does not wrap the key for exactly those who need it"
	}
	return ""
}

// entitles reports whether e's signer may take e's action.
func (c *Chain) entitles(e Entry) bool {
	signer, _ := c.Member(e.Signer)
	switch e.Action {
	case Genesis:
		return e.Number == 1 && e.Subject == e.Signer && e.Pool == ports.PoolID{}
	case Add, ChangeRole:
		return isOwner(signer.Role)
	case Remove:
		return isOwner(signer.Role) || e.Subject == e.Signer
	case Rotate:
		return isOwner(signer.Role) || signer.Role.CanWrite() && !e.has(hasRecovery)
	case Recover:
		return c.recovery != nil && e.Signer == c.recovery.Key
	}
	return false
}

// partsOf returns the parts that an entry with e's action, signer, subject and
// role must have. Only a rotation has a choice: it may bring a recovery key.
func (c *Chain) partsOf(e Entry) parts {
	subject, known := c.Member(e.Subject)
	switch e.Action {
	case Genesis:
		return hasSubject | hasNewcomer | hasEpoch | hasRecovery | hasPoolName
	case Add:
		return hasSubject | hasNewcomer
	case Recover:
		return hasSubject | when(!known, hasNewcomer)
	case Rotate:
		return hasEpoch | e.parts&hasRecovery
	case ChangeRole, Remove:
		// A device that steps down must not choose the keys that follow it.
		byAnother := e.Signer != e.Subject
		return hasSubject |
			when(NeedsManifest(subject.Role, e.Role), hasManifest) |
			when(byAnother && e.Action == Remove, hasEpoch) |
			when(byAnother && c.unseatsKeeper(e), hasRecovery)
	}
	return 0
}

func when(condition bool, part parts) parts {
	if condition {
		return part
	}
	return 0
}

// Knows reports whether the chain has had this device key, recovery key or locator.
func (c *Chain) Knows(key ports.PublicKey) bool {
	_, member := c.places[key]
	return member || c.spent[key]
}

func (c *Chain) count(matches func(ports.MemberRole) bool) (n int) {
	for _, member := range c.members {
		if matches(member.Role) {
			n++
		}
	}
	return n
}

func isOwner(role ports.MemberRole) bool { return role == ports.Owner }

// NeedsManifest reports whether a change of role ends a right.
func NeedsManifest(from, to ports.MemberRole) bool {
	return endsWriting(from, to) || endsOwning(from, to)
}

func endsWriting(from, to ports.MemberRole) bool { return from.CanWrite() && !to.CanWrite() }

func endsOwning(from, to ports.MemberRole) bool { return isOwner(from) && !isOwner(to) }
