package ports

import "crypto/ed25519"

// Seed is the secret from which a device's keys, or a recovery key, follow.
type Seed [32]byte

// ErrKeyMissing means that a [KeyStore] does not hold the secret asked for.
var ErrKeyMissing = NewError(NotFound, "key_missing", "the key is missing", "")

// A KeyStore keeps a device's secrets and name, apart from its database. What
// it stores is durable when the call returns.
type KeyStore interface {
	BookmarkStore
	// DeviceSeed returns the device's seed, or [ErrKeyMissing].
	DeviceSeed() (Seed, error)
	// EnsureDeviceSeed makes the seed if there is none. Callers in any number of
	// processes get the same one.
	EnsureDeviceSeed() (Seed, error)
	// DeviceName returns the name last set, or else the host's.
	DeviceName() (string, error)
	SetDeviceName(name string) error
	// RecoverySeed returns the one last saved for a pool, or [ErrKeyMissing].
	RecoverySeed(pool PoolID) (Seed, error)
	SaveRecoverySeed(pool PoolID, seed Seed) error
	// DeleteRecoverySeed removes a pool's recovery seed, if it is there.
	DeleteRecoverySeed(pool PoolID) error
	// OperatorToken returns the grant code of a relay that shares this device's
	// home, or [ErrKeyMissing].
	OperatorToken() (string, error)
}

// Bookmark is what a device keeps of a pool beside its key: enough to refill a
// lost database, and the orders that no writer of the database may give.
type Bookmark struct {
	Pool   PoolID
	Device PublicKey
	Relay  RelayAddress
	// Pending holds the roles that this device has begun to give to others.
	Pending map[PublicKey]MemberRole
}

// A BookmarkStore keeps bookmarks. Change one only inside [LocalStore.Update],
// which keeps processes apart.
type BookmarkStore interface {
	// Bookmarked lists the pools that have one.
	Bookmarked() ([]PoolID, error)
	// Bookmark returns a pool's, or [ErrKeyMissing].
	Bookmark(pool PoolID) (Bookmark, error)
	SaveBookmark(bookmark Bookmark) error
	// DeleteBookmark removes a pool's, if it is there.
	DeleteBookmark(pool PoolID) error
}

// RecoveryKit is all that it takes to own a pool again.
type RecoveryKit struct {
	Pool  PoolID
	Relay RelayAddress
	Seed  Seed
}

// RecoveryFiles keeps recovery kits under passphrases.
type RecoveryFiles interface {
	// Write makes a new file, which is durable when it returns.
	Write(path, passphrase string, kit RecoveryKit) error
	Read(path, passphrase string) (RecoveryKit, error)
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
