package system

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// serveLocal runs `serve local` until stop, or the end of the test.
func (h host) serveLocal() (stop func()) {
	h.t.Helper()
	var log logBuffer
	process := h.command("serve", "local", "--listen", "127.0.0.1:0")
	process.Stderr = &log
	if err := process.Start(); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		if _ = process.Wait(); h.t.Failed() {
			h.t.Logf("serve local:\n%s", &log)
		}
	})
	return func() {
		_ = process.Process.Signal(syscall.SIGTERM)
		if err := process.Wait(); err != nil {
			h.t.Errorf("serve local ended with %v", err)
		}
	}
}

func (h host) awaitMemories(want int) {
	h.t.Helper()
	h.awaitStatus(func(status statusReport) bool { return status.Memories == want })
}

func (h host) awaitSent() {
	h.t.Helper()
	h.awaitStatus(func(status statusReport) bool { return status.Pools[0].Outbox == 0 })
}

func (h host) awaitStatus(reached func(statusReport) bool) {
	h.t.Helper()
	until(h.t, 20*time.Millisecond, func() error {
		if status := h.status(); !reached(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
}

func (h host) rememberID(args ...string) string {
	h.t.Helper()
	var saved struct{ ID string }
	h.run(&saved, append([]string{"remember"}, args...)...)
	return saved.ID
}

func (h host) homeFolder() string {
	return strings.TrimPrefix(h.env[slices.IndexFunc(h.env, func(pair string) bool { return strings.HasPrefix(pair, "TARN_HOME=") })], "TARN_HOME=")
}

func (h host) filesHolding(secret []byte) (paths []string) {
	h.t.Helper()
	if err := filepath.WalkDir(h.homeFolder(), func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); err == nil && !entry.IsDir() && bytes.Contains(content, secret) {
			paths = append(paths, path)
		}
		return err
	}); err != nil {
		h.t.Fatal(err)
	}
	return paths
}

func (h host) serveTeamOfTwo() (r *relay, owner, member host) {
	r, owner, member = h.serve(), newHost(h.t), newHost(h.t)
	foundTeam(owner, member, r.URL, h.code("grant", "issue"))
	member.expectSync(0, 0)
	return r, owner, member
}

func TestLiveSyncOutlastsARelaysRestart(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		operator, owner, member := newHost(t), deviceOn(t, engine), deviceOn(t, engine)
		relay := operator.serve()
		owner.serveLocal()
		stop := member.serveLocal()
		owner.run(nil, "pool", "create", "team", "--relay", relay.URL, "--grant", operator.code("grant", "issue"))
		member.run(nil, "pool", "join", "--no-wait", owner.code("pool", "invite", "team", "--no-wait"))
		owner.rememberID("The walrus needs a flag", "--pool", "team")
		member.awaitMemories(1)

		began := time.Now()
		if err := relay.stop(); err != nil || time.Since(began) > 15*time.Second {
			t.Fatalf("with devices waiting, the relay took %s to stop: %v", time.Since(began), err)
		}
		member.rememberID("The narwhal needs two", "--pool", "team")
		operator.restart(relay)
		owner.awaitMemories(2)
		stop()
	})
}

func TestAWaitAndAForgetOutlastAMove(t *testing.T) {
	t.Parallel()
	o := newOperator(t, testdb.SQLite.URL(t))
	o.register("far", testdb.SQLite.URL(t), ports.RolePool)
	o.register("near", testdb.SQLite.URL(t), ports.RolePool)
	device := o.founder(o.serve(), "near")
	forgotten := device.Seal(t, "forgotten")[0]
	_, err := device.Append(t.Context(), forgotten, device.SealForget(t, forgotten))
	must(t, err)
	seen, err := device.Pull(t.Context(), ports.Cursor{})
	must(t, err)
	pages := make(chan ports.Page, 1)
	go func() {
		page, err := device.Await(t.Context(), ports.Wait{After: seen.Heads.Log, Entries: 1, Limit: wire.MaxWait})
		if err != nil {
			t.Error(err)
		}
		pages <- page
	}()
	o.run(nil, "move", "pool", device.Pool.String(), "far")
	_, err = device.At(o.serve().URL).Append(t.Context(), device.Seal(t, "through another process")...)
	must(t, err)
	if page := <-pages; len(page.Items) != 1 {
		t.Errorf("the wait ended with %d records", len(page.Items))
	}
	if records, err := device.PullAll(t.Context()); err != nil || len(records[0]) >= len(forgotten) {
		t.Errorf("the forgotten record has its body after the move: %v", err)
	}
}

func TestLinkingSharesOlderAndNewMemoriesButNoSummary(t *testing.T) {
	t.Parallel()
	operator, owner, newcomer := newHost(t), newHost(t), newHost(t)
	var lines bytes.Buffer
	for i := range 50 {
		fmt.Fprintf(&lines, `{"text": "Older note %d"}`+"\n", i)
	}
	lines.WriteString(`{"text": "An older summary", "kind": "summary"}` + "\n" + `{"text": "Elsewhere", "project": "other"}`)
	notes := filepath.Join(t.TempDir(), "notes.jsonl")
	if err := os.WriteFile(notes, lines.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	owner.run(nil, "import", notes)
	foundTeam(owner, newcomer, operator.serve().URL, operator.code("grant", "issue"))
	owner.expectRefusal(1, "not_confirmed", "pool", "link", "team", "--existing")
	owner.expectSync(0, 0)
	owner.run(nil, "pool", "link", "team", "--existing", "--yes")
	owner.expectSync(50, 0)
	newcomer.expectSync(0, 50)

	owner.rememberID("A newer note")
	summary := owner.rememberID("A newer summary", "--kind", "summary")
	owner.expectSync(1, 0)
	owner.run(nil, "pool", "unlink")
	owner.rememberID("A private note")
	owner.expectSync(0, 0)
	owner.run(nil, "share", summary, summary, "--pool", "team")
	owner.expectSync(1, 0)
}

func TestAForgottenTextIsInNoFile(t *testing.T) {
	t.Parallel()
	operator := newHost(t)
	relay, owner, member := operator.serveTeamOfTwo()
	owner.serveLocal() // it keeps the write-ahead log open
	const text = "xylocanary"
	id := member.rememberID("The password hint is "+text, "--pool", "team")
	member.rememberID("This one stays", "--pool", "team")
	member.expectSync(2, 0)
	owner.awaitMemories(2)

	var sealed []byte
	relayFile := testdb.Raw(t, ports.SQLiteURL(filepath.Join(operator.homeFolder(), "relay.db")))
	if err := errors.Join(relayFile.QueryRowContext(t.Context(), "SELECT envelope FROM records WHERE seq = 1").Scan(&sealed), relayFile.Close()); err != nil {
		t.Fatal(err)
	}
	body := sealed[len(sealed)-envelope.BoxOverhead:]
	if len(owner.filesHolding([]byte(text))) == 0 || len(owner.filesHolding(body)) == 0 || len(operator.filesHolding(body)) == 0 {
		t.Fatal("the search does not find what is there")
	}
	// One more is forgotten before it is ever sent.
	member.run(nil, "forget", member.rememberID("Unsent "+text, "--pool", "team"))
	owner.run(nil, "forget", id)
	owner.awaitSent()
	newcomer := newHost(t)
	newcomer.run(nil, "pool", "join", owner.code("pool", "invite", "team", "--no-wait"))
	for _, device := range []host{member, newcomer, owner} {
		device.run(nil, "sync")
		if status := device.status(); status.Memories != 1 || slices.Contains(status.Problems, codeReport{"records_quarantined"}) {
			t.Errorf("after the forget: %+v", status)
		}
	}
	clean := func(h host) error {
		if paths := slices.Concat(h.filesHolding([]byte(text)), h.filesHolding(body)); len(paths) > 0 {
			return fmt.Errorf("the memory is still in %v", paths)
		}
		return nil
	}
	if err := errors.Join(clean(member), clean(newcomer)); err != nil {
		t.Error(err)
	}
	// These two scrub in the background, and a relay only as it starts and once a
	// minute. A clean stop would empty its log without a scrub.
	relay.kill()
	operator.restart(relay)
	until(t, 20*time.Millisecond, func() error { return errors.Join(clean(owner), clean(operator)) })
}

func TestAHookStartsASync(t *testing.T) {
	t.Parallel()
	_, owner, member := newHost(t).serveTeamOfTwo()
	member.serveLocal()
	owner.rememberID("Sent by a hook", "--pool", "team")
	agentHost{host: owner}.fireInTime(fields{"hook_event_name": "Stop", "session_id": "s"})
	member.awaitMemories(1)
}

func TestPersonalSync(t *testing.T) {
	t.Parallel()
	programs := t.TempDir()
	if err := os.WriteFile(filepath.Join(programs, "tailscale"), []byte("#!/bin/sh\necho 127.0.0.1\necho ::1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	desktop, laptop := newHost(t, "PATH="+programs), newHost(t)
	desktop.rememberID("What the desktop did", "--kind", "summary")
	todo := laptop.rememberID("What the laptop must do", "--kind", "todo")
	desktop.expectRefusal(1, "personal_sync_off", "personal", "invite")
	desktop.expectRefusal(1, "listen_invalid", "personal", "enable", "--listen", "0.0.0.0")

	var enabled struct{ Relay string }
	if desktop.run(&enabled, "personal", "enable"); enabled.Relay != "http://127.0.0.1:7422" {
		t.Fatalf("the relay is at %s", enabled.Relay)
	}
	desktop.run(nil, "personal", "disable")
	if desktop.run(&enabled, "personal", "enable", "--listen", "127.0.0.1:0"); strings.HasSuffix(enabled.Relay, ":0") {
		t.Fatalf("the relay is at %s", enabled.Relay)
	}
	desktop.run(nil, "personal", "disable")
	address := relaytest.ReserveAddress(t)
	desktop.run(nil, "personal", "enable", "--listen", address)
	desktop.run(nil, "personal", "enable")
	code := desktop.code("personal", "invite")
	desktop.serveLocal()
	until(t, 20*time.Millisecond, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	desktop.awaitSent()
	laptop.run(nil, "personal", "join", code)
	laptop.serveLocal()
	laptop.rememberID("What the laptop did", "--kind", "summary")
	desktop.awaitMemories(3)
	desktop.run(nil, "resolve", todo)
	laptop.awaitMemories(2)

	var migrations struct{ Databases []struct{ Name string } }
	if desktop.run(&migrations, "migrate", "status"); migrations.Databases[len(migrations.Databases)-1].Name != "personal-sync" {
		t.Errorf("migrate status shows %+v", migrations)
	}
	desktop.run(nil, "personal", "disable")
	desktop.run(nil, "repair")
	if _, err := os.Stat(filepath.Join(desktop.homeFolder(), "personal-sync-relay.db")); err == nil || len(desktop.status().Pools) > 0 {
		t.Errorf("the relay's file or its pool is left: %+v", desktop.status())
	}
	desktop.expectAnswer("laptop did", "laptop did")
}
