package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tarnmem/tarn/test/testdb"
)

// harness holds what the suites share: the binary, a folder on one disk for
// every server's data, and the report.
type harness struct {
	options
	root, work   string
	report       report
	relayPeakMiB float64
	postgres     *testdb.Server // started on first use
	adding       sync.Mutex     // to cleanups
	cleanups     []func() error
}

func newHarness(ctx context.Context, options options) (*harness, error) {
	h := &harness{options: options}
	var err error
	if h.root, err = output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}")); err != nil {
		return nil, err
	}
	if h.Dir == "" {
		// Not the temporary folder, which may be in memory, where a flush is free.
		if h.Dir, err = os.UserCacheDir(); err != nil {
			return nil, err
		}
	}
	if h.work, err = os.MkdirTemp(h.Dir, "tarn-bench-"); err != nil {
		return nil, err
	}
	h.onClose(func() error { return os.RemoveAll(h.work) })
	if h.Binary == "" {
		progress("building tarn")
		h.Binary = filepath.Join(h.work, "tarn")
		if _, err := h.goCommand(ctx, "build", "-trimpath", "-o", h.Binary, "./cmd/tarn"); err != nil {
			return nil, errors.Join(err, h.close())
		}
	}
	return h, nil
}

func (h *harness) onClose(cleanup func() error) {
	h.adding.Lock()
	defer h.adding.Unlock()
	h.cleanups = append(h.cleanups, cleanup)
}

func (h *harness) close() (err error) {
	for _, cleanup := range slices.Backward(h.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// scaled returns what a suite uses in a full run, or in a quick one.
func scaled[T any](h *harness, full, quick T) T {
	if h.Quick {
		return quick
	}
	return full
}

// stored is the number of rows that make a database large.
func (h *harness) stored() int { return scaled(h, 1_000_000, 100_000) }

func (h *harness) rounds() int { return cmp.Or(h.Rounds, scaled(h, 5, 3)) }

// inTurn returns the contestants in a round's order, which begins with another
// one each time.
func inTurn[T any](round int, contestants []T) []T {
	first := round % len(contestants)
	return slices.Concat(contestants[first:], contestants[:first])
}

func (h *harness) goCommand(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir = h.root
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	return output(command)
}

func output(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", command, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
