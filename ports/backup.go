package ports

import (
	"context"
	"time"
)

// BackupKind says who asked for a backup.
type BackupKind string

// The kinds of backup.
const (
	ManualBackup    BackupKind = "manual"
	ScheduledBackup BackupKind = "scheduled"
)

// Backup is a relay's note of a backup that was completed.
type Backup struct {
	Kind    BackupKind
	TakenAt time.Time // when it began
	Node    NodeName
	File    string
	Bytes   int64
}

// BackupLog holds the latest backup of each kind.
type BackupLog interface {
	// List returns them, the newest first.
	List(ctx context.Context) ([]Backup, error)
	Put(ctx context.Context, backup Backup) error
}

// ErrBackupDamaged refuses a backup that is not as it was written.
var ErrBackupDamaged = NewError(Invalid, "backup_damaged", "", "use another copy of it, or an earlier backup")

// BackupFiles keeps backups on a disk.
type BackupFiles interface {
	// Create lets fill write a draft, then seals and flushes it, and only then
	// gives it its name. It returns the size. With replace, the name may be that
	// of another backup; it is never that of any other file.
	Create(path string, replace bool, fill func(draft DatabaseURL) error) (int64, error)
	// Check refuses a file unless it is, byte for byte, what Create sealed. It
	// returns the size.
	Check(path string) (int64, error)
	// List returns the names of those in a folder that begin with prefix, sorted.
	List(folder, prefix string) ([]string, error)
	Remove(path string) error
}
