package testdb

import "syscall"

// disguisedRoot runs an installation in root's private folders, whose paths
// are compiled into it: a user namespace gives their owner another number.
func disguisedRoot() (*syscall.SysProcAttr, error) {
	mapping := []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}}
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: mapping, GidMappings: mapping}, nil
}
