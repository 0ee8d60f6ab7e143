package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
)

// A home is a TARN_HOME on a disk of its own.
type home struct {
	*campaign
	disk
	name    string
	full    spell
	mishaps int // the percentage of its commands that are killed or frozen
}

func (c *campaign) newHome(name string, mishaps int) (*home, error) {
	mounted, err := mountDisk(c.path("homes", name))
	return &home{campaign: c, disk: mounted, name: name, mishaps: mishaps}, err
}

func (h *home) fillDisk() error { return h.fillDiskBut(0) }

func (h *home) fillDiskBut(blocks int) error {
	h.full.toggle()
	return h.fill(blocks)
}

func (h *home) freeDisk() error {
	defer h.full.toggle()
	return h.free()
}

func (h *home) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, h.binary(), append([]string{"--json"}, args...)...)
	command.Dir, command.Env, command.SysProcAttr = string(h.disk), []string{"TARN_HOME=" + string(h.disk)}, cmp.Or(patronitest.DiesWithParent(), &syscall.SysProcAttr{})
	// Scheduled apart, as on a machine of its own, and not hung up on while it is frozen.
	command.SysProcAttr.Setsid = true
	return command
}

// A call is one command.
type call struct {
	verb   string
	args   []string
	input  string
	result any
	// expected are the lasting refusals that are no fault here.
	expected []ports.Code
}

const (
	exitTryAgain            = 75
	killed       ports.Code = "killed"
)

// try runs a command once. Its error has the command's code.
func (h *home) try(ctx context.Context, d dice, c call) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := h.command(limited, append(strings.Fields(c.verb), c.args...)...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(c.input), &stdout, &stderr
	wasFull, began := h.full.watch(), time.Now()
	if err := command.Start(); err != nil {
		return err
	}
	struck := h.waylay(d, command, c.verb)
	err := command.Wait()
	mishap := struck()
	h.details.Printf("%s: %s %.80q: %s after %s %s: %.700s %.700s", h.name, c.verb, c.args, command.ProcessState,
		time.Since(began).Round(time.Millisecond), mishap, bytes.Join(bytes.Fields(stdout.Bytes()), []byte(" ")), bytes.TrimSpace(stderr.Bytes()))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		if h.count(c.verb + ": ok"); mishap == "" {
			h.usual.note(c.verb, time.Since(began))
		}
		if c.result == nil {
			return nil
		}
		return json.Unmarshal(stdout.Bytes(), c.result)
	}
	var printed struct{ Error struct{ Code ports.Code } }
	_ = json.Unmarshal(stdout.Bytes(), &printed)
	code := printed.Error.Code
	if mishap != "" && !command.ProcessState.Exited() && limited.Err() == nil {
		code = killed
	}
	h.count(fmt.Sprintf("%s: %s", c.verb, code))
	explained := code == killed || command.ProcessState.ExitCode() == exitTryAgain || slices.Contains(c.expected, code) || code != "" && wasFull()
	h.require(orderly, explained, "%s: %s: %v: %s %s", h.name, c.verb, err, &stderr, &stdout)
	return ports.NewError(ports.Unavailable, code, fmt.Sprintf("%s: %s: %s [%s]", h.name, c.verb, err, code), "")
}

// insist repeats a command until it succeeds, or gets an expected refusal.
func (h *home) insist(ctx context.Context, d dice, c call) error {
	return await(ctx, func() error {
		if err := h.try(ctx, d, c); err != nil && !slices.Contains(c.expected, ports.Classify(err).Code) {
			return err
		}
		return nil
	})
}

var mishaps = map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGINT: "interrupted", syscall.SIGSTOP: "frozen"}

// waylay may signal a command part-way. Once that has ended, struck names the mishap.
func (h *home) waylay(d dice, command *exec.Cmd, verb string) (struck func() string) {
	usual := h.usual.of(verb)
	if !d.chance(h.mishaps) || !h.stormy.Load() || usual == 0 {
		return func() string { return "" }
	}
	signal, frozenFor := pick(d, []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGINT, syscall.SIGSTOP}), d.around(10*time.Second)
	struckBy := make(chan string, 1)
	timer := time.AfterFunc(time.Duration((0.2+0.8*d.Float64())*float64(usual)), func() {
		if command.Process.Signal(signal) != nil {
			struckBy <- ""
			return
		}
		h.count("fault: a command is " + mishaps[signal])
		if h == h.operator || h == h.archivist {
			h.notef("fault: %s is %s", verb, mishaps[signal])
		}
		if struckBy <- mishaps[signal]; signal == syscall.SIGSTOP {
			time.Sleep(frozenFor)
			_ = command.Process.Signal(syscall.SIGCONT)
		}
	})
	return func() string {
		if timer.Stop() {
			return ""
		}
		return <-struckBy
	}
}

// durations say how long each command takes on this machine, when nothing holds it up.
type durations struct {
	mu     sync.Mutex
	recent map[string][]time.Duration
}

func (u *durations) note(verb string, took time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.recent == nil {
		u.recent = map[string][]time.Duration{}
	}
	earlier := u.recent[verb]
	u.recent[verb] = append(earlier[max(len(earlier)-8, 0):], took)
}

func (u *durations) of(verb string) (median time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if sorted := slices.Sorted(slices.Values(u.recent[verb])); len(sorted) > 0 {
		median = sorted[(len(sorted)-1)/2]
	}
	return median
}

func outcome(err error) ports.Code {
	if err == nil {
		return "done"
	}
	return ports.Classify(err).Code
}
