package ports

import "crypto/ed25519"

// Seed is the secret from which a device's keys, or a recovery key, follow.
type Seed [32]byte

// ErrKeyMissing means that a [KeyStore] does not hold the secret asked for.
var ErrKeyMissing = NewError(NotFound, "key_missing", "the key is missing", "")

// A KeyStore keeps a device's secrets and name, apart from its database. What
// it stores is durable when the call returns.
type KeyStore interface {
	// DeviceSeed returns the device's seed, or [ErrKeyMissing].
	DeviceSeed() (Seed, error)
	// EnsureDeviceSeed makes the seed if there is none. Callers in any number of
	// processes get the same one.
	EnsureDeviceSeed() (Seed, error)
	// DeviceName returns the name last set, or else the host's.
	DeviceName() (string, error)
	SetDeviceName(name string) error
	SaveRecoverySeed(pool PoolID, seed Seed) error
	// DeleteRecoverySeed removes a pool's recovery seed, if it is there.
	DeleteRecoverySeed(pool PoolID) error
	// OperatorToken returns the grant code of a relay that shares this device's
	// home, or [ErrKeyMissing].
	OperatorToken() (string, error)
}

// RelayAddress says where a relay is, and how it may be reached.
type RelayAddress struct {
	URL string
	// AllowHTTP permits plain HTTP outside loopback and tailnet addresses.
	AllowHTTP bool
}

// A RelayDialer connects a device to relays.
type RelayDialer interface {
	// Check returns the address in its canonical spelling, or says why it cannot
	// be used. It needs no network.
	Check(address RelayAddress) (RelayAddress, error)
	// Dial returns the relay as the device with this key calls it.
	Dial(address RelayAddress, device ed25519.PrivateKey) (Relay, error)
}
