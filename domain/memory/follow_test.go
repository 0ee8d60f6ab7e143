package memory_test

import (
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

const secret = "The merger partner is Hunter-Two"

func (d *device) forgets(text string) []memory.Change {
	d.t.Helper()
	changes, err := d.keeper.Forget(d.t.Context(), []ports.MemoryID{idOf(text)})
	if err != nil {
		d.t.Fatal(err)
	}
	return changes
}

func (d *device) wantWords(words string, want bool) {
	d.t.Helper()
	if all := d.export(); strings.Contains(all, words) != want {
		d.t.Errorf("device %d holding %q should be %t:\n%s", d.key[0], words, want, all)
	}
}

func TestATeamsForgetReachesMyOtherDevices(t *testing.T) {
	laptop, desktop, boss := newDevice(t, 1), newDevice(t, 2), newDevice(t, owner[0])
	laptop.link(ports.AllProjects, ownDevices)
	desktop.link(ports.AllProjects, ownDevices)
	laptop.remember(secret, team)
	laptop.derive("Asked: Note that the merger partner is Hunter-Two. Outcome: Noted.", ports.Summary)
	boss.apply(team, laptop.sent[team]...)
	desktop.apply(ownDevices, laptop.sent[ownDevices]...)
	desktop.wantWords("unter", true)

	boss.forgets(secret)
	laptop.apply(team, boss.sent[team]...)
	desktop.apply(ownDevices, laptop.sent[ownDevices]...)
	laptop.wantWords("unter", false)
	desktop.wantWords("unter", false)

	sent := len(laptop.sent[ownDevices])
	laptop.apply(team, boss.sent[team]...)
	laptop.apply(ownDevices, laptop.sent[ownDevices]...)
	if more := len(laptop.sent[ownDevices]) - sent + len(desktop.sent[ownDevices]); more > 0 {
		t.Errorf("the forget echoed %d times", more)
	}
	laptop.remember(secret, ports.Private)
	laptop.expect(secret, ports.Active)
}

func TestATeammateCannotForgetWhatINeverShared(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.link(ports.AllProjects, ownDevices)
	ann.remember(secret, ports.Private)
	ann.derive("Asked: Rename the orders table.", ports.Summary)
	for _, text := range []string{"rename the orders table", secret} {
		bob.remember(text, team)
		ann.apply(team, bob.sent[team]...)
		bob.forgets(text)
		ann.apply(team, bob.sent[team]...)
	}
	ann.expect(secret, ports.Active)
	ann.wantWords("Rename the orders", true)
}

func TestAForgetTakesTheSummariesThatQuoteIt(t *testing.T) {
	ann := newDevice(t, 1)
	ann.remember(secret, ports.Private)
	ann.remember("yes", ports.Private)
	ann.imports(`{"kind": "summary", "text": "Asked: so, the MERGER partner is hunter two!", "state": "superseded"}
{"kind": "summary", "text": "Asked: Is it so? Outcome: yes"}
{"kind": "summary", "text": "Asked: Fire Bob. Outcome: one", "source": "extraction", "conversation": "a"}
{"kind": "summary", "text": "Asked: Fire Bob. Outcome: two", "source": "extraction", "conversation": "a"}
{"kind": "summary", "text": "Asked: Hire Eve.", "source": "extraction", "conversation": "b"}`, ports.Private, memory.Imported{Imported: 5})
	for text, want := range map[string]int{secret: 2, "yes": 1, "Asked: Fire Bob. Outcome: two": 2} {
		if changes := ann.forgets(text); len(changes) != want {
			t.Errorf("forgetting %q changed %v", text, changes)
		}
	}
	for words, want := range map[string]bool{"unter": false, "Fire": false, "Is it so": true, "Hire": true} {
		ann.wantWords(words, want)
	}
}
