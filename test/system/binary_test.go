// Package system tests real binaries, as separate processes, on real databases.
package system

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	_ "github.com/tarnmem/tarn/app" // so that a change to the program voids cached results
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/test/relaytest"
)

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "tarn-system-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// A release builds a binary once, and returns its path.
type release func() (string, error)

var thisRelease release = sync.OnceValues(func() (string, error) { return build("tarn") })

func build(name string, flags ...string) (string, error) {
	path := filepath.Join(buildDir, name)
	args := slices.Concat([]string{"build", "-ldflags=-s -w", "-o", path}, flags, []string{"../../cmd/tarn"})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
}

// A host runs one release, with a home and an environment of its own.
type host struct {
	t      *testing.T
	binary string
	env    []string
}

func newHost(t *testing.T, env ...string) host {
	return host{t: t, env: append(env, "TARN_HOME="+t.TempDir(), "CLAUDE_CONFIG_DIR="+t.TempDir(), "CODEX_HOME="+t.TempDir())}.on(thisRelease)
}

// on returns the same host with another binary.
func (h host) on(r release) host {
	h.t.Helper()
	var err error
	if h.binary, err = r(); err != nil {
		h.t.Fatal(err)
	}
	return h
}

func (h host) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(h.t.Context(), h.binary, append([]string{"--json"}, args...)...)
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "TARN_") })
	command.Dir, command.Env = buildDir, slices.Concat(inherited, h.env)
	return command
}

// try runs a command, and decodes what it prints into result, unless that is nil.
// A move that a stall of the machine has made give up is started again.
func (h host) try(result any, args ...string) error {
	output, err := h.command(args...).Output()
	for again := 0; again < 3 && gaveUp(err); again++ {
		output, err = h.command(args...).Output()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("tarn %s: %w\n%s", strings.Join(args, " "), err, exit.Stderr)
	}
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(output, result)
}

func gaveUp(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && bytes.Contains(exit.Stderr, []byte(move.ErrGaveUp.Code))
}

func (h host) run(result any, args ...string) {
	h.t.Helper()
	if err := h.try(result, args...); err != nil {
		h.t.Fatal(err)
	}
}

// exitCode returns the exit code behind an error of [host.try].
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

// A relay is a running `tarn serve remote`.
type relay struct {
	URL     string `json:"url"`
	process *exec.Cmd
	log     logBuffer
}

// A logBuffer may be read while its process writes.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(text)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (h host) serve() *relay { return h.serveOn(relaytest.ReserveAddress(h.t)) }

func (h host) serveOn(address string, flags ...string) *relay {
	h.t.Helper()
	r := &relay{process: h.command(append([]string{"serve", "remote", "--listen", address}, flags...)...)}
	r.process.Stderr = &r.log
	stdout, err := r.process.StdoutPipe()
	if err := errors.Join(err, r.process.Start()); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { _ = r.process.Wait() }) // the test's context has killed it
	if err := json.NewDecoder(stdout).Decode(r); err != nil || r.URL == "" {
		h.t.Fatalf("the relay did not start: %v", r.stop())
	}
	return r
}

func (r *relay) stop() error {
	_ = r.process.Process.Signal(syscall.SIGTERM)
	if err := r.process.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, &r.log)
	}
	return nil
}
