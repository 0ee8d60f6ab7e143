package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tarnmem/tarn/ports"
)

var errFile = ports.NewError(ports.Internal, "database_file", "", "check the file's path, owner and permissions")

// translate turns a driver's error into a [ports.Error], and leaves others be.
// Stores call it too, on errors that the caller of a transaction may act on.
func (db *database) translate(err error) error {
	if _, known := errors.AsType[*ports.Error](err); known || err == nil {
		return err
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ports.ErrNoRow
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return ports.ErrBusy.Wrap(err)
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return errFile.Withf("cannot open %s", db.path).Wrap(err)
	}
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	if code := failure.Code(); code == sqlite3.SQLITE_CONSTRAINT_UNIQUE || code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY {
		return ports.ErrRowTaken.Wrap(err)
	}
	switch failure.Code() & 0xff {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL: // the last is for the log's locks
		return ports.ErrBusy.Withf("another process has locked %s", db.path)
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return ports.ErrDatabase.Withf("cannot write %s", db.path).WithHint("check the disk's free space, then try again").Wrap(err)
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return errFile.Withf("cannot open or write %s", db.path).Wrap(err)
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		return errFile.Withf("%s is damaged, or is not a SQLite database", db.path).WithHint("check the path, or restore a backup").Wrap(err)
	}
	return err
}

func isBusy(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY
}
