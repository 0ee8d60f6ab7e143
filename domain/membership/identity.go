// Package membership defines a pool's signed chain of members and keys, and the
// invitations that lead into it. Devices and relays check it with this code.
package membership

import (
	"crypto/ed25519"
	"crypto/hpke"
	"crypto/rand"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// The sizes that ML-KEM-768 with X25519 gives.
const (
	boxKeyBytes = 1184 + 32
	wrapBytes   = 1088 + 32 + len(Secret{}) + 16
)

// Secret is the seed of an [Identity], or the key of an epoch.
type Secret [32]byte

// NewSecret returns a random secret.
func NewSecret() (secret Secret) {
	_, _ = rand.Read(secret[:])
	return secret
}

// Identity is the private side of a device or of a recovery key.
type Identity struct {
	Signer ed25519.PrivateKey
	seed   Secret
}

// NewIdentity derives an identity's keys from its seed.
func NewIdentity(seed Secret) Identity {
	return Identity{Signer: wire.DeriveSigner(seed[:], "tarn/v1/signing-key"), seed: seed}
}

// Key returns the public key that names the identity.
func (i Identity) Key() ports.PublicKey { return wire.PublicKey(i.Signer) }

// Holder returns the identity's public side.
func (i Identity) Holder() Holder { return Holder{Key: i.Key(), BoxKey: i.box().PublicKey().Bytes()} }

func (i Identity) box() hpke.PrivateKey {
	seed := wire.Derive(i.seed[:], "tarn/v1/box-key")
	key, err := hpke.MLKEM768X25519().NewPrivateKey(seed[:])
	if err != nil {
		panic(err) // every 32 bytes are a seed
	}
	return key
}

// Holder is a device or recovery key for which epoch keys are wrapped.
type Holder struct {
	Key    ports.PublicKey
	BoxKey []byte
}

func (h Holder) wrap(secret Secret) ([]byte, error) {
	key, err := hpke.MLKEM768X25519().NewPublicKey(h.BoxKey)
	if err != nil {
		return nil, err
	}
	return hpke.Seal(key, hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), wrapInfo(h.Key, secret.commitment()), secret[:])
}

// unwrap returns only the secret that the chain committed to.
func (i Identity) unwrap(wrap []byte, commitment ports.Hash) (Secret, bool) {
	opened, err := hpke.Open(i.box(), hpke.HKDFSHA256(), hpke.ChaCha20Poly1305(), wrapInfo(i.Key(), commitment), wrap)
	if err != nil || len(opened) != len(Secret{}) {
		return Secret{}, false
	}
	return Secret(opened), Secret(opened).commitment() == commitment
}

func wrapInfo(holder ports.PublicKey, commitment ports.Hash) []byte {
	info := ports.HashOf("tarn/v1/wrap", holder[:], commitment[:])
	return info[:]
}

func (s Secret) commitment() ports.Hash { return ports.HashOf("tarn/v1/epoch-commitment", s[:]) }
