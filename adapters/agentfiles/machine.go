package agentfiles

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// Machine implements [setup.Machine].
type Machine struct{}

// Read implements [setup.Machine].
func (Machine) Read(path string) (string, error) {
	text, err := os.ReadFile(path)
	return string(text), unlessAbsent(err)
}

// Write implements [setup.Machine].
func (Machine) Write(path, text string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(text))
}

// Remove succeeds for a file that is not there.
func (Machine) Remove(path string) error { return unlessAbsent(os.Remove(path)) }

// Exists implements [setup.Machine].
func (Machine) Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// CanRun implements [setup.Machine].
func (Machine) CanRun(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Program returns this program's path. It prefers the name on the PATH, which a
// package manager keeps across upgrades.
func Program() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	listed, _ := exec.LookPath("tarn")
	selfInfo, _ := os.Stat(self)
	if listedInfo, err := os.Stat(listed); err == nil && filepath.IsAbs(listed) && os.SameFile(selfInfo, listedInfo) {
		self = listed
	}
	return filepath.ToSlash(self), nil // on Windows too, a POSIX shell runs the hooks
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
