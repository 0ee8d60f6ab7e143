package patronitest

import "syscall"

// DiesWithParent has the kernel kill a child when this process ends.
func DiesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
