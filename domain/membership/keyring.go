package membership

import (
	"slices"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/ports"
)

const (
	nameLabel        = "tarn/v1/name-key"
	previousKeyLabel = "tarn/v1/previous-key"
	// maxEarlierKeys is how many keys a sealed field has room for.
	maxEarlierKeys = MaxNameBytes / len(Secret{})
)

// Keyring is what one holder can open of a chain: epoch keys and names.
type Keyring struct {
	secrets map[ports.Hash]Secret // by epoch
	// loose are the keys that no later one opens, the newest first. There is one,
	// unless a rotation failed to seal the key before it.
	loose []Secret
	names map[ports.PublicKey]string

	// PoolName is the name that the pool's founder gave it.
	PoolName string
}

// OpenKeyring opens what it can of a whole chain's applied entries. A rotation
// with a bad wrap costs its own epoch, and no other.
func OpenKeyring(self Identity, entries []Entry) *Keyring {
	ring := &Keyring{secrets: map[ports.Hash]Secret{}, names: map[ports.PublicKey]string{}}
	committed := map[ports.Hash]Secret{}
	end := len(entries)
	// Newest first: each key opens the one before, which saves its unwrapping.
	for start, first := range slices.Backward(entries) {
		if !first.has(hasEpoch) {
			continue
		}
		epoch := entries[start:end]
		end = start
		secret, ok := committed[first.commitment]
		if !ok {
			if secret, ok = unwrapAmong(self, epoch); !ok {
				continue
			}
			ring.loose = append(ring.loose, secret)
		}
		ring.add(secret, epoch)
		earlier, _ := envelope.NewBox(secret[:], previousKeyLabel).Open(first.sealedKeys, nil)
		for key := range slices.Chunk(earlier, len(Secret{})) {
			if len(key) == len(Secret{}) {
				committed[Secret(key).commitment()] = Secret(key)
			}
		}
	}
	return ring
}

// sealEarlier returns the keys from which the ring's whole history opens, sealed
// under a new one. Any that do not fit wait for the next rotation.
func (k *Keyring) sealEarlier(next Secret) []byte {
	if len(k.loose) == 0 {
		return nil
	}
	var keys []byte
	for _, secret := range k.loose[:min(len(k.loose), maxEarlierKeys)] {
		keys = append(keys, secret[:]...)
	}
	return envelope.NewBox(next[:], previousKeyLabel).Seal(keys, nil)
}

func unwrapAmong(self Identity, epoch []Entry) (Secret, bool) {
	key := self.Key()
	for _, entry := range epoch {
		for _, w := range entry.wraps {
			if w.holder == key {
				return self.unwrap(w.sealed, epoch[0].commitment)
			}
		}
	}
	return Secret{}, false
}

func (k *Keyring) add(secret Secret, epoch []Entry) {
	k.secrets[epoch[0].Hash] = secret
	box := envelope.NewBox(secret[:], nameLabel)
	for _, entry := range epoch {
		if name, err := box.Open(entry.sealedName, entry.Subject[:]); err == nil {
			k.names[entry.Subject] = string(name)
		}
		if name, err := box.Open(entry.poolName, nil); err == nil {
			k.PoolName = string(name)
		}
	}
}

// RecordKey returns the key of an epoch's records. Keep it: deriving costs more
// than opening a record.
func (k *Keyring) RecordKey(epoch ports.Hash) (envelope.Key, bool) {
	secret, ok := k.secrets[epoch]
	if !ok {
		return envelope.Key{}, false
	}
	return envelope.NewKey(epoch, secret), true
}

// DeviceName returns the name under which a device joined, or "". It is that
// device's own text.
func (k *Keyring) DeviceName(device ports.PublicKey) string { return k.names[device] }
