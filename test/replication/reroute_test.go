package replication

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func asynchronous(url ports.DatabaseURL) ports.DatabaseConfig {
	return ports.DatabaseConfig{URL: url, Replication: ports.ReplicationAsync}
}

// startPair returns a migrated primary and its asynchronous standby.
func startPair(t *testing.T) (primary, standby node) {
	t.Helper()
	primary = startPrimary(t)
	must(t, testdb.OpenURL(t, urlOf(primary), relayRoles...).Close())
	return primary, primary.standby()
}

func TestFrozenPrimaryIsLeftForThePromotedStandby(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t)
	// Nothing below may have to wait for this timeout.
	url := ports.NewDatabaseURL(urlOf(primary, standby).Reveal() + "&connect_timeout=600")
	db := open(t, newHome(t), asynchronous(url))
	lease, err := db.Control().Hold(t.Context(), "node", time.Hour)
	must(t, err)
	must(t, addPool(t.Context(), db))
	standby.await("SELECT count(*) = 1 FROM tarn.pools")

	must(t, primary.Freeze())
	beat := inBackground(func() error { return lease.Beat(t.Context()) })
	held := inBackground(func() error { return addPool(t.Context(), db) })
	must(t, standby.Promote(t.Context()))
	must(t, <-held)
	wantError(t, <-beat, ports.ErrDatabase)
	must(t, lease.Close())

	must(t, addPool(t.Context(), open(t, newHome(t), asynchronous(url))))

	must(t, primary.Thaw())
	must(t, addPool(t.Context(), db))
	if old, promoted := primary.pools(), standby.pools(); old != 1 || promoted != 4 {
		t.Errorf("the old primary has %d pools and the new one %d, want 1 and 4", old, promoted)
	}
}

func TestPrimaryThatTurnsReadOnlyIsLeft(t *testing.T) {
	t.Parallel()
	primary, standby := startPair(t)
	db := open(t, newHome(t), asynchronous(testdb.HostsURL(user, "nowhere.invalid", standby.Host(), primary.Host())))
	lone := open(t, newHome(t), ports.DatabaseConfig{URL: urlOf(primary)})
	lease, err := db.Control().Hold(t.Context(), "node", time.Hour)
	must(t, err)
	must(t, errors.Join(spendNonce(t.Context(), db), view(t.Context(), lone)))

	primary.set("default_transaction_read_only", "on")
	eventuallyFails(t, ports.ErrDatabase, func() error { return lease.Beat(t.Context()) })
	must(t, lease.Close())
	var held []<-chan error
	for _, write := range writes {
		wantError(t, write(t.Context(), lone), ports.ErrDatabase)
		held = append(held, inBackground(func() error { return write(t.Context(), db) }))
	}
	must(t, standby.Promote(t.Context()))
	for _, done := range held {
		must(t, <-done)
	}
	if old, promoted := primary.pools(), standby.pools(); old != 0 || promoted != 1 {
		t.Errorf("the old primary has %d pools and the new one %d, want 0 and 1", old, promoted)
	}
	must(t, view(t.Context(), lone))

	// A mistake in the URL is not worth holding a request for.
	stranger := open(t, newHome(t), asynchronous(testdb.HostsURL("stranger", primary.Host(), standby.Host())))
	if err := view(t.Context(), stranger); !errors.Is(err, ports.ErrConfig) {
		t.Errorf("an unknown user: %v", err)
	}
}

func TestLoneHostThatFallsSilentIsNoticed(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	db := testdb.OpenURL(t, ports.NewDatabaseURL(urlOf(primary).Reveal()+"&connect_timeout=2"), relayRoles...)

	must(t, errors.Join(primary.Stop(), primary.Resume(t.Context())))
	must(t, addPool(t.Context(), db)) // though its connection died idle

	// The watch finds the host down, and the host freezes before it looks again.
	must(t, primary.Stop())
	listener, err := net.Listen("unix", filepath.Join(primary.Host(), ".s.PGSQL.5432"))
	must(t, err)
	probe, err := listener.Accept()
	must(t, err)
	must(t, errors.Join(listener.Close(), primary.Resume(t.Context()), probe.Close()))
	eventually(t, func() error { return addPool(t.Context(), db) })
	must(t, primary.Freeze())
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := view(ctx, db); !errors.Is(err, ports.ErrDatabase) || ctx.Err() != nil {
		t.Fatalf("a read from a frozen server: %v", err)
	}
	must(t, primary.Thaw())
	eventually(t, func() error { return addPool(t.Context(), db) })
}
