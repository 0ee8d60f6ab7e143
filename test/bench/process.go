package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/tarnmem/tarn/test/patronitest"
)

// patience bounds every wait for a server.
const patience = time.Minute

// A process is a server, with a folder for its data and its log.
type process struct {
	dir     string
	address string
	command *exec.Cmd
	exited  chan struct{}
}

// newProcess reserves a folder and a loopback port. The process ends with the
// harness at the latest.
func (h *harness) newProcess(name string) (*process, error) {
	dir, err := os.MkdirTemp(h.work, name+"-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &process{dir: dir, address: listener.Addr().String(), exited: make(chan struct{})}
	h.onClose(p.remove)
	return p, listener.Close()
}

// start runs command, and returns once ready succeeds.
func (p *process) start(ctx context.Context, command *exec.Cmd, ready func() error) error {
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, patronitest.DiesWithParent()
	if err := command.Start(); err != nil {
		return err
	}
	p.command = command
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for err := ready(); err != nil; err = ready() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.exited:
			return p.explain(fmt.Errorf("%s: %s", command, command.ProcessState))
		case <-ctx.Done():
			return p.explain(errors.Join(ctx.Err(), err))
		}
	}
	return nil
}

// explain adds the end of the server's log to an error.
func (p *process) explain(err error) error {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return fmt.Errorf("%w\nthe server's log ends:\n%s", err, log[max(0, len(log)-2000):])
}

// A child's rusage would do on every system, but it counts the parent's memory.
var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB returns the most memory that the running process has held.
func peakMiB(running *exec.Cmd) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", running.Process.Pid))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(errors.New("cannot read the server's peak memory"), err)
	}
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024, err
}

// runWatchingMemory runs a command, and returns the most that it was seen to hold.
func runWatchingMemory(command *exec.Cmd) (peak float64, _ error) {
	command.SysProcAttr = patronitest.DiesWithParent()
	if err := command.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error)
	go func() { exited <- command.Wait() }()
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-ticks:
			now, _ := peakMiB(command) // fails once the process has ended
			peak = max(peak, now)
		case err := <-exited:
			return peak, err
		}
	}
}

// remove stops the process and deletes its data. It may be called again.
func (p *process) remove() error {
	if p.command != nil {
		_ = p.command.Process.Signal(syscall.SIGTERM)
		kill := time.AfterFunc(patience, func() { _ = p.command.Process.Kill() })
		<-p.exited
		kill.Stop()
	}
	return os.RemoveAll(p.dir)
}
