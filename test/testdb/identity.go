package testdb

import (
	"os"
	"path/filepath"
	"syscall"
)

const nobody = 65534

// unprivileged says how to run the programs in bin on the files in dir, given
// that PostgreSQL refuses to run as root.
func unprivileged(bin, dir string) (*syscall.SysProcAttr, error) {
	switch {
	case os.Geteuid() != 0:
		return nil, nil
	case isPublic(bin) && isPublic(filepath.Dir(dir)):
		return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, os.Chown(dir, nobody, nobody)
	}
	return disguisedRoot()
}

func isPublic(dir string) bool {
	info, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	return err == nil && info.Mode()&0o001 != 0 && (parent == dir || isPublic(parent))
}
