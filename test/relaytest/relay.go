// Package relaytest runs real relays inside a test's process.
package relaytest

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/adapters/httpapi"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// Clock is the wall clock, moved by what a test adds.
type Clock struct {
	ports.SystemClock
	offset atomic.Int64
}

// Now implements [ports.Clock].
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Advance moves the clock forward, or back for a negative d.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }

// Relay is one relay process, on loopback.
type Relay struct {
	*pool.Relay
	URL    string
	Clock  *Clock
	Shards *route.Shards
	Grants *pool.Grants
}

// Options say how a relay differs from the one that [Start] gives.
type Options struct {
	Observers []ports.RequestObserver
	Databases ports.RelayDatabases
	RateLimit ports.RateLimit
	// Wrap, if set, stands between the relay and each database that it opens.
	Wrap func(ports.ShardName, ports.Database) ports.Database
}

// Start runs a relay on a new SQLite file, with no rate limit to speak of.
func Start(t testing.TB) *Relay {
	t.Helper()
	return StartOn(t, testdb.SQLite.URL(t))
}

// StartOn runs a relay on one database, which another may be serving too.
func StartOn(t testing.TB, control ports.DatabaseURL) *Relay {
	t.Helper()
	return StartWith(t, Options{Databases: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: control}}})
}

// StartWith runs a relay until the test ends.
func StartWith(t testing.TB, options Options) *Relay {
	t.Helper()
	if options.RateLimit == (ports.RateLimit{}) {
		options.RateLimit = ports.RateLimit{Burst: 1e9, PerSecond: 1e9}
	}
	clock, log := &Clock{}, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	open := func(_ context.Context, shard ports.ShardConfig) (ports.Database, error) {
		db := testdb.OpenConfig(t, shard.DatabaseConfig, shard.Roles...)
		if options.Wrap != nil {
			db = options.Wrap(shard.Name, db)
		}
		return db, nil
	}
	shards, err := route.OpenShards(t.Context(), route.Fixed(options.Databases), open, clock)
	if err != nil {
		t.Fatal(err)
	}
	relay, err := pool.NewRelay(t.Context(), shards, options.RateLimit, clock, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(relay.Close)
	server := httptest.NewServer(httpapi.NewHandler(relay, clock, log, options.Observers...))
	t.Cleanup(server.Close)
	return &Relay{Relay: relay, URL: server.URL, Clock: clock, Shards: shards, Grants: pool.NewGrants(shards.Control(), clock)}
}

// Grant issues a grant that is good for a day.
func (r *Relay) Grant(t testing.TB) wire.Grant {
	t.Helper()
	grant, _, err := r.Grants.Issue(t.Context(), "test", 24*time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	return grant
}
