//go:build !linux

package patronitest

import "syscall"

// DiesWithParent needs Linux.
func DiesWithParent() *syscall.SysProcAttr { return nil }
