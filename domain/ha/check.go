package ha

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// Patroni's lower bounds in seconds, and its default lag in bytes.
const (
	leastTTL          = 20
	leastLoopWait     = 1
	leastRetryTimeout = 3
	usualLag          = 1 << 20
)

// ErrUnsafe is the verdict on a database that has a failing finding.
var ErrUnsafe = ports.NewError(ports.Conflict, "ha_unsafe", "", "make the changes above, then run `tarn ha check` again")

// Severity says whether a finding fails the check.
type Severity string

// The severities.
const (
	Failure Severity = "fail"
	Warning Severity = "warn"
)

// A Finding is one thing wrong.
type Finding struct {
	Severity Severity   `json:"severity"`
	Code     ports.Code `json:"code"`
	Found    string     `json:"found"`
	Risk     string     `json:"risk"` // what can go wrong
	Fix      string     `json:"fix"`  // what to change
}

// Fails reports whether the finding fails the check.
func (f Finding) Fails() bool { return f.Severity == Failure }

type findings []Finding

func (all *findings) add(severity Severity, code ports.Code, found, risk, fix string) {
	*all = append(*all, Finding{severity, code, found, risk, fix})
}

// Check returns the findings, failures first. file is nil if none was given.
func (s Survey) Check(file *ports.PatroniFile) []Finding {
	all := findings{}
	if len(s.Servers) == 0 {
		all.add(Failure, "not_replicated", "the database is one file",
			"its disk takes every record since the last backup with it",
			"set its url to a PostgreSQL cluster, such as the one that `tarn ha init` describes")
		return all
	}
	all.availability(s)
	for _, server := range s.Servers {
		if server.Err == nil {
			all.server(server)
		}
	}
	if cluster, managed := s.cluster(); managed {
		all.timing(cluster.Settings)
		all.synchrony(cluster.Settings)
		all.reach(s.Servers, cluster.Members)
	}
	all.standbyNames(s)
	all.versions(s.Agents, file)
	slices.SortStableFunc(all, func(a, b Finding) int { return strings.Compare(string(a.Severity), string(b.Severity)) })
	return all
}

// availability finds what is down, as opposed to set wrongly.
func (all *findings) availability(s Survey) {
	var primaries []string
	for _, server := range s.Servers {
		address := hostPort(server.Host, server.Port)
		if server.Err != nil {
			all.add(Warning, "host_unreachable", fmt.Sprintf("%s does not answer: %v", address, server.Err),
				"tarn cannot follow a failover to it, and its settings are unchecked",
				"start it, or correct the hosts in the database's url")
		} else if server.Primary {
			primaries = append(primaries, address)
		}
	}
	if len(primaries) == 0 {
		all.add(Failure, "no_primary", "no host takes writes",
			"every request to this database fails",
			"read Patroni's log: it promotes only a synchronous standby, and only while most of etcd is up")
	} else {
		all.spares(s)
	}
	if len(primaries) > 1 {
		all.add(Failure, "several_primaries", strings.Join(primaries, " and ")+" take writes",
			"their histories part, and one will be thrown away",
			"stop the server that Patroni does not call the leader, and let only Patroni start it")
	}
	all.agents(s)
}

func (all *findings) spares(s Survey) {
	cluster, _ := s.cluster()
	needed := max(cluster.Settings.SynchronousNodes, 1)
	var alive int64
	heir := false
	for _, standby := range s.standbys() {
		if standby.Alive && !standby.member.NeverSynchronous {
			alive, heir = alive+1, heir || !standby.member.NeverLeader
		}
	}
	if alive > 0 && !heir {
		all.add(Failure, "no_candidate", "every standby that confirms commits is tagged nofailover", "nothing replaces a primary that fails",
			"remove the tag nofailover, or a failover_priority of 0, from a standby's patroni.yml")
	}
	risk := "writes stop with the next node that fails"
	if alive < needed {
		risk = "commits wait for a standby, or have no second copy"
	}
	if alive <= needed {
		all.add(Failure, "too_few_standbys", fmt.Sprintf("%d of the %d standbys needed can confirm commits", alive, needed+1), risk,
			"start or add nodes until there is one standby more than synchronous_node_count, leaving out any tagged nosync, and keep postgresql.use_slots on")
	}
}

func (all *findings) agents(s Survey) {
	const fix = `start Patroni, or list its REST addresses under "patroni", beside the database's url`
	cluster, managed := s.cluster()
	for _, agent := range s.Agents {
		if agent.Err != nil {
			all.add(Warning, "patroni_unreachable", agent.Err.Error(), "a node without its agent is neither promoted nor demoted", fix)
		} else if s.isForeign(agent) {
			all.add(Failure, "patroni_foreign", "Patroni at "+agent.Address+" manages another database",
				"its settings say nothing about this one", fix)
		}
	}
	if !managed {
		all.add(Failure, "no_patroni", "no Patroni agent answers for this database", "nothing may replace a primary that fails", fix)
	}
	if cluster.Settings.Paused {
		all.add(Failure, "patroni_paused", "Patroni is paused", "nothing replaces a primary that fails", "run `patronictl resume`")
	}
}

func (all *findings) server(server ports.ServerFacts) {
	address := hostPort(server.Host, server.Port)
	if !server.Fsync {
		all.add(Failure, "fsync_off", "fsync is off on "+address,
			"a power cut loses acknowledged commits, and can corrupt the rest", edit("-p fsync=on"))
	}
	if !server.FullPageWrites {
		all.add(Failure, "full_page_writes_off", "full_page_writes is off on "+address,
			"a power cut can leave torn pages, and pg_rewind cannot bring an old primary back", edit("-p full_page_writes=on"))
	}
	if server.SharedSessions {
		all.add(Failure, "transaction_pooler", address+" is a pooler that shares sessions between clients",
			"a node's lock and a session's synchronous_commit pass to other clients, so dead nodes look alive and commits may not wait",
			"set the pooler's pool_mode to session, or put the servers themselves in the url")
	}
}

func (all *findings) timing(settings ports.PatroniSettings) {
	const risk = "a leader that is only slow loses its lease, and may still be writable when another is promoted"
	for _, bound := range []struct {
		name         string
		value, least int64
	}{{"ttl", settings.TTL, leastTTL}, {"loop_wait", settings.LoopWait, leastLoopWait}, {"retry_timeout", settings.RetryTimeout, leastRetryTimeout}} {
		if bound.value < bound.least {
			all.add(Failure, "timing_minimum", fmt.Sprintf("%s is %d, under its minimum of %d", bound.name, bound.value, bound.least),
				risk, edit(fmt.Sprintf("-s %s=%d", bound.name, bound.least)))
		}
	}
	if renewal := settings.LoopWait + 2*settings.RetryTimeout; renewal > settings.TTL {
		all.add(Failure, "timing_inequality",
			fmt.Sprintf("loop_wait + 2 × retry_timeout is %d + 2 × %d = %d, over the ttl of %d", settings.LoopWait, settings.RetryTimeout, renewal, settings.TTL),
			risk, edit(fmt.Sprintf("-s ttl=%d", max(renewal, leastTTL)))+", or lower loop_wait and retry_timeout")
	}
}

func (all *findings) synchrony(settings ports.PatroniSettings) {
	if !settings.Synchronous {
		all.add(Failure, "synchronous_mode_off", "synchronous_mode is off",
			"a failover can promote a standby that lacks acknowledged commits", edit("-s synchronous_mode=true -s synchronous_mode_strict=true"))
	} else if !settings.Strict {
		all.add(Failure, "synchronous_mode_not_strict", "synchronous_mode_strict is off",
			"a primary that loses its standbys acknowledges commits of which it has the only copy", edit("-s synchronous_mode_strict=true"))
	}
	if settings.MaximumLagBytes > usualLag {
		all.add(Warning, "loose_maximum_lag", fmt.Sprintf("maximum_lag_on_failover is %d bytes", settings.MaximumLagBytes),
			"whenever synchronous mode is off, a failover may lose that much", edit(fmt.Sprintf("-s maximum_lag_on_failover=%d", usualLag)))
	}
}

// reach leaves a single host alone, which may be a proxy that follows the leader.
func (all *findings) reach(servers []ports.ServerFacts, members []ports.PatroniMember) {
	isMember := len(servers) == 1 && slices.ContainsFunc(members, func(m ports.PatroniMember) bool {
		return m.Host == servers[0].Host && m.Port == servers[0].Port
	})
	if len(servers) < len(members) && (len(servers) > 1 || isMember) {
		all.add(Warning, "hosts_missing", fmt.Sprintf("the url lists %d of the cluster's %d nodes", len(servers), len(members)),
			"tarn cannot follow a failover to the others", "list every node in the database's url")
	}
}

func (all *findings) standbyNames(s Survey) {
	primary, found := s.primary()
	cluster, _ := s.cluster()
	if found && primary.StandbyNames == "" && (cluster.Settings.Strict || !cluster.Settings.Synchronous) {
		all.add(Failure, "no_synchronous_standby", "synchronous_standby_names is empty on the primary",
			"commits wait for no standby", "turn on synchronous_mode and synchronous_mode_strict, and undo any ALTER SYSTEM of synchronous_standby_names")
	}
	if !strings.Contains(primary.StandbyNames, "*") {
		return
	}
	if i := slices.IndexFunc(cluster.Members, func(m ports.PatroniMember) bool { return m.Synchronous }); i >= 0 {
		name := cluster.Members[i].Name
		all.add(Failure, "standby_not_named", "Patroni counts on "+name+", but synchronous_standby_names is "+primary.StandbyNames,
			"another standby can confirm commits that "+name+" lacks when it is promoted",
			"run patronictl switchover, after which Patroni sets synchronous_standby_names anew")
	} else {
		all.add(Warning, "any_standby", "synchronous_standby_names is "+primary.StandbyNames,
			"any WAL receiver can confirm a commit, even a backup tool that can never be promoted",
			"bring a standby back, so that Patroni names it in synchronous_standby_names")
	}
}

func (all *findings) versions(agents []Agent, file *ports.PatroniFile) {
	const (
		risk = "on the etcd3 API, a leader that thaws after a failover takes the lease back, and the commits since are rewound away"
		fix  = "upgrade Patroni to 3.0.3 or later, or replace the etcd3 section of its file by etcd, and give etcd --enable-v2"
	)
	i := slices.IndexFunc(agents, func(agent Agent) bool { return agent.Err == nil && overwritesLease(agent.Version) })
	switch {
	case i < 0:
	case file == nil:
		all.add(Warning, "patroni_version", "Patroni is at "+agents[i].Version+", and only its file tells which etcd API it uses",
			risk, "check again with --patroni-config FILE; if the file has an etcd3 section, "+fix)
	case file.EtcdAPI == ports.EtcdV3:
		all.add(Failure, "patroni_etcd3", "Patroni "+agents[i].Version+" uses the etcd3 API", risk, fix)
	}
}

func overwritesLease(version string) bool {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // what is missing counts as 0
	return slices.Compare([]int{major, minor, patch}, []int{3, 0, 3}) < 0
}

func edit(flags string) string { return "run `patronictl edit-config " + flags + "`" }
