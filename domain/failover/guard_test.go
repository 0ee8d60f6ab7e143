package failover_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/adapters/lineagefile"
	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

func on(system string, timeline uint32, hosts ...ports.Host) ports.ServerState {
	return ports.ServerState{Lineage: ports.Lineage{System: system, Timeline: timeline}, Hosts: hosts, Primary: hosts[0], Synchronous: true}
}

func newGuard(dir string, clock ports.Clock) *failover.Guard {
	return failover.NewGuard(ports.DatabaseConfig{}, lineagefile.New(ports.Home{DataDir: dir}), clock)
}

func TestLineageOutlivesItsProcess(t *testing.T) {
	for name, c := range map[string]struct {
		before, after ports.ServerState
		want          error
	}{
		"a promotion":             {on("x", 2, "a", "b"), on("x", 3, "a", "b"), nil},
		"a rewind":                {on("x", 3, "a", "b"), on("x", 2, "a", "b"), failover.ErrOldTimeline},
		"a rewind on edited URL":  {on("x", 3, "a", "b"), on("x", 2, "c", "b"), failover.ErrOldTimeline},
		"a rewind of a lone host": {on("x", 2, "a"), on("x", 1, "a"), failover.ErrOldTimeline},
		"a clone elsewhere":       {on("x", 3, "a", "b"), on("x", 2, "c", "d"), nil},
		"a rebuilt cluster":       {on("x", 1, "a", "b"), on("y", 5, "a", "b"), failover.ErrNewSystem},
		"an upgraded lone host":   {on("x", 4, "a"), on("y", 1, "a"), nil},
	} {
		dir := filepath.Join(t.TempDir(), "new")
		if err := newGuard(dir, ports.SystemClock{}).Admit(c.before); err != nil {
			t.Fatal(err)
		}
		if err := newGuard(dir, ports.SystemClock{}).Admit(c.after); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestProcessesKeepTheHighestTimelineBetweenThem(t *testing.T) {
	dir, clock := t.TempDir(), &relaytest.Clock{}
	idle := newGuard(dir, clock)
	if err := idle.Admit(on("x", 1, "a", "b")); err != nil {
		t.Fatal(err)
	}
	const highest = 12
	var others sync.WaitGroup
	for timeline := range uint32(highest) {
		others.Go(func() { _ = newGuard(dir, clock).Admit(on("x", timeline+1, "a", "b")) })
	}
	others.Wait()
	clock.Advance(time.Second)
	for _, timeline := range []uint32{1, highest - 1} {
		if err := idle.Admit(on("x", timeline, "a", "b")); !errors.Is(err, failover.ErrOldTimeline) {
			t.Errorf("timeline %d: %v", timeline, err)
		}
	}
}

func TestOneOfTwoPrimariesCannotBeAccepted(t *testing.T) {
	server := on("x", 2, "a", "b")
	server.Rival = "b"
	if _, err := failover.Accept(lineagefile.New(ports.Home{DataDir: t.TempDir()}), server); !errors.Is(err, failover.ErrTwoPrimaries) {
		t.Errorf("got %v", err)
	}
}

func TestDamagedMemoryAdmitsNothing(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "lineages.json"), []byte(`{"hosts": {"a"`), 0o600); err != nil {
		t.Fatal(err)
	}
	err := newGuard(dir, ports.SystemClock{}).Admit(on("x", 1, "a", "b"))
	if condition, reason := failover.Assess(err); condition != failover.Degraded || reason.Code != "lineage_file" {
		t.Errorf("got %s, %v", condition, err)
	}
}
