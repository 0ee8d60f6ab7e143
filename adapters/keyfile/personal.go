package keyfile

import (
	"errors"
	"io/fs"
	"os"

	"github.com/tarnmem/tarn/ports"
)

const personalFile = "personal-sync-address"

// PersonalAddress returns where this device's personal relay listens, or nothing
// if it has none.
func (s Store) PersonalAddress() (string, error) {
	address, err := s.read(personalFile)
	if errors.Is(err, ports.ErrKeyMissing) {
		return "", nil
	}
	return address, err
}

// SetPersonalAddress stores what [Store.PersonalAddress] returns.
func (s Store) SetPersonalAddress(address string) error {
	if address != "" {
		return s.write(personalFile, address, os.Rename)
	}
	if err := os.Remove(s.path(personalFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
