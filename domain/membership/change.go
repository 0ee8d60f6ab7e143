package membership

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Why a device cannot write an entry.
var (
	ErrNoKey = ports.NewError(ports.Denied, "no_key", "this device does not have the pool's current key", "ask an owner of the pool to rotate it")
	ErrName  = ports.NewError(ports.Invalid, "name_invalid", "a name must be one line of 1 to 200 bytes", "")
)

// Newcomer is a device that is to join a pool.
type Newcomer struct {
	Holder
	Name string
}

// Change is what a device wants an entry to say. An action uses only the fields
// that it needs.
type Change struct {
	Action   Action
	Subject  Newcomer // of a member, only the key
	Role     ports.MemberRole
	Offer    ports.PublicKey
	Manifest []ports.RecordID
	// Recovery is the new recovery key, for a rotation that brings one and for
	// an entry that unseats a device that made or used the old one.
	Recovery *Holder

	poolName string
}

// Found returns the genesis of a new pool, whose first owner is founder.
func Found(founder Identity, poolName, deviceName string, recovery Holder, now time.Time) (Entry, error) {
	if err := CheckName(poolName); err != nil {
		return Entry{}, err
	}
	return NewChain(ports.PoolID{}).Draft(founder, &Keyring{}, now, Change{
		Action:   Genesis,
		Subject:  Newcomer{founder.Holder(), deviceName},
		Role:     ports.Owner,
		Recovery: &recovery,
		poolName: poolName,
	})
}

// Draft returns the signed entry that makes change next, with the keys and
// wraps that it needs. The chain stays as it is.
func (c *Chain) Draft(signer Identity, keys *Keyring, now time.Time, change Change) (Entry, error) {
	e := Entry{
		Action: change.Action, Pool: c.Pool, Number: c.Head.Length + 1, Previous: c.Head.Hash, Time: now, Signer: signer.Key(),
		Subject: change.Subject.Key, Role: change.Role, Offer: change.Offer,
		boxKey: change.Subject.BoxKey, manifest: change.Manifest,
		parts: hasSubject | when(change.Recovery != nil, hasRecovery),
	}
	e.parts = c.partsOf(e)
	if e.has(hasRecovery) {
		if change.Recovery == nil {
			return Entry{}, ErrEntryRefused.Withf("the change needs a new recovery key")
		}
		e.recovery = *change.Recovery
	}
	if err := c.seal(&e, keys, change); err != nil {
		return Entry{}, err
	}
	if reason := c.objection(e); reason != "" {
		return Entry{}, ErrEntryRefused.Withf("the pool's rules refuse that: %s", reason)
	}
	return e.sign(signer.Signer)
}

// seal fills in all of e that depends on an epoch's key.
func (c *Chain) seal(e *Entry, keys *Keyring, change Change) error {
	secret, held := keys.secrets[c.Epoch]
	if e.has(hasEpoch) {
		secret, held = NewSecret(), true
		e.commitment, e.sealedKeys = secret.commitment(), keys.sealEarlier(secret)
	} else if e.Action == Recover && !held {
		// A bad wrap must not disarm the recovery key. The new owner gets a useless
		// one in turn, and rotates.
		secret, held = NewSecret(), true
	}
	names := envelope.NewBox(secret[:], nameLabel)
	if e.has(hasPoolName) {
		e.poolName = names.Seal([]byte(change.poolName), nil)
	}
	if e.has(hasNewcomer) {
		if err := CheckName(change.Subject.Name); err != nil {
			return err
		}
		e.sealedName = names.Seal([]byte(change.Subject.Name), e.Subject[:])
	}
	for _, holder := range c.recipients(*e) {
		if !held {
			return ErrNoKey
		}
		sealed, err := holder.wrap(secret)
		if err != nil && !c.Knows(holder.Key) {
			return wire.ErrMalformed.Withf("the new device's encryption key is not valid")
		} else if err != nil {
			sealed = make([]byte, wrapBytes) // a member's bad key must not stop a rotation
		}
		e.wraps = append(e.wraps, wrap{holder.Key, sealed})
	}
	return nil
}

// CheckName refuses what cannot name a pool or a device.
func CheckName(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, breaksLine) {
		return ErrName
	}
	return nil
}

func breaksLine(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
