package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tarnmem/tarn/ports"
)

const (
	// A watcher's look holds a lease's file for a moment.
	leaseWait  = 2 * time.Second
	leaseRetry = 10 * time.Millisecond
)

// lease is the lock on an empty file, in a folder beside the database.
type lease struct{ *flock.Flock }

func (db *database) leaseFile(node ports.NodeName) *flock.Flock {
	name := ports.HashOf("tarn/v1/lease", []byte(node))
	return flock.New(filepath.Join(db.beside("-nodes"), ports.Base32.EncodeToString(name[:15])))
}

func (s controlStore) Hold(ctx context.Context, node ports.NodeName, _ time.Duration) (ports.Lease, error) {
	file := s.db.leaseFile(node)
	if err := os.MkdirAll(filepath.Dir(file.Path()), 0o700); err != nil {
		return nil, s.db.translate(err)
	}
	ctx, cancel := context.WithTimeout(ctx, leaseWait)
	defer cancel()
	if _, err := file.TryLockContext(ctx, leaseRetry); err != nil {
		return nil, s.db.translate(err)
	}
	return lease{file}, nil
}

// Beat finds out if the file was removed just as it was being locked.
func (l lease) Beat(context.Context) error {
	_, err := os.Stat(l.Path())
	return err
}

func (db *database) forgetLease(node ports.NodeName) { _ = os.Remove(db.leaseFile(node).Path()) }

func (t nodeTable) Alive(_ context.Context, name ports.NodeName) (bool, error) {
	file := flock.New(t.db.leaseFile(name).Path(), flock.SetFlag(os.O_RDONLY))
	absent, err := file.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !absent, errors.Join(err, file.Close())
}

// Term never changes: there is no server to restart.
func (nodeTable) Term(context.Context) (ports.ServerTerm, error) { return "", nil }
