package patroni

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// The shards, which hold both pools and nonces. near is a second database of
// control's cluster; far is on a server of its own, which never fails.
const (
	near = "near"
	far  = "far"
)

// A scene is two relay processes under load. One pool stays on near, and another
// moves between near and far without end, as does a writer's bucket.
type scene struct {
	operator
	*patronitest.Cluster
	patronitest.Roles // as of the last recovery

	databases      map[string]string // URLs by shard
	relays         []*relay
	steady, roving *pool
	load
}

func newScene(t *testing.T) *scene {
	cluster := startCluster(t, false)
	return newSceneOn(t, cluster, cluster.URL)
}

func newSceneOn(t *testing.T, cluster *patronitest.Cluster, control string) *scene {
	s := &scene{operator: operator{t, t.TempDir()}, Cluster: cluster}
	s.settle()
	server, err := testdb.StartServer(t.Context(), nil)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	must(t, s.Leader.Spawn(filepath.Join(s.Bin, "psql"), "-c", "CREATE DATABASE near OWNER tarn", s.Leader.SuperuserURL()))
	s.databases = map[string]string{"control": control, near: strings.TrimSuffix(control, "tarn") + near, far: server.URL()}
	s.await(func() error { return s.sql(s.databases[near], "SELECT") })
	var agents []string
	for _, n := range s.Nodes {
		agents = append(agents, `"http://`+n.Address+`:8008"`)
	}
	s.configure(fmt.Sprintf(`{"control": {"url": %q, "patroni": [%s]}, "shards": [
		{"name": "near", "roles": ["pool", "replay"], "url": %q}, {"name": "far", "roles": ["pool", "replay"], "url": %q}]}`,
		control, strings.Join(agents, ","), s.databases[near], s.databases[far]))
	s.run(nil, "shard", "register", near, far)
	s.relays = []*relay{s.serve("one"), s.serve("two")}
	s.steady, s.roving = s.newPool(), s.newPool()
	s.await(func() error { return s.moveUnlessThere(s.steady.owner.Pool, near) })
	s.startLoad()
	s.awaitProgress()
	return s
}

func (s *scene) newPool() *pool {
	var issued struct{ Code string }
	s.run(&issued, "grant", "issue")
	grant, err := wire.ParseGrant(issued.Code)
	must(s.T, err)
	owner := relaytest.NewDevice(s.T, s.relays[0].URL).Create(s.T, grant)
	return &pool{owner: owner, second: owner.Enroll(s.T, ports.Writer), records: map[ports.Seq][]byte{}}
}

func (s *scene) shardOf(id ports.PoolID) (string, error) {
	type routed struct{ ID ports.PoolID }
	var listed struct{ Pools []routed }
	err := s.try(&listed, "shard", "pools", near)
	return either(slices.Contains(listed.Pools, routed{id}), near, far), err
}

func (s *scene) moveUnlessThere(id ports.PoolID, shard string) error {
	if current, err := s.shardOf(id); err != nil || current == shard {
		return err
	}
	return s.try(nil, "move", "pool", id.String(), shard)
}

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// sql runs a statement, and scans its one row if there are targets.
func (o operator) sql(url, statement string, targets ...any) error {
	ctx, cancel := context.WithTimeout(o.Context(), time.Minute)
	defer cancel()
	conn, err := patronitest.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	if len(targets) > 0 {
		return conn.QueryRow(ctx, statement).Scan(targets...)
	}
	_, err = conn.Exec(ctx, statement)
	return err
}

// notef gives the time, to compare with the servers' logs.
func (s *scene) notef(format string, args ...any) {
	s.Helper()
	s.Log(time.Now().UTC().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (s *scene) settle() {
	s.Helper()
	var err error
	s.Roles, err = s.Settle(s.Context())
	must(s.T, err)
	s.notef("%s leads, and %s is synchronous", s.Leader.Name, s.Synchronous.Name)
}

// switchOver asks again when a busy Patroni has not heard from the candidate in
// time, and goes on when it has only stopped waiting for the outcome.
func (s *scene) switchOver() {
	s.Helper()
	s.await(func() error {
		if holder, err := s.Leader.LeaseHolder(s.Context()); err != nil || holder != s.Leader.Name {
			return err
		}
		return s.Switchover(s.Context())
	})
}

// awaitFailover returns once another node leads, and the whole load goes on there.
func (s *scene) awaitFailover() {
	s.Helper()
	_, err := patronitest.Leader(s.Context(), s.Others(s.Leader)...)
	must(s.T, err)
	s.awaitProgress()
}

// recovered waits for the whole cluster and the load, then checks every promise.
func (s *scene) recovered() {
	s.Helper()
	s.settle()
	s.awaitProgress()
	s.verify()
}

// A relay is a running `tarn serve remote`.
type relay struct {
	URL     string
	refusal ports.Code // if it did not start
	name    string
	logFile string
	*exec.Cmd
}

func (o operator) serve(name string) *relay {
	o.Helper()
	r := &relay{name: name, logFile: filepath.Join(o.home, name+".log"), Cmd: o.command("serve", "remote", "--listen", "127.0.0.1:0", "--name", name)}
	log, err := os.Create(r.logFile)
	must(o.T, err)
	defer log.Close()
	r.Stderr = log
	stdout, err := r.StdoutPipe()
	must(o.T, errors.Join(err, r.Start()))
	o.Cleanup(func() {
		_ = r.Wait() // the test's context has killed it
		if log := r.log(); o.Failed() {
			o.Logf("== relay %s\n%s", name, log[max(len(log)-6000, 0):])
		}
	})
	var banner struct {
		URL   string
		Error struct{ Code ports.Code }
	}
	_ = json.NewDecoder(stdout).Decode(&banner)
	r.URL, r.refusal = banner.URL, banner.Error.Code
	return r
}

func (r *relay) log() string {
	log, _ := os.ReadFile(r.logFile)
	return string(log)
}

// logged counts the lines with every one of the words, in the logs of all relays.
func (s *scene) logged(words ...string) (count int) {
	for _, r := range s.relays {
		for line := range strings.Lines(r.log()) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				count++
			}
		}
	}
	return count
}

// awaitReadiness waits until every relay's /readyz holds the text.
func (s *scene) awaitReadiness(text string) {
	s.Helper()
	for _, r := range s.relays {
		s.await(func() error {
			request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, r.URL+"/readyz", nil)
			must(s.T, err)
			response, err := relaytest.Do(nil, request)
			return unless(strings.Contains(string(response.Body), text), "/readyz of %s says %s: %v", r.name, response.Body, err)
		})
	}
}
