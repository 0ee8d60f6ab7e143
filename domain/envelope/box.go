package envelope

import (
	"crypto/cipher"
	"crypto/rand"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// BoxOverhead is what sealing adds to a plaintext: a nonce and a tag.
const BoxOverhead = chacha20poly1305.NonceSizeX + chacha20poly1305.Overhead

// ErrUnreadable means that a key does not open a ciphertext.
var ErrUnreadable = ports.NewError(ports.Invalid, "unreadable", "the ciphertext does not open with the key", "")

// A Box seals for one purpose, with XChaCha20-Poly1305 and random nonces.
type Box struct{ aead cipher.AEAD }

// NewBox returns the box that secret gives for the purpose that label names.
func NewBox(secret []byte, label string) Box {
	key := wire.Derive(secret, label)
	aead, err := chacha20poly1305.NewX(key[:])
	if err != nil {
		panic(err) // only for a key of another length
	}
	return Box{aead}
}

// Seal returns a nonce and the ciphertext, which opens only with the same context.
func (b Box) Seal(plaintext, context []byte) []byte {
	nonce := make([]byte, chacha20poly1305.NonceSizeX, BoxOverhead+len(plaintext))
	_, _ = rand.Read(nonce)
	return b.aead.Seal(nonce, nonce, plaintext, context)
}

// Open reverses [Box.Seal].
func (b Box) Open(sealed, context []byte) ([]byte, error) {
	if len(sealed) < BoxOverhead {
		return nil, ErrUnreadable
	}
	nonce, ciphertext := sealed[:chacha20poly1305.NonceSizeX], sealed[chacha20poly1305.NonceSizeX:]
	plaintext, err := b.aead.Open(nil, nonce, ciphertext, context)
	if err != nil {
		return nil, ErrUnreadable
	}
	return plaintext, nil
}

// Key seals and opens the records of one epoch.
type Key struct {
	Epoch ports.Hash
	box   Box
}

// NewKey returns the record key of the epoch that has this secret.
func NewKey(epoch ports.Hash, secret [32]byte) Key {
	return Key{Epoch: epoch, box: NewBox(secret[:], "tarn/v1/record-key")}
}
