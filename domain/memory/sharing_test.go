package memory_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

func nameOf(d ports.Delivery) ports.OperationID { return memory.NameOf(d.Author, d.Operation) }

func mark(effect ports.Effect, salt byte, target ports.Delivery, cancels ...ports.OperationID) ports.Delivery {
	o := memory.Operation{
		Effect: effect, Salt: [16]byte{salt}, Details: ports.Details{Time: time.Unix(0, 0)},
		Targets: ports.JoinOperationIDs([]ports.OperationID{nameOf(target)}), Cancels: ports.JoinOperationIDs(cancels),
	}
	return delivery(ports.PublicKey{9}, o.Encode())
}

func TestDevicesAgreeInAnyOrder(t *testing.T) {
	for seed := range uint64(6) {
		cryptotest.SetGlobalRandom(t, seed) // for the salts, which break ties
		random := rand.New(rand.NewPCG(seed, 0))
		devices := []*device{newDevice(t, 1), newDevice(t, 2), newDevice(t, 3)}
		var log, resolves []ports.Delivery
		for step := range 50 {
			d, text := devices[random.IntN(len(devices))], fmt.Sprint("note ", random.IntN(12))
			switch action := random.IntN(6); {
			case action == 0:
				d.apply(team, log[:random.IntN(len(log)+1)]...)
			case action == 1 && len(log) > 0:
				target := log[random.IntN(len(log))]
				log = append(log, mark(memory.Resolve, byte(step), target))
				resolves = append(resolves, mark(memory.Reopen, byte(step), target, nameOf(log[len(log)-1])))
			case action == 2 && len(resolves) > 0:
				log = append(log, resolves[random.IntN(len(resolves))])
			default:
				old := idOf(fmt.Sprint("note ", random.IntN(12)))
				if _, err := d.reader.Get(t.Context(), []ports.MemoryID{old}); err == nil && old != idOf(text) {
					d.remember(text, team, old)
				} else {
					d.remember(text, team)
				}
			}
			log, d.sent[team] = append(log, d.sent[team]...), nil
		}
		devices = append(devices, newDevice(t, 4))
		for _, d := range devices {
			shuffled := slices.Concat(log, log[:len(log)/2])
			random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
			for some := range slices.Chunk(shuffled, 1+random.IntN(20)) {
				d.apply(team, some...)
			}
			if got, want := d.sortedExport(), devices[0].sortedExport(); got != want || !strings.Contains(got, "supersedes") {
				t.Fatalf("seed %d: device %d has\n%s\nand the first\n%s", seed, d.key[0], got, want)
			}
		}
		restored := newDevice(t, 5)
		if _, err := restored.tryImport(devices[0].export(), ports.Private); err != nil || restored.export() != devices[0].export() {
			t.Fatalf("seed %d: %v: import gave\n%s\nfrom\n%s", seed, err, restored.export(), devices[0].export())
		}
	}
}

func TestReopenCancelsOnlyTheResolvesThatItNames(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.remember("todo", team)
	create := ann.sent[team][0]
	first, second := mark(memory.Resolve, 1, create), mark(memory.Resolve, 2, create)
	bob.apply(team, mark(memory.Reopen, 3, create, nameOf(first)), first)
	bob.apply(team, create)
	bob.expect("todo", ports.Active)
	bob.apply(team, second)
	bob.expect("todo", ports.Resolved)
	supersede := mark(memory.Supersede, 4, create)
	bob.apply(team, supersede, mark(memory.Reopen, 5, create, nameOf(second), nameOf(supersede)))
	bob.expect("todo", ports.Superseded)
}

func TestAPoolChangesOnlyItsOwnMemories(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.remember("in the team", team)
	ann.apply(guild, mark(memory.Supersede, 1, ann.sent[team][0]))
	ann.expect("in the team", ports.Active)

	ann.remember("use npm", ports.Private)
	bob.remember("use pnpm", team, bob.remember("use npm", team).ID)
	ann.apply(team, bob.sent[team]...)
	ann.expect("use npm", ports.Active)
}

func TestATeammatesCorrectionReachesAMemoryThatWasPrivateFirst(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	private := ann.remember("use npm", ports.Private)
	if shared := ann.remember("use npm", team); !shared.Known || shared.Time != private.Time {
		t.Errorf("sharing gave %+v", shared)
	}
	bob.apply(team, ann.sent[team]...)
	bob.remember("use pnpm", team, private.ID)
	ann.apply(team, bob.sent[team]...)
	ann.expect("use npm", ports.Superseded)

	ann.remember("use npm", team, idOf("use pnpm"))
	bob.apply(team, ann.sent[team]...)
	for _, d := range []*device{ann, bob} {
		d.expect("use npm", ports.Active)
		d.expect("use pnpm", ports.Superseded)
	}
}

func TestSupersedingTellsEveryPoolButSharesNoText(t *testing.T) {
	ann := newDevice(t, 1)
	ann.remember("old", team)
	if saved := ann.remember("the secret", ports.Private, ann.remember("old", guild).ID); !saved.Unreplaced {
		t.Error("nothing says that the pools lack the new memory")
	}
	if got := ann.get("the secret").Supersedes; !slices.Equal(got, []ports.MemoryID{idOf("old")}) {
		t.Errorf("supersedes %v", got)
	}
	for _, pool := range []ports.PoolID{team, guild} {
		bob := newDevice(t, 2)
		bob.apply(pool, ann.sent[pool]...)
		bob.expect("old", ports.Superseded)
		if strings.Contains(bob.export(), "secret") {
			t.Error("a private text reached a pool")
		}
	}
}

func TestAReaderSupersedesForItselfAlone(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	old := ann.remember("old", team)
	bob.readOnly = true
	bob.apply(team, ann.sent[team]...)
	bob.remember("new", ports.Private, old.ID)
	bob.expect("old", ports.Superseded)
	if len(bob.sent) > 0 {
		t.Errorf("a reader queued %v", bob.sent)
	}
}

func TestAnOlderCopyTakesOverInTheIndexToo(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.imports(`{"text": "same", "time": "2020-01-01", "files": ["older.go"]}`, team, memory.Imported{Imported: 1})
	bob.imports(`{"text": "same", "time": "2021-01-01", "files": ["newer.go"]}`, team, memory.Imported{Imported: 1})
	bob.apply(team, ann.sent[team]...)
	if got := bob.get("same"); got.Author != ann.key {
		t.Errorf("the memory shows as %+v", got)
	}
	for query, want := range map[string]int{"older": 1, "newer": 0, "same": 1} {
		page, err := recall.NewSearcher(bob.store).Search(t.Context(), recall.Request{Query: query, Limit: 5})
		if err != nil || len(page.Memories) != want {
			t.Errorf("%q finds %d, %v", query, len(page.Memories), err)
		}
	}
}

func TestNoAbsolutePathReachesAPool(t *testing.T) {
	ann := newDevice(t, 1)
	const lines = `{"text": "a", "files": ["/home/ann/shop/src/a.go", "/home/ann/.zshrc", "C:\\home\\ann\\b.go", "~/home/ann/c"]}
		{"text": "b", "project": "/home/ann/other"}
		{"text": "c", "project": "https://ann:home/ann@example.com/Shop.git"}`
	ann.imports(lines, team, memory.Imported{Imported: 3})
	for _, sent := range ann.sent[team] {
		if bytes.Contains(sent.Operation, []byte("ann")) {
			t.Errorf("sent %q", sent.Operation)
		}
	}
	if got := ann.get("a").Files.List(); !slices.Equal(got, []string{"src/a.go", ".zshrc", "b.go", "c"}) {
		t.Errorf("files %q", got)
	}
	ann.expect("c", ports.Active)
}

func TestOneBadDeliveryStopsNoOther(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.remember("good", team)
	good := ann.sent[team][0]
	got := bob.apply(team,
		delivery(ann.key, good.Operation[:30]), mark("pin", 1, good), mark("hand-over", 1, good),
		delivery(ann.key, []byte{2, 0xff}), delivery(ann.key, nil), good)
	want := []ports.Outcome{ports.Undecodable, ports.Postponed, ports.Postponed, ports.Postponed, ports.Undecodable, ports.Applied}
	if !slices.Equal(got, want) {
		t.Errorf("outcomes %v, want %v", got, want)
	}
	bob.expect("good", ports.Active)
}

func TestARefusedNoteStoresNothing(t *testing.T) {
	ann := newDevice(t, 1)
	for want, notes := range map[error][]memory.Note{
		memory.ErrUnknown: {{Text: "a", Supersedes: []ports.MemoryID{{1}}}},
		memory.ErrInvalid: {
			{Text: " \n"}, {Text: "caf\xe9"}, {Text: "a", Kind: "idea"}, {Text: strings.Repeat("a", memory.MaxTextBytes+1)},
			{Text: "a", Supersedes: []ports.MemoryID{idOf("a")}},
		},
	} {
		for _, note := range notes {
			note.Project = here.Project
			if _, err := ann.keeper.Remember(t.Context(), note); !errors.Is(err, want) {
				t.Errorf("%.20q: %v, want %v", note.Text, err, want)
			}
		}
	}
	if got := ann.export(); got != "" {
		t.Errorf("stored %s", got)
	}
}
