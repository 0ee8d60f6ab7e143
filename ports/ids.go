package ports

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
)

// Base32 spells every ID and code that people copy: one case, no punctuation.
var Base32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Hash is a SHA-256 value.
type Hash [sha256.Size]byte

// HashOf hashes a versioned label, a zero byte and the parts. All parts but
// the last must have a fixed length.
func HashOf(label string, parts ...[]byte) (sum Hash) {
	hash := sha256.New()
	var prefix [64]byte
	hash.Write(append(append(prefix[:0], label...), 0))
	for _, part := range parts {
		hash.Write(part)
	}
	hash.Sum(sum[:0])
	return sum
}

func (h Hash) String() string { return base64.RawURLEncoding.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) error { return decodeBase64(h[:], text) }

// PoolID is the hash of a pool's signed genesis.
type PoolID [20]byte

const poolPrefix = "pol_"

// ParsePoolID reads what [PoolID.String] wrote.
func ParsePoolID(text string) (PoolID, bool) {
	raw, err := Base32.DecodeString(strings.TrimPrefix(text, poolPrefix))
	if err != nil || len(raw) != len(PoolID{}) || PoolID(raw).String() != text {
		return PoolID{}, false
	}
	return PoolID(raw), true
}

func (p PoolID) String() string { return poolPrefix + Base32.EncodeToString(p[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (p PoolID) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *PoolID) UnmarshalText(text []byte) error {
	id, ok := ParsePoolID(string(text))
	if !ok {
		return fmt.Errorf("%.60q is not a pool ID", text)
	}
	*p = id
	return nil
}

// PublicKey is an Ed25519 key: a device's, a recovery key, or the public half
// of a grant or an invitation.
type PublicKey [32]byte

func (k PublicKey) String() string { return base64.RawURLEncoding.EncodeToString(k[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *PublicKey) UnmarshalText(text []byte) error { return decodeBase64(k[:], text) }

// DeviceID is the short name under which people see a device's key.
type DeviceID string

// DeviceID returns the ID of the device that has this key.
func (k PublicKey) DeviceID() DeviceID {
	sum := HashOf("tarn/v1/device-id", k[:])
	return DeviceID("dev_" + Base32.EncodeToString(sum[:15]))
}

// RecordID is an envelope's time, in eight bytes of milliseconds, followed by
// 24 bytes of its hash.
type RecordID [32]byte

// Time returns the time that the record's author gave it.
func (r RecordID) Time() time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(r[:]))).UTC() }

func (r RecordID) String() string { return "rec_" + Base32.EncodeToString(r[:]) }

// Seq is a record's place in its pool's log, from 1 and without gaps.
type Seq int64

// Cursor is a place in a pool's log, with the running digest up to there.
type Cursor struct {
	Seq    Seq  `json:"seq"`
	Digest Hash `json:"digest"`
}

// ChainHead is the length of a membership chain, and its last entry's hash.
type ChainHead struct {
	Length int64 `json:"length"`
	Hash   Hash  `json:"hash"`
}

// MemberRole is what a device may do in a pool.
type MemberRole string

// The roles of a pool's devices. A removed device keeps its row, so that its
// key never returns.
const (
	Owner   MemberRole = "owner"
	Writer  MemberRole = "writer"
	Reader  MemberRole = "reader"
	Removed MemberRole = "removed"
)

// CanWrite reports whether the role may append records.
func (r MemberRole) CanWrite() bool { return r == Owner || r == Writer }

// CanRead reports whether the role belongs to a current member.
func (r MemberRole) CanRead() bool { return r.CanWrite() || r == Reader }

func decodeBase64(into, text []byte) error {
	encoding := base64.RawURLEncoding
	if len(text) == encoding.EncodedLen(len(into)) {
		if n, err := encoding.Strict().Decode(into, text); err == nil && n == len(into) {
			return nil
		}
	}
	return fmt.Errorf("want %d bytes in base64url", len(into))
}
