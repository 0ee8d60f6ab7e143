package membership

import (
	"crypto/ed25519"
	"slices"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	version    = 1
	entryLabel = "tarn/v1/entry"

	// MaxManifestHeads bounds a manifest.
	MaxManifestHeads = 256
	// MaxNameBytes bounds the name of a pool or a device.
	MaxNameBytes = 200
)

// Action is what an entry does.
type Action uint8

// The actions. A device leaves by removing itself.
const (
	Genesis Action = iota + 1
	Add
	ChangeRole
	Remove
	Rotate
	Recover
)

// parts says which of an entry's optional parts are there.
type parts uint8

const (
	hasSubject parts = 1 << iota
	hasNewcomer
	hasManifest
	hasEpoch
	hasRecovery
	hasPoolName
	allParts = 1<<iota - 1
)

// roles is indexed by a role's number on the wire.
var roles = []ports.MemberRole{ports.Removed, ports.Reader, ports.Writer, ports.Owner}

// Entry is one link of a chain. It shares the memory that it was parsed from.
type Entry struct {
	Action   Action
	Pool     ports.PoolID // zero in the genesis, whose hash the ID is
	Number   int64        // from 1
	Previous ports.Hash
	Time     time.Time
	Signer   ports.PublicKey

	Subject ports.PublicKey
	Role    ports.MemberRole // the subject's, from now on
	Offer   ports.PublicKey  // the locator of the invitation that a newcomer used
	Hash    ports.Hash

	parts      parts
	boxKey     []byte
	sealedName []byte
	manifest   []ports.RecordID
	commitment ports.Hash
	sealedKeys []byte // earlier epochs' keys, under the new one
	recovery   Holder
	poolName   []byte
	wraps      []wrap
	raw        []byte
}

type wrap struct {
	holder ports.PublicKey
	sealed []byte
}

// Bytes returns the entry as it was signed.
func (e Entry) Bytes() []byte { return e.raw }

// PoolID returns the ID of the pool that the entry belongs to.
func (e Entry) PoolID() ports.PoolID {
	if e.Action == Genesis {
		return ports.PoolID(e.Hash[:len(ports.PoolID{})])
	}
	return e.Pool
}

// Head returns the head of the chain that ends with the entry.
func (e Entry) Head() ports.ChainHead { return ports.ChainHead{Length: e.Number, Hash: e.Hash} }

func (e Entry) has(part parts) bool { return e.parts&part != 0 }

// ParseEntry reads an entry, and checks that its signer signed it. Whether the
// signer was entitled to is for [Chain.Apply].
func ParseEntry(raw []byte) (Entry, error) {
	if len(raw) > wire.MaxEntryBytes {
		return Entry{}, wire.ErrTooLarge.Withf("a chain entry is larger than 2 MiB")
	}
	signed := max(len(raw)-ed25519.SignatureSize, 0)
	e := Entry{raw: raw, Hash: ports.HashOf("tarn/v1/entry-hash", raw)}
	if rest := cryptobyte.String(raw[:signed]); !e.readHead(&rest) || !e.readParts(&rest) || !rest.Empty() {
		return Entry{}, wire.ErrMalformed.Withf("the chain entry is malformed, or of a later version")
	}
	if !wire.Verify(e.Signer, entryLabel, raw[:signed], raw[signed:]) {
		return Entry{}, ErrEntryRefused.Withf("the signature of chain entry %d does not verify", e.Number)
	}
	return e, nil
}

func (e *Entry) readHead(s *cryptobyte.String) bool {
	var format uint8
	return s.ReadUint8(&format) && format == version &&
		s.ReadUint8((*uint8)(&e.Action)) && e.Action >= Genesis && e.Action <= Recover &&
		s.CopyBytes(e.Pool[:]) && wire.ReadCount(s, &e.Number) && s.CopyBytes(e.Previous[:]) &&
		wire.ReadTime(s, &e.Time) && s.CopyBytes(e.Signer[:]) &&
		s.ReadUint8((*uint8)(&e.parts)) && e.parts <= allParts
}

func (e *Entry) readParts(s *cryptobyte.String) bool {
	readRole := func() bool {
		var role uint8
		if !s.ReadUint8(&role) || int(role) >= len(roles) {
			return false
		}
		e.Role = roles[role]
		return true
	}
	readHead := func(head *ports.RecordID) bool { return s.CopyBytes(head[:]) }
	readWrap := func(w *wrap) bool { return s.CopyBytes(w.holder[:]) && s.ReadBytes(&w.sealed, wrapBytes) }
	return (!e.has(hasSubject) || s.CopyBytes(e.Subject[:]) && readRole()) &&
		(!e.has(hasNewcomer) || s.ReadBytes(&e.boxKey, boxKeyBytes) && readSealed(s, &e.sealedName) && s.CopyBytes(e.Offer[:])) &&
		(!e.has(hasManifest) || readList(s, &e.manifest, MaxManifestHeads, readHead)) &&
		(!e.has(hasEpoch) || s.CopyBytes(e.commitment[:]) && readSealed(s, &e.sealedKeys)) &&
		(!e.has(hasRecovery) || s.CopyBytes(e.recovery.Key[:]) && s.ReadBytes(&e.recovery.BoxKey, boxKeyBytes)) &&
		(!e.has(hasPoolName) || readSealed(s, &e.poolName)) &&
		readList(s, &e.wraps, wire.MaxDevices+1, readWrap)
}

func readSealed(s *cryptobyte.String, into *[]byte) bool {
	return s.ReadUint8LengthPrefixed((*cryptobyte.String)(into)) && len(*into) <= MaxNameBytes+envelope.BoxOverhead
}

func readList[T any](s *cryptobyte.String, into *[]T, most uint16, read func(*T) bool) bool {
	var count uint16
	if !s.ReadUint16(&count) || count > most {
		return false
	}
	*into = make([]T, count)
	for i := range *into {
		if !read(&(*into)[i]) {
			return false
		}
	}
	return true
}

// sign encodes and signs the entry, and returns it as everyone else will read it.
func (e Entry) sign(key ed25519.PrivateKey) (Entry, error) {
	var b cryptobyte.Builder
	b.AddBytes([]byte{version, uint8(e.Action)})
	b.AddBytes(e.Pool[:])
	b.AddUint64(uint64(e.Number))
	b.AddBytes(e.Previous[:])
	b.AddUint64(wire.Millis(e.Time))
	b.AddBytes(e.Signer[:])
	b.AddUint8(uint8(e.parts))
	e.addParts(&b)
	raw, err := b.Bytes()
	if err != nil {
		return Entry{}, err
	}
	return ParseEntry(append(raw, wire.Sign(key, entryLabel, raw)...))
}

func (e Entry) addParts(b *cryptobyte.Builder) {
	if e.has(hasSubject) {
		b.AddBytes(e.Subject[:])
		b.AddUint8(uint8(slices.Index(roles, e.Role)))
	}
	if e.has(hasNewcomer) {
		b.AddBytes(e.boxKey)
		addSealed(b, e.sealedName)
		b.AddBytes(e.Offer[:])
	}
	if e.has(hasManifest) {
		b.AddUint16(uint16(len(e.manifest)))
		for _, head := range e.manifest {
			b.AddBytes(head[:])
		}
	}
	if e.has(hasEpoch) {
		b.AddBytes(e.commitment[:])
		addSealed(b, e.sealedKeys)
	}
	if e.has(hasRecovery) {
		b.AddBytes(e.recovery.Key[:])
		b.AddBytes(e.recovery.BoxKey)
	}
	if e.has(hasPoolName) {
		addSealed(b, e.poolName)
	}
	b.AddUint16(uint16(len(e.wraps)))
	for _, w := range e.wraps {
		b.AddBytes(w.holder[:])
		b.AddBytes(w.sealed)
	}
}

func addSealed(b *cryptobyte.Builder, sealed []byte) {
	b.AddUint8LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(sealed) })
}
