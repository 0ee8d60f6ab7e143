package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tarnmem/tarn/ports"
)

// A process holds all of the log's locks while it recovers the log. If it is
// suspended then, SQLite tries for ten seconds, and blames the locking protocol.
func TestAProcessFrozenInRecoveryMakesTheFileBusy(t *testing.T) {
	t.Parallel()
	db := openFile(t, filepath.Join(t.TempDir(), "tarn.db"), true)
	createTable(t, db)
	shared, err := os.OpenFile(db.beside("-shm"), os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer shared.Close()
	// This kind of lock excludes the process's own connections too.
	if err := unix.FcntlFlock(shared.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: 120, Len: 8}); err != nil {
		t.Fatal(err)
	}
	if err := db.write(t.Context(), func(*conn) error { return nil }); !errors.Is(err, ports.ErrBusy) {
		t.Errorf("got %v", err)
	}
}
