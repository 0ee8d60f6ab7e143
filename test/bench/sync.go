package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/ports"
)

const (
	joinMemories       = 100_000
	joinMemoryLimitMiB = 256
	liveSamples        = 15
)

var seconds = measure{"seconds", 2, median}

type syncSuite struct{}

func (syncSuite) Run(ctx context.Context, h *harness) error {
	p, err := newPool(1)
	if err != nil {
		return err
	}
	r, err := h.startRelay(ctx, ports.SQLite, p)
	if err != nil {
		return err
	}
	progress("sharing %d memories", joinMemories)
	author, err := h.foundTeam(ctx, r)
	if err != nil {
		return err
	}
	var newcomer *instance
	for round := range cmp.Or(h.Rounds, scaled(h, 3, 1)) {
		progress("round %d: a first sync", round+1)
		h.report.observe("verify", seconds, timeVerifying(joinMemories).Seconds())
		if newcomer, err = h.measureJoin(ctx, author); err != nil {
			return err
		}
	}
	progress("live sync")
	if err := h.measureLive(ctx, r, author, newcomer); err != nil {
		return err
	}
	if _, err := r.finish(ctx); err != nil {
		return err
	}
	progress("%d waiting devices", waitingDevices)
	if err := h.measureWaiting(ctx); err != nil {
		return err
	}
	h.report.conclude("join_vs_verify", h.report.quotient(seconds, "join", "verify"), atMost(5))
	h.report.conclude("live_vs_append", h.report.quotient(latencyP50, "live", "idle_append"), atMost(50))
	return nil
}

// An instance is one device's home.
type instance struct {
	*process
	harness *harness
}

func (h *harness) newInstance() (*instance, error) {
	p, err := h.newProcess("device")
	return &instance{p, h}, err
}

func (i *instance) tarn(ctx context.Context, args ...string) *exec.Cmd {
	command := i.harness.tarnAt(ctx, i.dir, append([]string{"--json"}, args...)...)
	command.Dir = i.harness.work // one project for all
	return command
}

// printed holds what the suite reads of any command's answer.
type printed struct {
	Code     string
	Memories int
	Results  []json.RawMessage
}

func (i *instance) run(ctx context.Context, args ...string) (answer printed, _ error) {
	text, err := output(i.tarn(ctx, args...))
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal([]byte(text), &answer)
	return answer, err
}

func (i *instance) runAll(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if _, err := i.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) foundTeam(ctx context.Context, r *relay) (*instance, error) {
	grant, err := r.issueGrant(ctx)
	if err != nil {
		return nil, err
	}
	author, err := h.newInstance()
	if err != nil {
		return nil, err
	}
	notes := filepath.Join(author.dir, "notes.jsonl")
	if err := os.WriteFile(notes, teamNotes(joinMemories), 0o600); err != nil {
		return nil, err
	}
	return author, author.runAll(ctx,
		[]string{"pool", "create", "team", "--relay", "http://" + r.address, "--grant", grant},
		[]string{"import", notes, "--pool", "team"}, []string{"sync"})
}

// teamNotes returns lines of twenty words each, as frequent as words are in prose.
func teamNotes(count int) []byte {
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 30_000)
	var lines bytes.Buffer
	for range count {
		lines.WriteString(`{"text": "`)
		for range 20 {
			for n := words.Uint64() + 70; n > 0; n /= 70 {
				lines.Write([]byte{"bdfgklmnprstvz"[n%14], "aeiou"[n/14%5]})
			}
			lines.WriteByte(' ')
		}
		lines.WriteString("\"}\n")
	}
	return lines.Bytes()
}

// timeVerifying checks signatures of an envelope header's size, on all cores.
func timeVerifying(count int) time.Duration {
	public, private, _ := ed25519.GenerateKey(nil)
	header := make([]byte, envelope.Overhead-envelope.BoxOverhead-ed25519.SignatureSize)
	signature, cores := ed25519.Sign(private, header), runtime.GOMAXPROCS(0)
	began := time.Now()
	var workers errgroup.Group
	for range cores {
		workers.Go(func() error {
			for range count / cores {
				ed25519.Verify(public, header, signature)
			}
			return nil
		})
	}
	_ = workers.Wait()
	return time.Since(began)
}

func (h *harness) measureJoin(ctx context.Context, author *instance) (*instance, error) {
	newcomer, err := h.newInstance()
	if err != nil {
		return nil, err
	}
	invitation, err := author.run(ctx, "pool", "invite", "team", "--no-wait")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(newcomer.runAll(ctx, []string{"pool", "join", invitation.Code, "--no-wait"}), author.runAll(ctx, []string{"sync"})); err != nil {
		return nil, err
	}
	began, peak := time.Now(), 0.0
	if err := newcomer.start(ctx, newcomer.tarn(ctx, "sync"), func() error { return nil }); err != nil {
		return nil, err
	}
	for running := true; running; {
		select {
		case <-newcomer.exited:
			running = false
		case <-time.After(50 * time.Millisecond):
			now, _ := peakMiB(newcomer.command) // it fails once the process has ended
			peak = max(peak, now)
		}
	}
	h.report.observe("join", seconds, time.Since(began).Seconds())
	h.report.observe("join", peakMemory, peak)
	newcomer.exited = make(chan struct{})
	newcomer.command = nil
	if status, err := newcomer.run(ctx, "status"); err != nil || status.Memories != joinMemories || peak >= joinMemoryLimitMiB {
		return nil, newcomer.explain(errors.Join(err, fmt.Errorf("the newcomer has %d memories, and used %.0f MiB", status.Memories, peak)))
	}
	return newcomer, nil
}

// measureLive times each memory until a search, as a process of its own, has
// printed it.
func (h *harness) measureLive(ctx context.Context, r *relay, author, reader *instance) error {
	for _, i := range []*instance{author, reader} {
		if err := i.start(ctx, i.tarn(ctx, "serve", "local", "--listen", i.address), func() error { return nil }); err != nil {
			return err
		}
	}
	var delays []float64
	for sample := range 1 + liveSamples {
		word := "fresh" + strings.Repeat("x", sample) + string(rune('a'+sample))
		if _, err := author.run(ctx, "remember", "The "+word+" flag is needed", "--pool", "team"); err != nil {
			return err
		}
		for began := time.Now(); ; {
			found, err := reader.run(ctx, "recall", "search", word, "--limit", "1")
			if err != nil || time.Since(began) > patience {
				return reader.explain(errors.Join(err, fmt.Errorf("%q has not arrived", word)))
			}
			if len(found.Results) > 0 && bytes.Contains(found.Results[0], []byte(word)) {
				delays = append(delays, time.Since(began).Seconds()*1000)
				break
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	h.report.observe("live", latencyP50, median(delays[1:])) // the first one waited for both to start
	if err := errors.Join(author.remove(), reader.remove()); err != nil {
		return err
	}
	return h.measureIdleAppend(r)
}
