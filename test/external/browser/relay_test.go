package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

const markupLabel = `<img src=x onerror="throw 1">`

func TestAnOperatorRunsARelayOfTwoProcesses(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newRelayScene(t)
	inside := relaytest.StartWith(t, relaytest.Options{Databases: s.databases})

	signInWithTheToken(b, s)
	owner := issueAndRevokeGrants(b, s)
	s.tarn("shard", "register", "east", "west")
	s.tarn("move", "bucket", "0-1791", "east")
	s.tarn("move", "bucket", "1792-4095", "west")
	fillTheRelay(s, inside, owner)
	findAndMoveATeam(b, owner)
	seeTheWholeRelay(b, s, inside)
	loseAShard(b, s, inside, owner)
	rotateAndReturn(b, s)
}

func signInWithTheToken(b *tab, s *relayScene) {
	token, err := os.ReadFile(filepath.Join(s.homes[0], "relay-operator-token"))
	must(b.T, err)
	b.open(s.URL + "/ui")
	b.fill("[name=secret]", wire.NewGrant().Code())
	b.click("Sign in")
	b.sees("not this relay's operator token")
	b.inspect("relay-sign-in")
	b.fill("[name=secret]", strings.TrimSpace(string(token)))
	b.click("Sign in")
	b.sees("Nobody uses this relay yet")
	b.inspect("relay-overview-empty")
	b.click("Teams")
	b.sees("No teams yet")
}

// issueAndRevokeGrants returns the owner of the team that one grant creates.
func issueAndRevokeGrants(b *tab, s *relayScene) *relaytest.Device {
	issue := func(label string) wire.Grant {
		b.fill("[name=label]", label)
		b.click("Issue a grant")
		b.sees("tarn pool create team --relay " + s.URL + " --grant ")
		command := strings.Fields(b.text(".copy code"))
		grant, err := wire.ParseGrant(command[len(command)-1])
		must(b.T, err)
		return grant
	}
	b.click("Grants")
	owner := relaytest.NewDevice(b, s.URL).Create(b, issue("Payments"))
	issue(markupLabel)
	b.sees(markupLabel)
	b.click("Revoke")
	b.sees("revoked")
	issue("Design systems")
	b.inspect("relay-grants")
	return owner
}

func fillTheRelay(s *relayScene, inside *relaytest.Relay, owner *relaytest.Device) {
	for i, label := range []string{"Platform", "Mobile apps", "Data science", "Checkout", "Search", "Site reliability"} {
		s.found(inside, label, 1+i*5%4, 90+i*371%500)
	}
	owner.Enroll(s, ports.Writer)
	reader := owner.Enroll(s, ports.Reader)
	owner.Enroll(s, ports.Writer)
	owner.Change(s, membership.Change{Action: membership.Remove, Subject: reader.Newcomer(), Role: ports.Removed})
	owner.Invite(s)
	_, err := owner.Append(s.Context(), owner.Seal(s, "one", "two", "three")...)
	must(s.T, err)
	must(s.T, inside.Shards.CollectStatistics(s.Context()))
}

func findAndMoveATeam(b *tab, owner *relaytest.Device) {
	b.click("Teams")
	b.sees("Platform")
	b.inspect("relay-teams")
	b.fill("[name=q]", owner.Pool.String()[:10])
	b.misses("Platform")
	b.click("Payments")
	for _, text := range []string{string(owner.Key().DeviceID()), "Created the team", "Removed a device", "open"} {
		b.sees(text)
	}
	b.inspect("relay-team")
	b.choose("[name=shard]", "west")
	b.click("Start the move")
	b.sees("Nothing is moving") // with no reload
	if row := b.text("tbody tr"); !strings.Contains(row, "control → west") || !strings.Contains(row, "done") {
		b.Errorf("the newest move is %q", row)
	}
}

func seeTheWholeRelay(b *tab, s *relayScene, inside *relaytest.Relay) {
	b.click("Shards")
	b.sees("1792–4095")
	b.inspect("relay-shards")
	b.click("Nodes")
	b.sees("leader")
	answering := map[string]bool{}
	for range 6 {
		b.click("Nodes")
		answering[b.text("th:has(.aside)")] = true
	}
	if len(answering) != 2 {
		b.Errorf("the pages came from %v", answering)
	}
	b.inspect("relay-nodes")

	b.click("Overview")
	b.sees("served") // once a process has stored what it answered
	s.recordPastHour(inside)
	must(b.T, inside.Shards.CollectStatistics(b.Context()))
	b.click("Overview")
	b.sees("fresh")
	b.misses(databasePassword)
	b.inspect("relay-overview")
	b.click("Last day")
	b.sees("24 h ago")
}

func loseAShard(b *tab, s *relayScene, inside *relaytest.Relay, owner *relaytest.Device) {
	must(b.T, s.west.Kill())
	b.open(s.URL + "/ui/teams/" + owner.Pool.String())
	b.sees("Shard west does not answer")
	b.inspect("relay-team-down")
	b.click("Overview")
	b.sees("Shard west does not answer")
	b.click("Replication")
	b.sees("no host takes writes")
	b.misses(databasePassword)
	b.inspect("relay-replication")
	b.click("Backups")
	b.sees("No backup yet")
	b.inspect("relay-backups")

	order := move.Order{Buckets: ports.BucketRange{First: 1536, Last: 1791}.Set(), Destination: "west"}
	_, err := move.NewMover(inside.Shards, inside.Clock).Start(b.Context(), order, "")
	must(b.T, err)
	b.click("Shards")
	b.sees("down")
	b.sees("256 moving")
	b.inspect("relay-shards-down")
	b.click("Jobs")
	b.sees("failure")
	b.inspect("relay-jobs")
	b.click("Moves")
	b.sees("The last attempt failed")
	b.inspect("relay-moves")
	b.click("Cancel the move")
	b.sees("Nothing is moving")

	b.click("Jobs")
	b.click("Run now") // the cleanup after the team's move
	b.sees("No work is waiting")
}

func rotateAndReturn(b *tab, s *relayScene) {
	s.tarn("operator", "rotate")
	b.open(s.URL + "/ui/teams")
	b.sees("Operator token")

	link := s.tarn("operator", "link", "--relay", s.URL).URL
	b.open(link)
	b.inspect("relay-link")
	b.click("Sign in")
	b.sees("The whole relay at a glance")
	b.click("Sign out")
	b.open(link)
	b.click("Sign in")
	b.sees("This link was used")
}
