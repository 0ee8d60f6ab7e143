// Package envelope seals, signs and opens a pool's records.
package envelope

import (
	"crypto/ed25519"
	"encoding/binary"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	version        = 1
	signatureLabel = "tarn/v1/envelope"
	bodyLabel      = "tarn/v1/envelope-body"
	idLabel        = "tarn/v1/record-id"

	// contextBytes covers version, pool, author and epoch. The body is bound to
	// them, so that no member can pass off another's ciphertext as its own.
	contextBytes = 1 + len(ports.PoolID{}) + len(ports.PublicKey{}) + len(ports.Hash{})
	fixedBytes   = contextBytes + 8 + len(ports.RecordID{}) + len(ports.Hash{}) + 2

	// Overhead is what an envelope that forgets nothing adds to its plaintext.
	Overhead = fixedBytes + ed25519.SignatureSize + BoxOverhead
	// MaxForgets is the most records that one envelope may forget.
	MaxForgets = 1000
)

// Why an envelope does not count.
var (
	ErrMalformed = wire.ErrMalformed.Withf("the envelope is malformed")
	ErrForged    = ports.NewError(ports.Invalid, "envelope_forged", "the envelope is not what its author signed", "")
)

// Header is what an author says of a record, in the clear.
type Header struct {
	Pool     ports.PoolID
	Time     time.Time
	Previous ports.RecordID   // the author's record before this one, or zero
	Forgets  []ports.RecordID // records whose bodies everyone is to drop
}

// Envelope is a parsed record. It shares the memory that it was parsed from.
type Envelope struct {
	Header
	ID     ports.RecordID
	Author ports.PublicKey
	Epoch  ports.Hash

	raw      []byte
	signed   int // the length of what the signature covers
	bodyHash ports.Hash
}

// Seal encrypts plaintext under key, and signs the envelope.
func Seal(author ed25519.PrivateKey, key Key, header Header, plaintext []byte) (Envelope, error) {
	size := Overhead + len(header.Forgets)*len(ports.RecordID{}) + len(plaintext)
	if size > wire.MaxRecordBytes || len(header.Forgets) > MaxForgets {
		return Envelope{}, errTooLarge
	}
	public := wire.PublicKey(author)
	raw := append(make([]byte, 0, size), version)
	raw = append(append(append(raw, header.Pool[:]...), public[:]...), key.Epoch[:]...)
	body := key.box.Seal(plaintext, raw)
	bodyHash := ports.HashOf(bodyLabel, body)
	raw = binary.BigEndian.AppendUint64(raw, wire.Millis(header.Time))
	raw = append(append(raw, header.Previous[:]...), bodyHash[:]...)
	raw = binary.BigEndian.AppendUint16(raw, uint16(len(header.Forgets)))
	for _, forgotten := range header.Forgets {
		raw = append(raw, forgotten[:]...)
	}
	raw = append(raw, wire.Sign(author, signatureLabel, raw)...)
	return Parse(append(raw, body...))
}

var errTooLarge = wire.ErrTooLarge.Withf("a record is larger than 1 MiB")

// Parse reads an envelope and computes its ID. It verifies nothing.
func Parse(raw []byte) (Envelope, error) {
	if len(raw) > wire.MaxRecordBytes {
		return Envelope{}, errTooLarge
	}
	e := Envelope{raw: raw}
	rest := cryptobyte.String(raw)
	var format uint8
	var forgets uint16
	ok := rest.ReadUint8(&format) && format == version &&
		rest.CopyBytes(e.Pool[:]) && rest.CopyBytes(e.Author[:]) && rest.CopyBytes(e.Epoch[:]) &&
		wire.ReadTime(&rest, &e.Time) && rest.CopyBytes(e.Previous[:]) && rest.CopyBytes(e.bodyHash[:]) &&
		rest.ReadUint16(&forgets) && forgets <= MaxForgets
	for i := uint16(0); ok && i < forgets; i++ {
		var forgotten ports.RecordID
		ok = rest.CopyBytes(forgotten[:])
		e.Forgets = append(e.Forgets, forgotten)
	}
	e.signed = len(raw) - len(rest)
	if !ok || !rest.Skip(ed25519.SignatureSize) {
		return Envelope{}, ErrMalformed
	}
	hash := ports.HashOf(idLabel, e.WithoutBody())
	binary.BigEndian.PutUint64(e.ID[:], wire.Millis(e.Time))
	copy(e.ID[8:], hash[:])
	return e, nil
}

// Bytes returns the envelope as it was signed and sent.
func (e Envelope) Bytes() []byte { return e.raw }

// WithoutBody returns what stays of a forgotten record. It has the same ID.
func (e Envelope) WithoutBody() []byte { return e.raw[:e.signed+ed25519.SignatureSize] }

// HasBody is false for a forgotten record.
func (e Envelope) HasBody() bool { return len(e.body()) > 0 }

// YieldsTo reports whether a forget by this device drops the body. A forget's
// own body always stays.
func (e Envelope) YieldsTo(asker ports.PublicKey, owner bool) bool {
	return len(e.Forgets) == 0 && (owner || asker == e.Author)
}

func (e Envelope) body() []byte { return e.raw[e.signed+ed25519.SignatureSize:] }

// Verify checks that the author signed the header, and the body if there is one.
func (e Envelope) Verify() error {
	if !wire.Verify(e.Author, signatureLabel, e.raw[:e.signed], e.WithoutBody()[e.signed:]) ||
		e.HasBody() && ports.HashOf(bodyLabel, e.body()) != e.bodyHash {
		return ErrForged
	}
	return nil
}

// Open decrypts the body. Every member has the key, so only [Envelope.Verify]
// tells who wrote it.
func (e Envelope) Open(key Key) ([]byte, error) {
	return key.box.Open(e.body(), e.raw[:contextBytes])
}
