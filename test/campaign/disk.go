package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
)

// A disk is a file system in memory, which only this run's processes see.
type disk string

const roomy = "size=4g"

func mountDisk(path string) (disk, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return disk(path), execute("mount", "-t", "tmpfs", "-o", "mode=0700,"+roomy, "tmpfs", path)
}

// fill shrinks the disk to what it holds, and some spare blocks.
func (d disk) fill(spare int) (err error) {
	for range 100 { // it may grow between the two steps
		var stat syscall.Statfs_t
		if err := syscall.Statfs(string(d), &stat); err != nil {
			return err
		}
		if err = d.resize(fmt.Sprint("nr_blocks=", max(stat.Blocks-stat.Bfree+uint64(spare), 1))); err == nil {
			break
		}
	}
	return err
}

func (d disk) free() error { return d.resize(roomy) }

func (d disk) resize(size string) error {
	return execute("mount", "--options-mode=ignore", "-o", "remount,"+size, string(d))
}

// A spell tells whether a fault was on at any time since a moment. It is odd while it is.
type spell struct{ atomic.Int64 }

func (s *spell) toggle() { s.Add(1) }

func (s *spell) watch() (touched func() bool) {
	before := s.Load()
	return func() bool { return before%2 == 1 || s.Load() != before }
}
