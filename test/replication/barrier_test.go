package replication

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestNothingUnreplicatedIsRead(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	standby := primary.synchronousStandby()
	db := testdb.OpenURL(t, urlOf(primary, standby), relayRoles...)
	var pool ports.PoolID
	errRefused := errors.New("refused for what was read")
	readers := map[string]func(context.Context) error{
		"a view": func(ctx context.Context) error {
			return db.Pools().View(ctx, pool, func(ports.PoolState, ports.PoolView) error {
				if primary.number("SELECT count(*) FROM pg_stat_replication") == 0 {
					t.Error("a view saw the row before the standby had it")
				}
				return nil
			})
		},
		"a single statement": func(ctx context.Context) error {
			_, err := db.Pools().Count(ctx, ports.PoolID{}, pool)
			return err
		},
		"a write of nothing": func(ctx context.Context) error { return db.Pools().Add(ctx, pool) },
		"a refused write": func(ctx context.Context) error {
			return db.Control().Update(ctx, func(ports.ControlTx) error { return errRefused })
		},
	}
	for name, reveal := range map[string]func(){
		"a cancelled wait": func() { primary.exec("SELECT pg_cancel_backend(pid)" + waitingCommits) },
		"a restart":        func() { must(t, errors.Join(primary.Kill(), primary.Resume(t.Context()))) },
	} {
		pool[0]++
		must(t, view(t.Context(), db)) // so that the driver has a proof, which must not outlive the next commit
		standby.leave(primary)
		abandon(primary, 1, func(ctx context.Context) error { return db.Pools().Add(ctx, pool) })
		reveal()
		primary.awaitWaiting(0)
		must(t, db.Pools().View(ports.Diagnosing(t.Context()), pool, func(ports.PoolState, ports.PoolView) error { return nil }))
		// The write of nothing goes last, since it stays behind.
		for _, reader := range []string{"a view", "a single statement", "a refused write", "a write of nothing"} {
			if err := readers[reader](briefly(t)); err == nil || ports.Classify(err).Kind != ports.Unavailable {
				t.Errorf("after %s, %s returned %v", name, reader, err)
			}
		}
		must(t, standby.Resume(t.Context()))
		primary.awaitWaiting(0)
		for reader, read := range readers {
			if err := read(t.Context()); err != nil && !errors.Is(err, errRefused) {
				t.Errorf("with the standby back, %s returned %v", reader, err)
			}
		}
	}
}

func TestReadersShareTheBarrier(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	db := testdb.OpenURL(t, urlOf(primary), relayRoles...)
	commitsOf := func(work func()) int64 {
		before := primary.transactions()
		work()
		return primary.transactions() - before
	}
	read := func() { must(t, view(t.Context(), db)) }
	if n := commitsOf(read); n != 0 {
		t.Errorf("without replication, a read made %d commits", n)
	}

	standby := primary.synchronousStandby()
	must(t, errors.Join(db.Health(t.Context()).Problem, addPool(t.Context(), db)))
	if n := commitsOf(func() { read(); read() }); n != 0 {
		t.Errorf("after a confirmed commit, two reads made %d more", n)
	}

	const readers = 12
	primary.exec("CREATE TABLE unproven ()")
	must(t, standby.Freeze())
	n := commitsOf(func() {
		var all []<-chan error
		for range readers {
			all = append(all, inBackground(func() error { return view(t.Context(), db) }))
		}
		primary.await("SELECT count(*) >= 12 FROM pg_stat_activity WHERE state = 'idle in transaction'")
		primary.awaitWaiting(1)
		wantError(t, db.Health(briefly(t)).Problem, ports.ErrNoStandby)
		must(t, standby.Thaw())
		for _, done := range all {
			must(t, <-done)
		}
	})
	if n < 1 || n > 3 {
		t.Errorf("%d readers made %d commits", readers, n)
	}
}

func TestRelayServesNoRecordThatAFailoverLoses(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	standby := primary.synchronousStandby()
	// The nonces lie elsewhere, or their commits would be the ones to wait.
	relay := relaytest.StartWith(t, relaytest.Options{Databases: ports.RelayDatabases{
		Control: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)},
		Shards:  []ports.ShardConfig{{Name: "pools", Roles: []ports.Role{ports.RolePool}, DatabaseConfig: ports.DatabaseConfig{URL: urlOf(primary, standby)}}},
	}})
	must(t, relay.Shards.Register(t.Context(), []ports.ShardName{"pools"}))
	must(t, relay.Shards.Drain(t.Context(), ports.ControlShard, []ports.Role{ports.RolePool}))
	device := relay.Founder(t)
	records := device.Seal(t, "kept", "lost", "next")
	_, err := device.Append(t.Context(), records[0])
	must(t, err)
	wantReadiness(t, relay, http.StatusOK, "ok")

	standby.leave(primary)
	lost := inBackground(func() error { _, err := device.Append(t.Context(), records[1]); return err })
	primary.awaitWaiting(1)
	must(t, errors.Join(primary.Kill(), primary.Resume(t.Context())))
	wantError(t, <-lost, wire.ErrUnavailable)
	if n := primary.number("SELECT count(*) FROM tarn.records"); n != 2 {
		t.Fatalf("the restart shows %d records, want both", n)
	}
	wantReadiness(t, relay, http.StatusOK, "degraded", "no_standby")
	pulled := inBackground(func() error { _, err := device.Pull(t.Context(), ports.Cursor{}); return err })
	_, err = device.Append(t.Context(), records[1])
	wantError(t, err, wire.ErrUnavailable)
	wantError(t, <-pulled, wire.ErrUnavailable)

	must(t, errors.Join(primary.Kill(), standby.Resume(t.Context()), standby.Promote(t.Context())))
	wantReadiness(t, relay, http.StatusOK, "degraded", "async_replication")
	standby.synchronousStandby()
	eventually(t, func() error { _, err := device.Append(t.Context(), records[2]); return err })
	all, err := device.PullAll(t.Context())
	must(t, err)
	if got := device.Open(t, all); !slices.Equal(got, []string{"kept", "next"}) {
		t.Errorf("the log holds %q", got)
	}
}

func wantReadiness(t *testing.T, relay *relaytest.Relay, status int, condition string, codes ...string) {
	t.Helper()
	eventually(t, func() error {
		response, err := http.Get(relay.URL + "/readyz")
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		var shown struct {
			Status   string
			Problems []struct{ Code string }
		}
		must(t, errors.Join(err, json.Unmarshal(body, &shown)))
		if strings.ContainsAny(string(body), "/@") {
			t.Fatalf("/readyz shows an address: %s", body)
		}
		got := ports.Map(shown.Problems, func(p struct{ Code string }) string { return p.Code })
		if response.StatusCode != status || shown.Status != condition || !slices.Equal(got, codes) {
			return errors.New(response.Status + " " + string(body))
		}
		return nil
	})
}

func TestStatusSaysWhyWhileNoStandbyIsThere(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	primary.exec("CREATE ROLE me LOGIN; CREATE SCHEMA AUTHORIZATION me")
	standby := primary.synchronousStandby()
	home := newHome(t)
	configure(t, home, `{"database": {"local": {"url": %q}, "relay": {"control": {"url": %q}}}}`,
		testdb.HostsURL("me", standby.Host(), primary.Host()), urlOf(primary, standby))
	relay := relaytest.StartOn(t, urlOf(primary, standby))
	tarn(t, home, "status --json", 0, `"ok"`)

	standby.leave(primary)
	wantReadiness(t, relay, http.StatusServiceUnavailable, "degraded", "no_standby")
	tarn(t, home, "status", 0, "degraded", "no standby is connected", "[no_standby]")
	tarn(t, home, "shard status", 0, "degraded", "no standby is connected", "Remedy")
	for _, command := range []string{"cluster status", "job list", "migrate status"} {
		tarn(t, home, command, 0)
	}
	if n := primary.number("SELECT count(*)" + waitingCommits); n != 0 {
		t.Errorf("asking left %d commits waiting", n)
	}

	must(t, standby.Resume(t.Context()))
	wantReadiness(t, relay, http.StatusOK, "ok")
	must(t, primary.Stop())
	wantReadiness(t, relay, http.StatusServiceUnavailable, "down", "unavailable")
}
