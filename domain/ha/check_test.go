package ha

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

// sound is a survey of three nodes with nothing wrong.
func sound() Survey {
	var s Survey
	agent := ports.PatroniAgent{Version: "3.0.3", SystemID: "7", Settings: ports.PatroniSettings{
		TTL: 30, LoopWait: 10, RetryTimeout: 10, Synchronous: true, Strict: true, SynchronousNodes: 1, MaximumLagBytes: 1 << 20,
	}}
	for i, name := range []string{"db1", "DB-2", "db.3"} {
		s.Servers = append(s.Servers, ports.ServerFacts{Host: name, Port: 5432, SystemID: "7", Fsync: true, FullPageWrites: true})
		agent.Members = append(agent.Members, ports.PatroniMember{Name: name, Host: name, Port: 5432, Leader: i == 0, Synchronous: i == 1})
	}
	s.Servers[0].Primary, s.Servers[0].Timeline, s.Servers[0].StandbyNames = true, 4, `"DB-2"`
	s.Servers[0].Slots = []ports.ReplicationSlot{{Name: "archiver", Active: true}, {Name: "db_2", Active: true}, {Name: "db_3", Active: true, LagBytes: 1 << 40}}
	s.Agents = []Agent{{Address: "http://db1:8008", PatroniAgent: agent}}
	return s
}

func TestFindings(t *testing.T) {
	down := errors.New("refused")
	settings := func(s *Survey) *ports.PatroniSettings { return &s.Agents[0].Settings }
	members := func(s *Survey) []ports.PatroniMember { return s.Agents[0].Members }
	for _, c := range []struct {
		change  func(*Survey)
		api     ports.EtcdAPI
		want    string
		setting string // which the first fix names
	}{
		{func(*Survey) {}, ports.EtcdV3, "", ""},
		{func(s *Survey) { settings(s).TTL = 29 }, "", "fail timing_inequality", "ttl=30"},
		{func(s *Survey) { settings(s).TTL, settings(s).RetryTimeout = 19, 3 }, "", "fail timing_minimum", "ttl=20"},
		{func(s *Survey) { settings(s).LoopWait = 0 }, "", "fail timing_minimum", "loop_wait=1"},
		{func(s *Survey) { settings(s).RetryTimeout = 2 }, "", "fail timing_minimum", "retry_timeout=3"},
		{func(s *Survey) { settings(s).Strict = false }, "", "fail synchronous_mode_not_strict", "synchronous_mode_strict=true"},
		{func(s *Survey) { settings(s).Synchronous = false }, "", "fail synchronous_mode_off", "synchronous_mode=true"},
		{func(s *Survey) { settings(s).Paused = true }, "", "fail patroni_paused", "resume"},
		{func(s *Survey) { settings(s).MaximumLagBytes++ }, "", "warn loose_maximum_lag", "maximum_lag_on_failover"},
		{func(s *Survey) { settings(s).SynchronousNodes = 2 }, "", "fail too_few_standbys", "synchronous_node_count"},
		{func(s *Survey) { s.Servers[0].Slots[2].Active = false }, "", "fail too_few_standbys", "nodes"},
		{func(s *Survey) { members(s)[2].NeverSynchronous = true }, "", "fail too_few_standbys", "nosync"},
		{func(s *Survey) { members(s)[2].NeverLeader = true }, "", "", ""},
		{func(s *Survey) { members(s)[1].NeverLeader, members(s)[2].NeverLeader = true, true }, "", "fail no_candidate", "nofailover"},
		{func(s *Survey) { members(s)[2].Name, s.Servers[0].Slots[2].Name = "é:3", "u0233u00583" }, "", "", ""},
		{func(s *Survey) { s.Servers[2].Fsync = false }, "", "fail fsync_off", "fsync=on"},
		{func(s *Survey) { s.Servers[1].FullPageWrites = false }, "", "fail full_page_writes_off", "full_page_writes=on"},
		{func(s *Survey) { s.Servers[0].SharedSessions = true }, "", "fail transaction_pooler", "pool_mode"},
		{func(s *Survey) { s.Servers[0].StandbyNames = "" }, "", "fail no_synchronous_standby", "synchronous_mode"},
		{func(s *Survey) { s.Servers[0].StandbyNames = "*" }, "", "fail standby_not_named", "switchover"},
		{func(s *Survey) { s.Servers[0].StandbyNames, members(s)[1].Synchronous = "ANY 1 (*)", false }, "", "warn any_standby", "synchronous_standby_names"},
		{func(s *Survey) { s.Agents[0].Version = "3.0.2" }, "", "warn patroni_version", "--patroni-config"},
		{func(s *Survey) { s.Agents[0].Version = "3.0.2" }, ports.EtcdV2, "", ""},
		{func(s *Survey) { s.Agents[0].Version = "2.1.7" }, ports.EtcdV3, "fail patroni_etcd3", "3.0.3"},
		{func(s *Survey) { s.Agents[0].Version = "3.0.10" }, ports.EtcdV3, "", ""},
		{func(s *Survey) { s.Agents[0].Err = down }, "", "fail no_patroni, warn patroni_unreachable", `"patroni"`},
		{func(s *Survey) { s.Agents[0].SystemID = "8" }, "", "fail patroni_foreign, fail no_patroni", `"patroni"`},
		{func(s *Survey) { s.Servers[0] = ports.ServerFacts{Err: down} }, "", "fail no_primary, warn host_unreachable", "etcd"},
		{func(s *Survey) { s.Servers[1].Primary, s.Servers[1].Timeline = true, 3 }, "", "fail several_primaries", "stop"},
		{func(s *Survey) { s.Servers = s.Servers[:1] }, "", "warn hosts_missing", "url"},
		{func(s *Survey) { s.Servers, s.Servers[0].Host = s.Servers[:1], "proxy" }, "", "", ""},
		{func(s *Survey) { *s = Survey{} }, "", "fail not_replicated", "ha init"},
	} {
		survey := sound()
		c.change(&survey)
		var file *ports.PatroniFile
		if c.api != "" {
			file = &ports.PatroniFile{EtcdAPI: c.api}
		}
		found := survey.Check(file)
		got := strings.Join(ports.Map(found, func(f Finding) string { return fmt.Sprint(f.Severity, " ", f.Code) }), ", ")
		if got != c.want || got != "" && (found[0].Risk == "" || !strings.Contains(found[0].Fix, c.setting)) {
			t.Errorf("want %q with a fix that names %q, got %+v", c.want, c.setting, found)
		}
	}
}

func TestAStandbyLivesByItsSlotAndNotByItsLag(t *testing.T) {
	survey := sound()
	survey.Servers[0].Slots[1].Active = false
	status := survey.Status()
	got := ports.Map(status.Standbys, func(s Standby) string { return fmt.Sprint(s.Name, " ", s.Alive, s.Synchronous, *s.LagBytes) })
	if !slices.Equal(got, []string{"DB-2 false true 0", "db.3 true false 1099511627776"}) ||
		status.State != Degraded || status.Leader != "db1" || status.Timeline != 4 || len(status.Reasons) != 1 {
		t.Errorf("the status is %+v, with %q", status, got)
	}
}

func TestDefaultAddresses(t *testing.T) {
	got := defaultAddresses([]ports.ServerFacts{{Host: "db1", Port: 1}, {Host: "db1", Port: 2}, {Host: "/run/postgresql"}, {Host: "::1"}})
	if !slices.Equal(got, []string{"http://db1:8008", "http://[::1]:8008"}) {
		t.Errorf("got %q", got)
	}
}
