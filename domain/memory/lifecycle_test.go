package memory_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

type action func(context.Context, []ports.MemoryID) ([]memory.Change, error)

func (d *device) do(act action, text string) memory.Change {
	d.t.Helper()
	changes, err := act(d.t.Context(), []ports.MemoryID{idOf(text)})
	if err != nil {
		d.t.Fatal(err)
	}
	return changes[0]
}

func (d *device) holds(text string) bool {
	d.t.Helper()
	page, err := recall.NewSearcher(d.store).Search(d.t.Context(), recall.Request{Query: text, Limit: 1})
	if exported := strings.Contains(d.export(), text); err != nil || exported != (len(page.Memories) == 1) {
		d.t.Fatalf("%q: exported %v, but search gives %+v, %v", text, exported, page, err)
	}
	return len(page.Memories) == 1
}

func TestResolveAndReopenReachEveryPool(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.remember("todo", team)
	ann.remember("todo", guild)
	for _, step := range []struct {
		act  action
		want ports.MemoryState
	}{{ann.keeper.Resolve, ports.Resolved}, {ann.keeper.Reopen, ports.Active}, {ann.keeper.Resolve, ports.Resolved}} {
		if change := ann.do(step.act, "todo"); change.State != step.want || len(change.Told) != 2 {
			t.Errorf("%+v, want %s in two pools", change, step.want)
		}
		bob.apply(team, ann.sent[team]...)
		bob.apply(guild, ann.sent[guild]...)
		bob.expect("todo", step.want)
	}
	bob.readOnly = true
	if change := bob.do(bob.keeper.Reopen, "todo"); change.State != ports.Active || len(change.Untold) != 2 || len(bob.sent) > 0 {
		t.Errorf("a reader's reopen: %+v, sent %v", change, bob.sent)
	}
	ann.remember("newer", team, idOf("todo"))
	if _, err := ann.keeper.Resolve(t.Context(), []ports.MemoryID{idOf("newer"), idOf("todo")}); !errors.Is(err, memory.ErrSuperseded) {
		t.Errorf("resolving a superseded memory: %v", err)
	}
	ann.expect("newer", ports.Active)
}

func TestOnlyTheAuthorOrAnOwnerForgetsForOthers(t *testing.T) {
	for key, counts := range map[byte]bool{1: true, owner[0]: true, 2: false} {
		ann, forgetter, cy := newDevice(t, 1), newDevice(t, key), newDevice(t, 3)
		ann.remember("secret", ports.Private)
		ann.remember("secret", team)
		forgetter.apply(team, ann.sent[team]...)
		if change := forgetter.do(forgetter.keeper.Forget, "secret"); forgetter.holds("secret") || (len(change.Told) == 1) != counts || (len(change.Untold) == 1) == counts {
			t.Errorf("device %d: %+v", key, change)
		}
		forgets := append([]ports.Delivery{mark(memory.Forget, 1, ann.sent[team][0])}, forgetter.sent[team]...)
		ann.apply(team, forgets...)
		cy.apply(team, forgets...) // before its target
		cy.apply(team, ann.sent[team]...)
		if ann.holds("secret") == counts || cy.holds("secret") == counts {
			t.Errorf("device %d: the forget should count: %v", key, counts)
		}
	}
}

func TestWhatIsForgottenReturnsOnlyWhenSaidAgain(t *testing.T) {
	d := newDevice(t, 1)
	d.remember("secret", team)
	backup, created := d.export(), d.sent[team][0]
	d.do(d.keeper.Forget, "secret")
	d.imports(backup, guild, memory.Imported{Skipped: 1})
	d.apply(team, created)
	if _, err := d.reader.Get(t.Context(), []ports.MemoryID{idOf("secret")}); d.holds("secret") || !errors.Is(err, memory.ErrUnknown) || len(d.sent[guild]) > 0 {
		t.Fatalf("it came back: %v", err)
	}
	if d.remember("secret", ports.Private); !d.holds("secret") {
		t.Error("it cannot be remembered again")
	}
}

func TestDevicesAgreeOnEveryChangeInAnyOrder(t *testing.T) {
	for seed := range uint64(4) {
		cryptotest.SetGlobalRandom(t, seed) // for the salts, which break ties
		random := rand.New(rand.NewPCG(seed, 1))
		devices := []*device{newDevice(t, 1), newDevice(t, owner[0])}
		var log []ports.Delivery
		for range 60 {
			at, text := random.IntN(2), fmt.Sprint("note ", random.IntN(8))
			d := devices[at]
			// A writer's forget of another's copy would be its own view alone.
			if acts := []action{d.keeper.Resolve, d.keeper.Reopen, d.keeper.Forget}[:2+at]; random.IntN(2) == 0 {
				if _, err := acts[random.IntN(len(acts))](t.Context(), []ports.MemoryID{idOf(text)}); err != nil && !errors.Is(err, memory.ErrUnknown) {
					t.Fatal(err)
				}
			} else {
				d.remember(text, team)
			}
			log, d.sent[team] = append(log, d.sent[team]...), nil
			d.apply(team, log[:random.IntN(len(log)+1)]...)
		}
		for _, d := range append(devices, newDevice(t, 3)) {
			random.Shuffle(len(log), func(i, j int) { log[i], log[j] = log[j], log[i] })
			for some := range slices.Chunk(log, 3) {
				d.apply(team, some...)
			}
			if got, want := d.sortedExport(), devices[0].sortedExport(); got != want || got == "" {
				t.Fatalf("seed %d: device %d has\n%s\nand the first\n%s", seed, d.key[0], got, want)
			}
		}
	}
}

func TestForgettingLeavesNoTraceInTheFiles(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "tarn.db")
	d := newDevice(t, 1)
	d.store = testdb.OpenConfig(t, ports.DatabaseConfig{URL: ports.NewDatabaseURL("sqlite://" + path)}, ports.RoleLocal).Local()
	d.keeper, d.reader = memory.NewKeeper(d.store, replica.Sharing{}, func() (ports.PublicKey, error) { return d.key, nil }, d), memory.NewReader(d.store, d)
	update := func(work func(ports.LocalTx) error) {
		if err := d.store.Update(ctx, work); err != nil {
			t.Fatal(err)
		}
	}
	update(func(tx ports.LocalTx) error {
		return tx.ReplicaWriter().Put(ctx, ports.Replica{Pool: team, State: ports.ReplicaActive, Role: ports.Writer, Request: []byte{}})
	})
	// FTS5 stores a term without the start that it shares with the one before.
	const canary = "q7zx9w"
	var words []string
	for i := range 5000 { // enough to begin some of its pages
		words = append(words, fmt.Sprint("1", canary, i))
	}
	secret := "the new names are " + strings.Join(words, " ")
	id := memory.IDOf(ports.Content{Project: here.Project, Text: secret, Ref: "2" + canary})
	var lines strings.Builder
	for i := range 600 {
		fmt.Fprintf(&lines, `{"text": "the name of service %d is kept elsewhere"}`+"\n", i)
	}
	fmt.Fprintf(&lines, `{"text": %q, "ref": "2%[2]s", "by": "3%[2]s", "files": ["4%[2]s"], "conversation": "5%[2]s", "source": "6%[2]s"}`, secret, canary)
	d.imports(lines.String(), team, memory.Imported{Imported: 601})
	update(func(tx ports.LocalTx) error {
		event := ports.Event{Seq: 1, Kind: ports.EventPrompt, EventBody: ports.EventBody{Text: "7" + canary}}
		return errors.Join(tx.EventWriter().Add(ctx, []ports.Event{event}), tx.ExtractionWriter().AddOrigins(ctx, []ports.Origin{{Memory: id, Event: 1}}))
	})
	comparison, request := recall.NewComparison(d.store, d), recall.Request{Query: words[0], Limit: 1}
	page, err := recall.NewSearcher(d.store).Search(ctx, request)
	if err := errors.Join(err, comparison.Switch(ctx, true), comparison.Searched(ctx, request, page)); err != nil {
		t.Fatal(err)
	}
	traces := func() (count int) {
		files, _ := filepath.Glob(path + "*")
		for _, file := range files {
			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			count += bytes.Count(content, []byte(canary))
		}
		return count
	}
	before := traces()
	if _, err := d.keeper.Forget(ctx, []ports.MemoryID{id}); err != nil {
		t.Fatal(err)
	}
	if after := traces(); before == 0 || after > 0 {
		t.Errorf("the files held %d traces, and still hold %d", before, after)
	}
	if got := strings.Count(d.export(), "\n"); got != 600 || !d.holds("elsewhere") {
		t.Errorf("%d other memories are left", got)
	}
}
