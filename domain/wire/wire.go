// Package wire defines what a device and a relay send each other: request
// signatures, framing, codes, limits and refusals.
package wire

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// The protocol's limits.
const (
	MaxRecordBytes  = 1 << 20
	MaxRequestBytes = 16 << 20
	MaxRecords      = 1000 // in one request or page
	MaxEntryBytes   = 2 << 20
	MaxPageBytes    = 4 << 20
	MaxDevices      = 1000
	OfferLifetime   = 24 * time.Hour
	// MaxWait is the longest that a pull waits: less than most proxies allow.
	MaxWait = 20 * time.Second
	// Window is how far a request's time may lie from the relay's, either way.
	Window = 5 * time.Minute
)

// Sign signs message under a versioned label.
func Sign(key ed25519.PrivateKey, label string, message []byte) []byte {
	return ed25519.Sign(key, labelled(label, message))
}

// Verify checks what [Sign] returned.
func Verify(key ports.PublicKey, label string, message, signature []byte) bool {
	return ed25519.Verify(key[:], labelled(label, message), signature)
}

func labelled(label string, message []byte) []byte {
	return append(append(append(make([]byte, 0, len(label)+1+len(message)), label...), 0), message...)
}

// PublicKey returns the public half of key.
func PublicKey(key ed25519.PrivateKey) ports.PublicKey {
	return ports.PublicKey(key[ed25519.SeedSize:])
}

// Derive returns the key that secret gives for the purpose that label names.
func Derive(secret []byte, label string) [32]byte {
	key, err := hkdf.Key(sha256.New, secret, nil, label, 32)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return [32]byte(key)
}

// DeriveSigner returns the signing key that secret gives for label.
func DeriveSigner(secret []byte, label string) ed25519.PrivateKey {
	seed := Derive(secret, label)
	return ed25519.NewKeyFromSeed(seed[:])
}

// Advance returns the cursor of the record that follows at.
func Advance(at ports.Cursor, record ports.RecordID) ports.Cursor {
	return ports.Cursor{Seq: at.Seq + 1, Digest: ports.HashOf("tarn/v1/log", at.Digest[:], record[:])}
}
