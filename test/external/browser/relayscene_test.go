package browser

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/traffic"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/external"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

const databasePassword = "hunter2"

// A relayScene is two `serve remote` processes on PostgreSQL, each with a home of
// its own, behind a balancer that gives every request to the other one.
type relayScene struct {
	*testing.T
	URL       string
	homes     []string
	databases ports.RelayDatabases
	west      *testdb.Server // holds the shard of that name
}

func newRelayScene(t *testing.T) *relayScene {
	s := &relayScene{T: t, homes: []string{t.TempDir(), t.TempDir()}}
	first := s.startPostgres()
	s.west = s.startPostgres()
	roles := []ports.Role{ports.RolePool, ports.RoleReplay}
	s.databases = ports.RelayDatabases{Control: s.newDatabase(first), Shards: []ports.ShardConfig{
		{Name: "east", Roles: roles, DatabaseConfig: s.newDatabase(first)},
		{Name: "west", Roles: roles, DatabaseConfig: s.newDatabase(s.west)},
	}}
	config := fmt.Sprintf(`{"database": {"relay": {"control": {"url": %q}, "shards": [
		{"name": "east", "roles": ["pool", "replay"], "url": %q}, {"name": "west", "roles": ["pool", "replay"], "url": %q}]}}}`,
		s.databases.Control.URL.Reveal(), s.databases.Shards[0].URL.Reveal(), s.databases.Shards[1].URL.Reveal())
	var processes []*url.URL
	for i, home := range s.homes {
		must(t, os.WriteFile(filepath.Join(home, "config.json"), []byte(config), 0o600))
		processes = append(processes, s.serve(home, fmt.Sprint("relay-", i+1)))
	}
	var pages, others atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		turns := &pages
		if !strings.HasPrefix(r.In.URL.Path, "/ui/") || strings.HasPrefix(r.In.URL.Path, "/ui/static/") {
			turns = &others
		}
		r.SetURL(processes[turns.Add(1)%2])
		r.Out.Host = r.In.Host
	}, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }})
	t.Cleanup(balancer.Close)
	s.URL = balancer.URL
	return s
}

func (s *relayScene) startPostgres() *testdb.Server {
	server, err := testdb.StartServer(s.Context(), nil)
	must(s.T, err)
	s.Cleanup(func() { must(s.T, server.Close()) })
	return server
}

func (s *relayScene) newDatabase(server *testdb.Server) ports.DatabaseConfig {
	address, err := server.NewDatabase(s.Context())
	must(s.T, err)
	return ports.DatabaseConfig{URL: ports.NewDatabaseURL(strings.Replace(address.Reveal(), "@", ":"+databasePassword+"@", 1))}
}

func (s *relayScene) command(home string, args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), external.Binary(), append(args, "--json")...)
	command.Env = append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "TARN_") }), "TARN_HOME="+home)
	command.Stderr = s.Output()
	return command
}

// printed holds the fields that the tests need of any command.
type printed struct{ URL, Token string }

// tarn runs a command in the home that has no operator token.
func (s *relayScene) tarn(args ...string) (result printed) {
	s.Helper()
	output, err := s.command(s.homes[1], args...).Output()
	must(s.T, err)
	must(s.T, json.Unmarshal(output, &result))
	return result
}

func (s *relayScene) serve(home, name string) *url.URL {
	process := s.command(home, "serve", "remote", "--listen", "127.0.0.1:0", "--name", name, "--log-level", "error")
	stdout, err := process.StdoutPipe()
	must(s.T, err)
	must(s.T, process.Start())
	s.Cleanup(func() { _ = process.Wait() }) // the test's context has killed it
	var banner printed
	must(s.T, json.NewDecoder(stdout).Decode(&banner))
	address, err := url.Parse(banner.URL)
	must(s.T, err)
	return address
}

// found makes a team with some members and records, through the balancer.
func (s *relayScene) found(inside *relaytest.Relay, label string, members, records int) *relaytest.Device {
	grant, _, err := inside.Grants.Issue(s.Context(), label, time.Hour)
	must(s.T, err)
	owner := relaytest.NewDevice(s, s.URL).Create(s, grant)
	for i := range members {
		owner.Enroll(s, []ports.MemberRole{ports.Writer, ports.Writer, ports.Reader}[i%3])
	}
	for batch := range slices.Chunk(slices.Repeat([]string{"a memory"}, records), 100) {
		_, err = owner.Append(s.Context(), owner.Seal(s, batch...)...)
		must(s.T, err)
	}
	return owner
}

// recordPastHour replaces the traffic with a busy hour.
func (s *relayScene) recordPastHour(inside *relaytest.Relay) {
	now := time.Now()
	random, recorder := rand.New(rand.NewPCG(1, 2)), traffic.NewRecorder(inside.Shards.Control(), inside.Clock)
	must(s.T, inside.Shards.Control().Update(s.Context(), func(tx ports.ControlTx) error { return tx.Traffic.Prune(s.Context(), now) }))
	for ago := range 60 {
		load := 900 + 420*math.Sin(float64(ago)/7) + 160*random.Float64()
		for range int(load) {
			request := ports.ServedRequest{Endpoint: "append", Began: now.Truncate(time.Minute).Add(-time.Duration(ago) * time.Minute)}
			request.Duration = time.Duration((1 + load/900) * math.Exp(random.NormFloat64()*0.6) * float64(time.Millisecond))
			if chance := random.Float64(); chance < 0.015 {
				request.Code = "replayed"
			} else if ago == 23 && chance < 0.1 {
				request.Code, request.Failed = "unavailable", true
			}
			recorder.Observe(request)
		}
	}
	must(s.T, recorder.Flush(s.Context()))
}
