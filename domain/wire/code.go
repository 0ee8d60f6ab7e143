package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"strings"
	"unicode"

	"github.com/tarnmem/tarn/ports"
)

const checksumBytes = 4

// EncodeCode spells payload for people to copy, with a checksum that tells a
// slip from a refusal.
func EncodeCode(prefix string, payload []byte) string {
	return prefix + ports.Base32.EncodeToString(append(bytes.Clone(payload), checksum(prefix, payload)...))
}

// DecodeCode returns a code's payload. It overlooks case, and the spaces and
// quotes that pasting adds.
func DecodeCode(prefix, code string) ([]byte, bool) {
	code = strings.Map(func(r rune) rune {
		if r == '`' || unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark) {
			return -1
		}
		return unicode.ToLower(r)
	}, code)
	raw, err := ports.Base32.DecodeString(strings.TrimPrefix(code, prefix))
	if err != nil || len(raw) < checksumBytes {
		return nil, false
	}
	payload := raw[:len(raw)-checksumBytes]
	return payload, EncodeCode(prefix, payload) == code
}

func checksum(prefix string, payload []byte) []byte {
	sum := ports.HashOf("tarn/v1/code", []byte(prefix), payload)
	return sum[:checksumBytes]
}

// Grant is the secret that lets its holder create a pool: a one-use grant, or
// the operator token. It is never sent; it signs the new pool's ID.
type Grant [16]byte

const (
	grantPrefix     = "tarn_grant_"
	grantProofLabel = "tarn/v1/grant-proof"
)

// NewGrant returns a random grant.
func NewGrant() (grant Grant) {
	_, _ = rand.Read(grant[:])
	return grant
}

// ParseGrant reads what [Grant.Code] wrote.
func ParseGrant(code string) (Grant, error) {
	payload, ok := DecodeCode(grantPrefix, code)
	if !ok || len(payload) != len(Grant{}) {
		return Grant{}, ErrGrantMalformed
	}
	return Grant(payload), nil
}

// Code spells the grant.
func (g Grant) Code() string { return EncodeCode(grantPrefix, g[:]) }

// PublicKey returns all that a relay stores of the grant.
func (g Grant) PublicKey() ports.PublicKey { return PublicKey(g.signer()) }

// Authorize returns the request that creates the pool.
func (g Grant) Authorize(pool ports.PoolID, genesis []byte) ports.Creation {
	return ports.Creation{Genesis: genesis, Grant: g.PublicKey(), Proof: Sign(g.signer(), grantProofLabel, pool[:])}
}

// Authorizes reports whether the holder of creation's grant asked for this pool.
func Authorizes(creation ports.Creation, pool ports.PoolID) bool {
	return Verify(creation.Grant, grantProofLabel, pool[:], creation.Proof)
}

func (g Grant) signer() ed25519.PrivateKey { return DeriveSigner(g[:], "tarn/v1/grant-key") }
