package system

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

type codeReport struct{ Code string }

type syncReport struct{ Pushed, Pulled int }

type statusReport struct {
	Memories int
	Pools    []struct{ Outbox int }
	Problems []codeReport
}

func deviceOn(t *testing.T, engine testdb.Engine) host {
	return newHost(t, "TARN_DATABASE_URL="+engine.URL(t).Reveal())
}

func (h host) code(args ...string) string {
	h.t.Helper()
	var report codeReport
	h.run(&report, args...)
	return report.Code
}

func (h host) status() (report statusReport) {
	h.t.Helper()
	h.run(&report, "status")
	return report
}

func (h host) expectSync(pushed, pulled int) {
	h.t.Helper()
	var got syncReport
	if h.run(&got, "sync"); got != (syncReport{pushed, pulled}) {
		h.t.Fatalf("the sync did %+v, want pushed %d, pulled %d", got, pushed, pulled)
	}
}

func (h host) expectRefusal(exit int, code string, args ...string) {
	h.t.Helper()
	if err := h.try(nil, args...); exitCode(err) != exit || !strings.Contains(err.Error(), "["+code+"]") {
		h.t.Fatalf("got %v, want exit %d with %s", err, exit, code)
	}
}

// foundTeam creates the pool "team", and lets the second device in.
func foundTeam(owner, member host, url, grant string) {
	owner.run(nil, "pool", "create", "team", "--relay", url, "--grant", grant)
	member.run(nil, "pool", "join", "--no-wait", owner.code("pool", "invite", "team", "--no-wait"))
	owner.expectSync(0, 0)
}

func (h host) importNotes(first, count int) {
	h.t.Helper()
	var lines bytes.Buffer
	for i := first; i < first+count; i++ {
		fmt.Fprintf(&lines, `{"text": "The marmalade service number%d listens behind the quartz gateway"}`+"\n", i)
	}
	path := filepath.Join(h.t.TempDir(), "notes.jsonl")
	if err := os.WriteFile(path, lines.Bytes(), 0o600); err != nil {
		h.t.Fatal(err)
	}
	h.run(nil, "import", path, "--pool", "team")
}

func (h host) expectAnswer(question, want string) {
	h.t.Helper()
	var found struct{ Results []struct{ Text string } }
	if h.run(&found, "recall", "search", question); len(found.Results) == 0 || !strings.Contains(found.Results[0].Text, want) {
		h.t.Errorf("%q finds %+v", question, found.Results)
	}
}

// storedBy returns every byte that a relay keeps: its files, or its tables' values.
func storedBy(t *testing.T, engine testdb.Engine, url ports.DatabaseURL) (all []byte) {
	if engine.Dialect == ports.SQLite {
		folder := filepath.Dir(strings.TrimPrefix(url.Reveal(), "sqlite://"))
		if err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			all = append(all, content...)
			return err
		}); err != nil {
			t.Fatal(err)
		}
		return all
	}
	const dump = `SELECT string_agg(query_to_xml(format('SELECT t::text FROM %I t', tablename), false, true, '')::text, '')
		FROM pg_tables WHERE schemaname = current_schema()`
	if err := testdb.Raw(t, url).QueryRowContext(t.Context(), dump).Scan(&all); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestTwoDevicesShareThroughARelay(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		relayDB := engine.URL(t)
		operator, ada, bob := newHost(t, "TARN_RELAY_DATABASE_URL="+relayDB.Reveal()), deviceOn(t, engine), deviceOn(t, engine)
		relay := operator.serve()
		ada.run(nil, "pool", "create", "moonshot", "--relay", relay.URL, "--grant", operator.code("grant", "issue"), "--name", "lovelace")
		ada.run(nil, "pool", "create", "team", "--relay", relay.URL, "--grant", operator.code("grant", "issue"))

		// Both sides wait for each other, and the sponsor prints its code first.
		invite := ada.command("pool", "invite", "team")
		stdout, err := invite.StdoutPipe()
		var invitation codeReport
		printed := json.NewDecoder(stdout)
		if err := errors.Join(err, invite.Start(), printed.Decode(&invitation)); err != nil {
			t.Fatal(err)
		}
		var joined struct{ State string }
		bob.run(&joined, "pool", "join", invitation.Code, "--name", "babbage")
		if more := printed.More(); more || invite.Wait() != nil || joined.State != "active" {
			t.Fatalf("the newcomer is %s; the sponsor printed more: %t, and ended with %v", joined.State, more, invite.ProcessState)
		}

		ada.importNotes(0, 2000)
		ada.run(nil, "remember", "Rollbacks need the zeppelin flag", "--pool", "team")
		ada.expectSync(2001, 0)
		bob.expectSync(0, 2001)
		bob.expectAnswer("which flag do we need for a rollback?", "zeppelin")
		bob.expectAnswer("where does service number1234 listen?", "number1234")
		if got := bob.status(); got.Memories != 2001 || len(got.Problems) != 0 {
			t.Errorf("the second device has %+v", got)
		}

		stored := storedBy(t, engine, relayDB)
		if err := relay.stop(); err != nil || len(stored) < 2001*300 {
			t.Fatalf("the relay stores %d bytes, and ended with %v", len(stored), err)
		}
		stored = append(stored, []byte(relay.log.String())...)
		for _, word := range []string{"marmalade", "quartz", "gateway", "zeppelin", "Rollbacks", "moonshot", "lovelace", "babbage"} {
			if bytes.Contains(stored, []byte(word)) || bytes.Contains(stored, fmt.Appendf(nil, "%x", word)) {
				t.Errorf("the relay holds the word %q", word)
			}
		}
	})
}

func TestRefusedInvitationSaysWhich(t *testing.T) {
	t.Parallel()
	relay, ada, bob, eve := relaytest.Start(t), newHost(t), newHost(t), newHost(t)
	var pool struct{ ID ports.PoolID }
	ada.run(&pool, "pool", "create", "team", "--relay", relay.URL, "--grant", relay.Grant(t).Code())
	used, expired := ada.code("pool", "invite", "team", "--no-wait"), ada.code("pool", "invite", "team", "--no-wait")
	bob.run(nil, "pool", "join", used, "--no-wait")
	eve.expectRefusal(1, "invitation_used", "pool", "join", used)
	eve.expectRefusal(1, "invitation_malformed", "pool", "join", used+"a")
	eve.expectRefusal(1, "invitation_unknown", "pool", "join", membership.NewInvitation(relay.URL, pool.ID).Code())
	relay.Clock.Advance(24*time.Hour + time.Second)
	eve.expectRefusal(1, "invitation_expired", "pool", "join", expired)
	if got := eve.status(); len(got.Pools) != 0 {
		t.Errorf("the refused device has %+v", got)
	}
}

func TestClockAnHourOffStillSyncs(t *testing.T) {
	t.Parallel()
	for _, off := range []time.Duration{time.Hour, -time.Hour} {
		relay, ada, bob := relaytest.Start(t), newHost(t), newHost(t)
		relay.Clock.Advance(off)
		foundTeam(ada, bob, relay.URL, relay.Grant(t).Code())
		ada.importNotes(0, 1)
		ada.expectSync(1, 0)
		bob.expectSync(0, 1)
	}
}

// kill ends the relay as a power cut would.
func (r *relay) kill() {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
}

func (h host) restart(r *relay) *relay { return h.serveOn(strings.TrimPrefix(r.URL, "http://")) }

func TestOfflineDeviceSendsLater(t *testing.T) {
	t.Parallel()
	operator, ada, bob := newHost(t), newHost(t), newHost(t)
	relay := operator.serve()
	foundTeam(ada, bob, relay.URL, operator.code("grant", "issue"))
	relay.kill()
	ada.importNotes(0, 3)
	ada.expectRefusal(75, "relay_unreachable", "sync")
	if got := ada.status(); got.Memories != 3 || got.Pools[0].Outbox != 3 || !slices.Equal(got.Problems, []codeReport{{"relay_unreachable"}}) {
		t.Errorf("the offline device has %+v", got)
	}
	operator.restart(relay)
	ada.expectSync(3, 0)
	bob.expectSync(0, 3)
	if got := ada.status(); len(got.Problems) != 0 {
		t.Errorf("the problem stays: %+v", got)
	}
}

func TestKillsDuringSyncLoseAndDuplicateNothing(t *testing.T) {
	t.Parallel()
	const rounds, each = 8, 300
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		relayDB := engine.URL(t)
		operator, devices := newHost(t, "TARN_RELAY_DATABASE_URL="+relayDB.Reveal()), []host{deviceOn(t, engine), deviceOn(t, engine)}
		relay := operator.serve()
		foundTeam(devices[0], devices[1], relay.URL, operator.code("grant", "issue"))
		devices[1].expectSync(0, 0)

		// Kills are spread over the time that a whole sync takes on this machine.
		devices[0].importNotes(0, each)
		began := time.Now()
		devices[0].expectSync(each, 0)
		whole, random := time.Since(began), rand.New(rand.NewPCG(2, 9))
		moment := func() time.Duration { return time.Duration(random.Float64() * 1.5 * float64(whole)) }
		for round := 1; round <= rounds; round++ {
			writer := devices[round%2]
			writer.importNotes(round*each, each)
			var syncs sync.WaitGroup
			for _, device := range append(devices, writer) {
				process := device.command("sync")
				if err := process.Start(); err != nil {
					t.Fatal(err)
				}
				killer := time.AfterFunc(moment(), func() { _ = process.Process.Kill() })
				syncs.Go(func() {
					if err := process.Wait(); exitCode(err) > 0 && exitCode(err) != 75 {
						t.Errorf("round %d: a sync ended with %v", round, err)
					}
					killer.Stop()
				})
			}
			if round%3 != 0 {
				time.Sleep(moment())
				relay.kill()
				relay = operator.restart(relay)
			}
			syncs.Wait()
		}

		const total = (rounds + 1) * each
		for _, device := range append(devices, devices[0]) {
			device.run(nil, "sync")
		}
		for i, device := range devices {
			if got := device.status(); got.Memories != total || got.Pools[0].Outbox != 0 || len(got.Problems) != 0 {
				t.Errorf("device %d has %+v, want %d memories", i, got, total)
			}
		}
		var records int
		if err := testdb.Raw(t, relayDB).QueryRowContext(t.Context(), "SELECT count(*) FROM records").Scan(&records); err != nil || records != total {
			t.Errorf("the relay has %d records, want %d: %v", records, total, err)
		}
	})
}
