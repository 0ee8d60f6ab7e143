// Package failover decides when a replicated database must not be written to.
package failover

import (
	"slices"
	"sync"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// Why writes are refused. A device retries them all, and so loses nothing.
var (
	ErrOldTimeline = ports.NewError(ports.Unavailable, "old_timeline", "the primary is on an older timeline than one seen before",
		"stop this server and bring back the newer primary; after a deliberate restore, run `tarn ha accept`")
	ErrNewSystem = ports.NewError(ports.Unavailable, "new_system", "the primary belongs to another cluster than the one seen before",
		"check the URL; after a deliberate upgrade or rebuild, run `tarn ha accept`")
	ErrTwoPrimaries = ports.NewError(ports.Unavailable, "two_primaries", "two hosts accept writes",
		"stop one of them, and rebuild it as a standby of the other")
	ErrAsynchronous = ports.NewError(ports.Unavailable, "async_replication", "the primary has no synchronous standby configured",
		`set synchronous_standby_names, or accept that a failover loses writes with "replication": "async" beside the database's url`)
)

// An admitted lineage is compared with the store again after this long, since
// another process may have seen a newer one.
const recheckAfter = time.Second

// Guard is the [ports.WriteGuard] of one database.
type Guard struct {
	config ports.DatabaseConfig
	store  ports.LineageStore
	clock  ports.Clock

	mu       sync.Mutex
	admitted ports.Lineage
	at       time.Time
}

// NewGuard returns a guard that first uses store when it is asked.
func NewGuard(config ports.DatabaseConfig, store ports.LineageStore, clock ports.Clock) *Guard {
	return &Guard{config: config, store: store, clock: clock}
}

// Admit implements [ports.WriteGuard]. It remembers a newer timeline before it
// lets anything be written there.
func (g *Guard) Admit(server ports.ServerState) error {
	if err := checkAlone(server); err != nil {
		return err
	}
	if err := g.follow(server); err != nil {
		return err
	}
	switch {
	case len(server.Hosts) < 2 || g.config.Replication == ports.ReplicationAsync:
	case !server.Synchronous:
		return ErrAsynchronous.Withf("%s has no synchronous standby configured, so a failover would lose acknowledged writes", server.Primary)
	case server.Impostor:
		return ports.ErrNoStandby.Withf("%s has * in synchronous_standby_names, so a subscriber or a WAL archiver, which can never be promoted, could confirm a commit", server.Primary).
			WithHint("name the standbys there; Patroni does so by itself once one has caught up")
	}
	return nil
}

func checkAlone(server ports.ServerState) error {
	if server.Rival != "" {
		return ErrTwoPrimaries.Withf("both %s and %s accept writes, and neither succeeds the other", server.Primary, server.Rival)
	}
	return nil
}

func (g *Guard) follow(server ports.ServerState) error {
	now := g.clock.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if server.Lineage == g.admitted && now.Sub(g.at).Abs() < recheckAfter {
		return nil
	}
	seen, err := g.store.Load()
	if err == nil {
		err = checkLineage(server, seen)
	}
	if err == nil && isNews(server, seen) {
		err = g.store.Update(func(seen map[ports.Host]ports.Lineage) error {
			if err := checkLineage(server, seen); err != nil {
				return err
			}
			remember(server, seen)
			return nil
		})
	}
	if err == nil {
		g.admitted, g.at = server.Lineage, now
	}
	return err
}

// checkLineage lets a lone host become another system: its owner re-created or
// upgraded it, and no other host holds the history that it left.
func checkLineage(server ports.ServerState, seen map[ports.Host]ports.Lineage) error {
	for _, host := range server.Hosts {
		switch before, known := seen[host]; {
		case before.System == server.System && before.Timeline > server.Timeline:
			return ErrOldTimeline.Withf("%s is on timeline %d, but timeline %d was seen before: it may lack acknowledged writes",
				server.Primary, server.Timeline, before.Timeline)
		case known && before.System != server.System && len(server.Hosts) > 1:
			return ErrNewSystem.Withf("%s has system identifier %s, but %s was seen before", server.Primary, server.System, before.System)
		}
	}
	return nil
}

// isNews spares a lone host that was never promoted any file: nothing is older
// than its timeline.
func isNews(server ports.ServerState, seen map[ports.Host]ports.Lineage) bool {
	return slices.ContainsFunc(server.Hosts, func(host ports.Host) bool {
		before, known := seen[host]
		return before != server.Lineage && (known || len(server.Hosts) > 1 || server.Timeline > 1)
	})
}

func remember(server ports.ServerState, seen map[ports.Host]ports.Lineage) {
	for _, host := range server.Hosts {
		seen[host] = server.Lineage
	}
}

// Accept makes the present primary the one that later ones must succeed. It
// reports whether writes were refused for its lineage.
func Accept(store ports.LineageStore, server ports.ServerState) (refused bool, err error) {
	if err := checkAlone(server); err != nil {
		return false, err
	}
	err = store.Update(func(seen map[ports.Host]ports.Lineage) error {
		refused = checkLineage(server, seen) != nil
		remember(server, seen)
		return nil
	})
	return refused, err
}
