// Package keyfile keeps a device's secrets in owner-only files.
package keyfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	deviceFile   = "device.key"
	nameFile     = "device-name"
	operatorFile = "relay-operator-token"

	devicePrefix   = "tarn_device_"
	recoveryPrefix = "tarn_recovery_"
)

var (
	errFile    = ports.NewError(ports.Internal, "key_file", "cannot use the key folder", "check its owner, its permissions and the disk's free space")
	errDamaged = ports.NewError(ports.Invalid, "key_damaged", "", "put the file back from a backup")
)

// Store implements [ports.KeyStore] on one folder.
type Store struct{ dir string }

// New returns the store in home's configuration folder.
func New(home ports.Home) Store { return Store{dir: home.ConfigDir} }

// DeviceSeed implements [ports.KeyStore].
func (s Store) DeviceSeed() (ports.Seed, error) { return s.readSeed(deviceFile, devicePrefix) }

func (s Store) readSeed(name, prefix string) (ports.Seed, error) {
	code, err := s.read(name)
	if err != nil {
		return ports.Seed{}, err
	}
	seed, ok := wire.DecodeCode(prefix, code)
	if !ok || len(seed) != len(ports.Seed{}) {
		return ports.Seed{}, errDamaged.Withf("%s does not hold a whole key", s.path(name))
	}
	return ports.Seed(seed), nil
}

// EnsureDeviceSeed implements [ports.KeyStore].
func (s Store) EnsureDeviceSeed() (ports.Seed, error) {
	seed, err := s.DeviceSeed()
	if !errors.Is(err, ports.ErrKeyMissing) {
		return seed, err
	}
	_, _ = rand.Read(seed[:])
	if err := s.write(deviceFile, wire.EncodeCode(devicePrefix, seed[:]), keepFirst); err != nil {
		return ports.Seed{}, err
	}
	return s.DeviceSeed()
}

// DeviceName implements [ports.KeyStore].
func (s Store) DeviceName() (string, error) {
	name, err := s.read(nameFile)
	if name == "" && (err == nil || errors.Is(err, ports.ErrKeyMissing)) {
		return os.Hostname()
	}
	return name, err
}

// SetDeviceName implements [ports.KeyStore].
func (s Store) SetDeviceName(name string) error { return s.write(nameFile, name, os.Rename) }

// RecoverySeed implements [ports.KeyStore].
func (s Store) RecoverySeed(pool ports.PoolID) (ports.Seed, error) {
	return s.readSeed(recoveryFile(pool), recoveryPrefix)
}

// SaveRecoverySeed implements [ports.KeyStore].
func (s Store) SaveRecoverySeed(pool ports.PoolID, seed ports.Seed) error {
	return s.write(recoveryFile(pool), wire.EncodeCode(recoveryPrefix, seed[:]), os.Rename)
}

// DeleteRecoverySeed implements [ports.KeyStore].
func (s Store) DeleteRecoverySeed(pool ports.PoolID) error { return s.remove(recoveryFile(pool)) }

// OperatorToken implements [ports.KeyStore].
func (s Store) OperatorToken() (string, error) { return s.read(operatorFile) }

// SaveOperatorToken stores the code of a relay's new operator token.
func (s Store) SaveOperatorToken(code string) error { return s.write(operatorFile, code, os.Rename) }

func recoveryFile(pool ports.PoolID) string { return "recovery-" + pool.String() + ".key" }

func (s Store) path(name string) string { return filepath.Join(s.dir, name) }
