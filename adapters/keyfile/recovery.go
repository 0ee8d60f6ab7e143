package keyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const maxRecoveryBytes = 64 << 10

var (
	errRecoveryFile = ports.NewError(ports.Invalid, "recovery_file", "", "")
	errPassphrase   = ports.NewError(ports.Denied, "passphrase_wrong", "the passphrase does not open the recovery file", "give the one that it was exported with")
)

// RecoveryFiles implements [ports.RecoveryFiles] in age's armored format, so
// that a file can be printed, and opened without tarn.
type RecoveryFiles struct{}

type kitJSON struct {
	Pool ports.PoolID `json:"pool"`
	relayJSON
	Key string `json:"key"`
}

// Write implements [ports.RecoveryFiles].
func (RecoveryFiles) Write(path, passphrase string, kit ports.RecoveryKit) error {
	sealed, err := sealKit(passphrase, kitJSON{kit.Pool, relayJSON(kit.Relay), wire.EncodeCode(recoveryPrefix, kit.Seed[:])})
	if err != nil {
		return err
	}
	// Not by way of a link: the file is meant for a stick, which may have none.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errRecoveryFile.Withf("%s is there already", path).WithHint("name a new file")
	} else if err != nil {
		return errRecoveryFile.Withf("cannot write the recovery file").Wrap(err)
	}
	_, err = file.Write(sealed)
	if err := errors.Join(err, file.Sync(), file.Close(), flushDir(filepath.Dir(path))); err != nil {
		_ = os.Remove(path)
		return errRecoveryFile.Withf("cannot write the recovery file").Wrap(err)
	}
	return nil
}

func sealKit(passphrase string, kit kitJSON) ([]byte, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, err
	}
	var sealed bytes.Buffer
	text := armor.NewWriter(&sealed)
	plain, err := age.Encrypt(text, recipient)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewEncoder(plain).Encode(kit), plain.Close(), text.Close())
	return sealed.Bytes(), err
}

// Read implements [ports.RecoveryFiles].
func (RecoveryFiles) Read(path, passphrase string) (ports.RecoveryKit, error) {
	file, err := os.Open(path)
	if err != nil {
		return ports.RecoveryKit{}, errRecoveryFile.Withf("cannot read the recovery file").Wrap(err)
	}
	defer func() { _ = file.Close() }()
	text, err := textOf(io.LimitReader(file, maxRecoveryBytes))
	if err != nil {
		return ports.RecoveryKit{}, errRecoveryFile.Withf("cannot read the recovery file").Wrap(err)
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return ports.RecoveryKit{}, err
	}
	var kit kitJSON
	plain, err := age.Decrypt(armor.NewReader(strings.NewReader(text)), identity)
	if errors.Is(err, age.ErrIncorrectIdentity) {
		return ports.RecoveryKit{}, errPassphrase
	} else if err == nil {
		err = json.NewDecoder(plain).Decode(&kit)
	}
	seed, ok := wire.DecodeCode(recoveryPrefix, kit.Key)
	if err != nil || !ok || len(seed) != len(ports.Seed{}) {
		return ports.RecoveryKit{}, errRecoveryFile.Withf("%s is not a whole recovery file", path).WithHint("give the file that `tarn pool recovery export` wrote")
	}
	return ports.RecoveryKit{Pool: kit.Pool, Relay: ports.RelayAddress(kit.relayJSON), Seed: ports.Seed(seed)}, nil
}
