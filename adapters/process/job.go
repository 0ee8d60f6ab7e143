// Package process starts processes that outlive a command, and keeps two
// processes from doing one job.
package process

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tarnmem/tarn/ports"
)

const lockRetry = 25 * time.Millisecond

// ErrTaken means that another process is doing the job.
var ErrTaken = ports.NewError(ports.Busy, "job_taken", "another tarn process is doing that", "try again")

// A Job is work that one process of a home does at a time.
type Job struct{ path string }

// NewJob returns the job of that name.
func NewJob(home ports.Home, name string) Job { return Job{filepath.Join(home.DataDir, name+".lock")} }

// Do runs work once no other process is, or returns [ErrTaken] after patience.
func (j Job) Do(ctx context.Context, patience time.Duration, work func() error) error {
	if err := os.MkdirAll(filepath.Dir(j.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(j.path)
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return ErrTaken
	} else if err != nil {
		return err
	}
	return errors.Join(work(), lock.Close())
}

// Taken reports whether a process is doing the job.
func (j Job) Taken() bool {
	lock := flock.New(j.path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close()
	return !free && err == nil
}

// Detach starts tarn with args and does not wait for it, unless the job is taken
// or was last started within gap.
func (j Job) Detach(gap time.Duration, args ...string) error {
	if last, err := os.Stat(j.path); err == nil && time.Since(last.ModTime()).Abs() < gap || j.Taken() {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	now := time.Now()
	_ = os.Chtimes(j.path, now, now) // the first run makes the file
	// It gets none of this process's streams, which an agent reads to their end.
	command := exec.Command(program, args...) //nolint:noctx // it is to outlive this process
	command.SysProcAttr = ownSession()
	if err := command.Start(); err != nil {
		return err
	}
	return command.Process.Release()
}
