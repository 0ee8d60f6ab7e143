package relaytest

import (
	"errors"
	"strconv"
	"syscall"
	"testing"
)

// ReserveAddress returns a loopback address on which relays can come and go.
// Until the test ends, the system gives its port to nobody who asks for any.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	// The socket never listens, so it takes no connection and hinders no listener.
	// It names no host, since the BSDs would not let a listener name the same.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	check(t, err)
	syscall.CloseOnExec(socket)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	check(t, errors.Join(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Bind(socket, &syscall.SockaddrInet4{})))
	bound, err := syscall.Getsockname(socket)
	check(t, err)
	return "127.0.0.1:" + strconv.Itoa(bound.(*syscall.SockaddrInet4).Port)
}
