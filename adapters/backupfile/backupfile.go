// Package backupfile keeps backups on a disk, where each has its name only once
// it is whole.
package backupfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"github.com/tarnmem/tarn/ports"
)

const (
	draftSuffix = ".tarn-draft"
	lockFile    = "lock"
)

var (
	errFile   = ports.NewError(ports.Internal, "backup_file", "", "check the folder's permissions and the disk's free space")
	errExists = ports.NewError(ports.Conflict, "backup_exists", "", "choose another name")
	errTwice  = ports.NewError(ports.Busy, "backup_running", "", "wait for it to end, or choose another name")
)

// Files implements [ports.BackupFiles].
type Files struct{}

// Create implements [ports.BackupFiles]. The draft lies in a hidden folder beside
// path, whose lock tells the next backup whether it has been abandoned.
func (Files) Create(path string, replace bool, fill func(ports.DatabaseURL) error) (int64, error) {
	if err := checkName(path, replace); err != nil {
		return 0, err
	}
	parent := filepath.Dir(path)
	sweep(parent)
	folder := filepath.Join(parent, "."+filepath.Base(path)+draftSuffix)
	lock, err := claim(folder)
	if err != nil {
		return 0, errFile.Withf("cannot write %s", path).Wrap(err)
	} else if lock == nil {
		return 0, errTwice.Withf("another process is writing %s", path)
	}
	defer discard(folder, lock)
	draft := filepath.Join(folder, "backup.db")
	if err := fill(ports.SQLiteURL(draft)); err != nil {
		return 0, err
	}
	size, err := seal(draft)
	if err != nil {
		return 0, errFile.Withf("cannot write %s", path).Wrap(err)
	}
	if err := checkName(path, replace); err != nil {
		return 0, err
	}
	if err := errors.Join(os.Rename(draft, path), flushDir(parent)); err != nil {
		return 0, errFile.Withf("cannot write %s", path).Wrap(err)
	}
	return size, nil
}

func checkName(path string, replace bool) error {
	if _, err := os.Lstat(path); err != nil {
		return nil // if it cannot be seen, writing it fails too
	}
	file, _, err := open(path)
	if err != nil {
		return errExists.Withf("%s exists, and is not a backup", path)
	}
	if _ = file.Close(); !replace {
		return errExists.Withf("%s exists", path).WithHint("choose another name, or add --replace")
	}
	return nil
}

// claim returns nil if another process has the folder.
func claim(folder string) (*flock.Flock, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(folder, lockFile))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	return lock, nil
}

// discard empties the folder under its lock. Windows keeps the open lock file.
func discard(folder string, lock *flock.Flock) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		_ = os.Remove(filepath.Join(folder, entry.Name()))
	}
	if _ = lock.Close(); runtime.GOOS == "windows" {
		_ = os.Remove(lock.Path())
	}
	_ = os.Remove(folder)
}

// sweep removes the drafts of backups that were killed.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasSuffix(entry.Name(), draftSuffix) {
			folder := filepath.Join(parent, entry.Name())
			if lock, _ := claim(folder); lock != nil {
				discard(folder, lock)
			}
		}
	}
}

func flushDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot flush a folder
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// List implements [ports.BackupFiles].
func (Files) List(folder, prefix string) (names []string, _ error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errFile.Withf("cannot read %s", folder).Wrap(err)
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), prefix) && filepath.Ext(entry.Name()) == ".db" {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Remove implements [ports.BackupFiles].
func (Files) Remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errFile.Withf("cannot remove %s", path).Wrap(err)
	}
	return nil
}
