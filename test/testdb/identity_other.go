//go:build !linux

package testdb

import (
	"errors"
	"syscall"
)

func disguisedRoot() (*syscall.SysProcAttr, error) {
	return nil, errors.New("PostgreSQL does not run as root, and no other user can reach this installation: run the tests as an ordinary user")
}
