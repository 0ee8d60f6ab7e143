package membership

import (
	"crypto/sha256"
	"slices"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

var now = time.UnixMilli(1_800_000_000_123).UTC()

// name stands for an identity, which has the same keys in every test.
type name string

func (n name) identity() Identity   { return NewIdentity(sha256.Sum256([]byte(n))) }
func (n name) key() ports.PublicKey { return n.identity().Key() }
func (n name) newcomer() Newcomer   { return Newcomer{n.identity().Holder(), string(n)} }

func add(who name, role ports.MemberRole) Change {
	return Change{Action: Add, Subject: who.newcomer(), Role: role, Offer: ("offer to " + who).key()}
}

func changeRole(who name, role ports.MemberRole, heads ...ports.RecordID) Change {
	return Change{Action: ChangeRole, Subject: who.newcomer(), Role: role, Manifest: heads}
}

func remove(who name, heads ...ports.RecordID) Change {
	return Change{Action: Remove, Subject: who.newcomer(), Role: ports.Removed, Manifest: heads}
}

func recoverAs(who name) Change {
	return Change{Action: Recover, Subject: who.newcomer(), Role: ports.Owner}
}

var rotate = Change{Action: Rotate}

func (c Change) withRecovery(key name) Change {
	c.Recovery = new(key.identity().Holder())
	return c
}

// team is a chain with its entries.
type team struct {
	*Chain
	t       testing.TB
	entries []Entry
}

// founded returns a pool with only "founder", who made the key "recovery".
func founded(t testing.TB) *team {
	t.Helper()
	genesis, err := Found(name("founder").identity(), "the team", "founder", name("recovery").identity().Holder(), now)
	if err != nil {
		t.Fatal(err)
	}
	return (&team{Chain: NewChain(genesis.PoolID()), t: t}).apply(genesis)
}

// staffed adds "owner", "writer" and "reader", and "former", who was removed.
func staffed(t testing.TB) *team {
	t.Helper()
	return founded(t).do("founder", add("owner", ports.Owner), add("writer", ports.Writer), add("reader", ports.Reader), add("former", ports.Writer), remove("former"))
}

func (m *team) fork(t testing.TB) *team { return &team{m.Clone(), t, slices.Clone(m.entries)} }

func (m *team) keys(who name) *Keyring { return OpenKeyring(who.identity(), m.entries) }

func (m *team) apply(e Entry) *team {
	m.t.Helper()
	if _, err := m.Extend(e.Bytes()); err != nil {
		m.t.Fatal(err)
	}
	m.entries = append(m.entries, e)
	return m
}

func (m *team) draft(signer name, change Change) Entry {
	m.t.Helper()
	e, err := m.Draft(signer.identity(), m.keys(signer), now, change)
	if err != nil {
		m.t.Fatal(err)
	}
	return e
}

func (m *team) do(signer name, changes ...Change) *team {
	m.t.Helper()
	for _, change := range changes {
		m.apply(m.draft(signer, change))
	}
	return m
}

// forge signs what [Chain.Draft] would refuse to. Until edit changes them, the
// entry has the parts and the wraps that its action needs, with blank secrets.
func (m *team) forge(signer name, change Change, edit func(*Entry)) Entry {
	m.t.Helper()
	e := Entry{
		Action: change.Action, Pool: m.Pool, Number: m.Head.Length + 1, Previous: m.Head.Hash, Time: now, Signer: signer.key(),
		Subject: change.Subject.Key, Role: change.Role, Offer: change.Offer, boxKey: change.Subject.BoxKey, manifest: change.Manifest,
		parts: hasSubject | when(change.Recovery != nil, hasRecovery), recovery: name("spare recovery").identity().Holder(),
	}
	if change.Recovery != nil {
		e.recovery = *change.Recovery
	}
	e.parts = m.partsOf(e)
	for _, holder := range m.recipients(e) {
		e.wraps = append(e.wraps, wrap{holder.Key, make([]byte, wrapBytes)})
	}
	if edit != nil {
		edit(&e)
	}
	return m.signed(signer, e)
}

func (m *team) signed(signer name, e Entry) Entry {
	m.t.Helper()
	e, err := e.sign(signer.identity().Signer)
	if err != nil {
		m.t.Fatal(err)
	}
	return e
}
