package backupfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/tarnmem/tarn/ports"
)

// A seal lives in the two fields that SQLite's header leaves to applications, so
// a backup stays an ordinary database: the application ID says what the file is,
// and the user version holds the CRC-32C of all of it, with that field zero.
const (
	headerSize    = 100
	checksumAt    = 60
	applicationAt = 68
	applicationID = "tarn"
	sqliteMagic   = "SQLite format 3\x00"
)

var errNoBackup = ports.NewError(ports.Invalid, "backup_unknown", "", "give a file that `tarn backup` wrote")

type header [headerSize]byte

func (h *header) isBackup() bool {
	return bytes.HasPrefix(h[:], []byte(sqliteMagic)) && bytes.HasPrefix(h[applicationAt:], []byte(applicationID))
}

// checksum covers h and the rest of file, which stands just past it.
func checksum(h header, file io.Reader) (sum uint32, size int64, err error) {
	clear(h[checksumAt:][:4])
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err = io.Copy(hash, io.MultiReader(bytes.NewReader(h[:]), file))
	return hash.Sum32(), size, err
}

// seal flushes the file too.
func seal(path string) (size int64, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var h header
	if _, err := io.ReadFull(file, h[:]); err != nil {
		return 0, err
	}
	copy(h[applicationAt:], applicationID)
	sum, size, err := checksum(h, file)
	if err != nil {
		return 0, err
	}
	binary.BigEndian.PutUint32(h[checksumAt:], sum)
	if _, err := file.WriteAt(h[:], 0); err != nil {
		return 0, err
	}
	return size, file.Sync()
}

// open returns a backup, with its header read.
func open(path string) (_ *os.File, h header, _ error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, h, errNoBackup.Withf("%s does not exist", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, h, errNoBackup.Withf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, h, errFile.Withf("cannot read %s", path).Wrap(err)
	}
	if _, err := io.ReadFull(file, h[:]); err != nil || !h.isBackup() {
		return nil, h, errors.Join(errNoBackup.Withf("%s is not a tarn backup, or its beginning is damaged", path), file.Close())
	}
	return file, h, nil
}

// Check implements [ports.BackupFiles].
func (Files) Check(path string) (int64, error) {
	file, h, err := open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	sum, size, err := checksum(h, file)
	if err != nil {
		return 0, errFile.Withf("cannot read %s", path).Wrap(err)
	} else if sum != binary.BigEndian.Uint32(h[checksumAt:]) {
		return 0, ports.ErrBackupDamaged.Withf("%s was cut short or changed after it was written", path)
	}
	return size, nil
}
