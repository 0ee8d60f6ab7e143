//go:build unix

package httpapi

import (
	"math"
	"syscall"
)

// spareFiles is how many connections leave the process files for its databases.
func spareFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32)) / 4 * 3
}
