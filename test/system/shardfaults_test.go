package system

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// twoShards is a relay with a pool on a sound shard, and one on a shard that is
// about to fail.
type twoShards struct {
	*operator
	relay           *relay
	spared, stalled *relaytest.Device
}

func startTwoShards(t *testing.T, failing ports.DatabaseURL) *twoShards {
	s := &twoShards{operator: newOperator(t, testdb.SQLite.URL(t))}
	s.register("sound", testdb.SQLite.URL(t), ports.RolePool)
	s.register("failing", failing, ports.RolePool)
	s.relay = s.serve()
	s.spared, s.stalled = s.founder(s.relay, "sound"), s.founder(s.relay, "failing")
	_, err := s.stalled.Append(t.Context(), s.stalled.Seal(t, "before")...)
	must(t, err)
	return s
}

// expectOutage ends once the failing shard's pool has been refused in good time,
// while the other was served throughout.
func (s *twoShards) expectOutage() {
	t := s.t
	t.Helper()
	stop := repeatedly(t, func() error {
		_, err := s.spared.Append(t.Context(), s.spared.Seal(t, "during")...)
		return err
	})
	defer stop()
	refused := func(request relaytest.Request) error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*route.Patience)
		defer cancel()
		response, err := request.Send(ctx)
		if err == nil {
			return errors.New("the pool is served")
		} else if response.Status != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
			t.Errorf("%s %s: status %d, %v", request.Method, request.Path, response.Status, err)
		}
		return nil
	}
	began := time.Now()
	until(t, 50*time.Millisecond, func() error { return refused(s.stalled.Sign(wire.PullTarget(s.stalled.Pool, ports.Cursor{}), nil)) })
	t.Logf("a pull was refused after %v", time.Since(began))
	began = time.Now()
	must(t, refused(s.stalled.AppendRequest(s.stalled.Seal(t, "during")...)))
	t.Logf("an append was refused after %v", time.Since(began))

	var status struct {
		Shards []struct {
			Name  string
			Probe struct{ OK bool }
		}
	}
	s.run(&status, "shard", "status")
	for _, shard := range status.Shards {
		if shard.Probe.OK == (shard.Name == "failing") {
			t.Errorf("the probe of %s says %v", shard.Name, shard.Probe.OK)
		}
	}
}

func (s *twoShards) expectRecovery() {
	t := s.t
	t.Helper()
	last := s.stalled.Seal(t, "after")
	until(t, 50*time.Millisecond, func() error {
		_, err := s.stalled.Append(t.Context(), last...)
		return err
	})
	records, err := s.stalled.PullAll(t.Context())
	must(t, err)
	// A refused append may have committed all the same.
	texts := slices.DeleteFunc(s.stalled.Open(t, records), func(text string) bool { return text == "during" })
	if !slices.Equal(texts, []string{"before", "after"}) {
		t.Errorf("the pool holds %q", texts)
	}
}

func TestShardThatIsDownFailsOnlyItsPools(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	s := startTwoShards(t, databaseOn(t, server))
	must(t, server.Kill())
	s.expectOutage()
	if err := s.try(nil, "move", "pool", s.spared.Pool.String(), "failing"); exitCode(err) != 75 || len(s.liveMoves()) > 0 {
		t.Errorf("a move there: %v; live moves: %v", err, s.liveMoves())
	}
	s.founder(s.relay, "sound") // wherever a new pool's hash would put it
	must(t, server.Resume(t.Context()))
	s.expectRecovery()
}

func TestFrozenShardFailsOnlyItsPools(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	s := startTwoShards(t, databaseOn(t, server))
	must(t, server.Freeze())
	s.expectOutage()
	must(t, server.Thaw())
	s.expectRecovery()
}

func TestUnmigratedShardFailsOnlyItsPools(t *testing.T) {
	t.Parallel()
	s := startTwoShards(t, newestPostgres(t).URL(t))
	must(t, s.relay.stop())
	s.host = s.on(nextRelease)
	s.run(nil, "migrate", "up", "--database", "control")
	s.run(nil, "migrate", "up", "--database", "sound")
	s.relay = s.serve()
	s.spared, s.stalled = s.spared.At(s.relay.URL), s.stalled.At(s.relay.URL)
	s.expectOutage()
	s.run(nil, "migrate", "up", "--database", "failing")
	s.expectRecovery()
}

// otherRelaysShard returns a database that is migrated, stamped and in use.
func otherRelaysShard(t *testing.T, database ports.DatabaseURL) ports.DatabaseURL {
	newOperator(t, testdb.SQLite.URL(t)).register("failing", database, ports.RolePool)
	return database
}

func TestShardConfiguredAsAnotherDatabaseFailsOnlyItsPools(t *testing.T) {
	t.Parallel()
	right := newestPostgres(t).URL(t)
	s := startTwoShards(t, right)
	s.configure("failing", otherRelaysShard(t, newestPostgres(t).URL(t)), ports.RolePool)
	s.expectOutage()
	s.configure("failing", right, ports.RolePool)
	s.expectRecovery()
}

func TestShardReplacedBehindItsURLFailsOnlyItsPools(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	admin := testdb.Raw(t, ports.NewDatabaseURL(server.URL()))
	nameOf := func(database ports.DatabaseURL) string {
		parsed, err := url.Parse(database.Reveal())
		must(t, err)
		return parsed.Path[1:]
	}
	rename := func(t *testing.T, from, to string) {
		run := func(statement string) error {
			_, err := admin.ExecContext(t.Context(), statement)
			return err
		}
		must(t, run("ALTER DATABASE "+from+" ALLOW_CONNECTIONS false"))
		// A session that is just starting has been let in, but is not listed yet.
		until(t, time.Millisecond, func() error {
			must(t, run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+from+"'"))
			return run("ALTER DATABASE " + from + " RENAME TO " + to)
		})
		must(t, run("ALTER DATABASE "+to+" ALLOW_CONNECTIONS true"))
	}
	for name, wrong := range map[string]ports.DatabaseURL{"empty": databaseOn(t, server), "in_use": otherRelaysShard(t, databaseOn(t, server))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			right := databaseOn(t, server)
			s := startTwoShards(t, right)
			rename(t, nameOf(right), name)
			rename(t, nameOf(wrong), nameOf(right))
			// Stamps are compared by the relay's next probe, and not by each request.
			until(t, 50*time.Millisecond, func() error {
				if _, err := s.stalled.Pull(t.Context(), ports.Cursor{}); err == nil || !strings.Contains(s.relay.log.String(), "another database") {
					return errors.New("the relay has not noticed")
				}
				return nil
			})
			s.expectOutage()
			rename(t, nameOf(right), nameOf(wrong))
			rename(t, name, nameOf(right))
			s.expectRecovery()
		})
	}
}
