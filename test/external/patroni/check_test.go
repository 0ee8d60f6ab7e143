package patroni

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
)

func (o operator) status() ha.Status {
	o.Helper()
	var shown struct{ Databases []ha.Status }
	o.run(&shown, "ha", "status", "--database", "control")
	return shown.Databases[0]
}

// check returns control's findings, each as its severity and code.
func (o operator) check(flags ...string) []string {
	o.Helper()
	var shown struct {
		Databases []struct{ Findings []ha.Finding }
	}
	err := o.try(&shown, append([]string{"ha", "check", "--database", "control"}, flags...)...)
	if len(shown.Databases) != 1 || slices.ContainsFunc(shown.Databases[0].Findings, ha.Finding.Fails) != (err != nil) {
		o.Fatalf("ha check prints %v, and ends with %v", shown, err)
	}
	return ports.Map(shown.Databases[0].Findings, func(f ha.Finding) string { return fmt.Sprint(f.Severity, " ", f.Code) })
}

func (o operator) awaitFindings(wanted ...string) {
	o.Helper()
	o.await(func() error {
		found := o.check()
		return unless(!slices.ContainsFunc(wanted, func(w string) bool { return !slices.Contains(found, w) }), "ha check finds %q, not %q", found, wanted)
	})
}

// passesCheck uses the very files that `ha init` wrote.
func (s *scene) passesCheck() {
	s.Helper()
	o := operator{s.T, s.Home}
	o.await(func() error {
		found, status := o.check("--patroni-config", s.Leader.PatroniFile()), o.status()
		standby := func(n *patronitest.Node) bool {
			return slices.ContainsFunc(status.Standbys, func(shown ha.Standby) bool {
				return shown.Name == n.Name && shown.Alive && shown.LagBytes != nil && shown.Synchronous == (n == s.Synchronous)
			})
		}
		return errors.Join(unless(len(found) == 0, "ha check finds %q", found), unless(
			status.State == ha.Healthy && status.Leader == s.Leader.Name && status.Timeline > 0 && standby(s.Synchronous) && standby(s.Spare),
			"ha status shows %+v", status))
	})
}

func TestCheckFindsWhatAnOperatorChanged(t *testing.T) {
	slow(t)
	cluster := startCluster(t, false)
	o, leader := operator{t, t.TempDir()}, cluster.Nodes[0]
	o.configure(fmt.Sprintf(`{"control": {"url": %q}}`, cluster.URL)) // Patroni is found at its usual port

	written, err := os.ReadFile(leader.PatroniFile())
	must(t, err)
	onV3 := filepath.Join(o.home, "patroni.yml")
	must(t, os.WriteFile(onV3, []byte(strings.Replace(string(written), "\netcd:", "\netcd3:", 1)), 0o600))
	if unknown, known := o.check(), o.check("--patroni-config", onV3); slices.Contains(unknown, "warn patroni_version") != slices.Contains(known, "fail patroni_etcd3") {
		t.Errorf("ha check finds %q without the file, and %q with it", unknown, known)
	}

	must(t, leader.Configure(t.Context(), `{"loop_wait": 2, "retry_timeout": "10", "synchronous_mode_strict": false,
		"maximum_lag_on_failover": 1073741824, "postgresql": {"parameters": {"fsync": "off"}}}`))
	o.awaitFindings("fail timing_inequality", "fail synchronous_mode_not_strict", "fail fsync_off", "warn loose_maximum_lag")
	must(t, leader.Configure(t.Context(), `{"retry_timeout": 2, "synchronous_mode": false}`))
	o.awaitFindings("fail timing_minimum", "fail synchronous_mode_off", "fail no_synchronous_standby")

	must(t, cluster.Nodes[2].Kill(patronitest.Patroni, patronitest.Postgres))
	o.awaitFindings("fail too_few_standbys", "warn host_unreachable", "warn patroni_unreachable")
	if status := o.status(); status.State != ha.Degraded || !status.Standbys[0].Alive {
		t.Errorf("ha status shows %+v", status)
	}
}
