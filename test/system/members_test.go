package system

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tarnmem/tarn/test/testdb"
)

func (h host) with(env ...string) host {
	h.env = slices.Concat(h.env, env)
	return h
}

func (h host) expectMemories(want int) {
	h.t.Helper()
	if got := h.status(); got.Memories != want {
		h.t.Fatalf("the device has %d memories, want %d; its problems are %v", got.Memories, want, got.Problems)
	}
}

func (h host) admit(newcomer host, name string) {
	h.t.Helper()
	newcomer.run(nil, "pool", "join", "--no-wait", "--name", name, h.code("pool", "invite", "team", "--no-wait"))
	h.run(nil, "sync")
	newcomer.run(nil, "sync")
}

func TestRemovedDeviceReadsNothingNew(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		operator, ada, bob, cy := newHost(t, "TARN_RELAY_DATABASE_URL="+engine.URL(t).Reveal()), deviceOn(t, engine), deviceOn(t, engine), deviceOn(t, engine)
		ada.run(nil, "pool", "create", "team", "--relay", operator.serve().URL, "--grant", operator.code("grant", "issue"))
		ada.admit(bob, "bob")
		bob.importNotes(0, 3)
		bob.expectSync(3, 0)

		ada.run(nil, "pool", "remove", "team", "bob")
		ada.importNotes(3, 2)
		ada.expectSync(2, 0)
		bob.expectRefusal(1, "removed", "sync")
		bob.expectRefusal(1, "removed", "remember", "More", "--pool", "team")
		bob.run(nil, "pool", "leave", "team")
		bob.expectSync(0, 0)
		bob.expectMemories(3)

		ada.admit(cy, "cy")
		cy.expectMemories(5)
		cy.expectAnswer("number1", "number1")
	})
}

func TestLaterMemberHealsARestoredRelay(t *testing.T) {
	t.Parallel()
	today, yesterday := t.TempDir(), t.TempDir()
	operator, ada, bob, cy := newHost(t), newHost(t), newHost(t), newHost(t)
	on := func(folder string) host { return operator.with("TARN_HOME=" + folder) }
	relay := on(today).serve()
	foundTeam(ada, bob, relay.URL, on(today).code("grant", "issue"))
	bob.expectSync(0, 0)
	if err := relay.stop(); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(yesterday, os.DirFS(today)); err != nil {
		t.Fatal(err)
	}

	relay = on(today).restart(relay)
	ada.importNotes(0, 4)
	ada.expectSync(4, 0)
	ada.run(nil, "forget", ada.remember("A slip of the tongue"))
	ada.admit(cy, "cy")
	relay.kill()

	on(yesterday).restart(relay)
	var report struct{ Pools []struct{ Healed bool } }
	if cy.run(&report, "sync"); !report.Pools[0].Healed {
		t.Error("the sync does not say that it healed the relay")
	}
	bob.run(nil, "sync")
	bob.expectMemories(4)
	if problems := bob.status().Problems; len(problems) > 0 {
		t.Errorf("the healed pool has the problems %v", problems)
	}

	// The same way leads to another relay.
	next := operator.serve()
	bob.expectRefusal(1, "grant_required", "pool", "relocate", "team", next.URL)
	bob.run(nil, "pool", "relocate", "team", next.URL, "--grant", operator.code("grant", "issue"))
	ada.run(nil, "pool", "relocate", "team", next.URL)
	ada.importNotes(4, 1)
	ada.expectSync(1, 0)
	bob.expectSync(0, 1)
}

// remember shares a text, and returns its ID once the relay has it.
func (h host) remember(text string) string {
	h.t.Helper()
	var saved struct{ ID string }
	h.run(&saved, "remember", text, "--pool", "team")
	h.expectSync(1, 0)
	return saved.ID
}

func TestRecoveryFileBringsAPoolBack(t *testing.T) {
	t.Parallel()
	const passphrase = "TARN_PASSPHRASE=correct horse"
	operator, lost, heir := newHost(t), newHost(t), newHost(t)
	file := filepath.Join(t.TempDir(), "team.age")
	expectReminders := func(h host, want int) {
		t.Helper()
		var status struct{ Reminders []codeReport }
		if h.run(&status, "status"); len(status.Reminders) != want {
			t.Errorf("the reminders are %v", status.Reminders)
		}
	}
	lost.run(nil, "pool", "create", "team", "--relay", operator.serve().URL, "--grant", operator.code("grant", "issue"), "--name", "lost")
	expectReminders(lost, 1)
	lost.expectRefusal(2, "usage", "pool", "recovery", "export", "team", file)
	lost.with(passphrase).run(nil, "pool", "recovery", "export", "team", file)
	expectReminders(lost, 0)
	lost.run(nil, "pool", "rotate", "team")
	lost.importNotes(0, 3)
	lost.expectSync(3, 0)

	heir.with(passphrase).run(nil, "pool", "recovery", "use", file, "--name", "heir")
	heir.expectMemories(3)
	heir.run(nil, "pool", "remove", "team", "lost")
	expectReminders(heir, 1)
	lost.expectRefusal(1, "removed", "sync")

	// A lost database is less: the key folder knows the way back.
	refilled := heir.with("TARN_DATABASE_URL=" + testdb.SQLite.URL(t).Reveal())
	refilled.expectSync(0, 3)
	refilled.expectAnswer("number2", "number2")
}
