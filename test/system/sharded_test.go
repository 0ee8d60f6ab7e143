package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// An operator is a host with a relay's configuration, which it may rewrite
// while the relay runs.
type operator struct {
	host
	home    string
	control ports.DatabaseURL
	shards  map[string]shardConfig
}

type shardConfig struct {
	Name  string       `json:"name"`
	Roles []ports.Role `json:"roles"`
	URL   string       `json:"url"`
}

func newOperator(t *testing.T, control ports.DatabaseURL) *operator {
	o := &operator{home: t.TempDir(), control: control, shards: map[string]shardConfig{}}
	o.host = host{t: t, env: []string{"TARN_HOME=" + o.home}}.on(thisRelease)
	o.writeConfig()
	return o
}

func (o *operator) configure(name string, url ports.DatabaseURL, roles ...ports.Role) {
	o.shards[name] = shardConfig{name, roles, url.Reveal()}
	o.writeConfig()
}

func (o *operator) register(name string, url ports.DatabaseURL, roles ...ports.Role) {
	o.t.Helper()
	o.configure(name, url, roles...)
	o.run(nil, "shard", "register", name)
}

func (o *operator) writeConfig() {
	shards := []shardConfig{}
	for _, shard := range o.shards {
		shards = append(shards, shard)
	}
	encoded, err := json.Marshal(shards)
	text := fmt.Sprintf(`{"database": {"relay": {"control": {"url": %q}, "shards": %s}},
		"relay": {"rate_limit": {"burst": 1000000, "per_second": 1000000}}}`, o.control.Reveal(), encoded)
	path := filepath.Join(o.home, "config.json")
	must(o.t, errors.Join(err, os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path)))
}

// serve starts a relay whose log is shown if the test fails.
func (o *operator) serve() *relay {
	r := o.host.serve()
	o.t.Cleanup(func() {
		if log := r.log.String(); o.t.Failed() {
			o.t.Logf("the log of %s ends:\n%s", r.URL, log[max(0, len(log)-3000):])
		}
	})
	return r
}

func (o *operator) grant() string {
	var issued struct{ Code string }
	o.run(&issued, "grant", "issue")
	return issued.Code
}

// founder returns the owner of a new pool on a shard.
func (o *operator) founder(r *relay, shard string) *relaytest.Device {
	o.t.Helper()
	grant, err := wire.ParseGrant(o.grant())
	must(o.t, err)
	owner := relaytest.NewDevice(o.t, r.URL).Create(o.t, grant)
	if !o.serves(shard, owner.Pool) {
		o.run(nil, "move", "pool", owner.Pool.String(), shard)
	}
	return owner
}

func (o *operator) serves(shard string, pool ports.PoolID) bool {
	type routed struct{ ID ports.PoolID }
	var listed struct{ Pools []routed }
	o.run(&listed, "shard", "pools", shard)
	return slices.Contains(listed.Pools, routed{pool})
}

type moveReport struct {
	ID        string
	State     ports.MoveState
	Attempt   ports.Attempt
	UpdatedAt time.Time `json:"updated_at"`
}

func (o *operator) liveMoves() []moveReport {
	var live struct {
		Pools   []moveReport `json:"pool_moves"`
		Buckets []moveReport `json:"bucket_moves"`
	}
	o.run(&live, "move", "status")
	return append(live.Pools, live.Buckets...)
}

func (o *operator) awaitMoves() {
	o.t.Helper()
	until(o.t, 100*time.Millisecond, func() error {
		if live := o.liveMoves(); len(live) > 0 {
			return fmt.Errorf("still moving: %v", live)
		}
		return nil
	})
}

// begin starts a command, for the test to kill or to wait for.
func (o *operator) begin(args ...string) *exec.Cmd {
	command := o.command(args...)
	command.Stderr = &strings.Builder{}
	must(o.t, command.Start())
	return command
}

// printed reports whether a command that was begun, and has ended, wrote text to stderr.
func printed(command *exec.Cmd, text string) bool {
	return strings.Contains(fmt.Sprint(command.Stderr), text)
}

func killNow(command *exec.Cmd) {
	_ = command.Process.Kill() // it may have ended by itself
	_ = command.Wait()
}

// ownServer starts a PostgreSQL server that the test may stop or freeze.
func ownServer(t *testing.T) *testdb.Server {
	server, err := testdb.StartServer(t.Context(), nil)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

func databaseOn(t *testing.T, server *testdb.Server) ports.DatabaseURL {
	url, err := server.NewDatabase(t.Context())
	must(t, err)
	return url
}

// newestPostgres is shared with other tests.
func newestPostgres(t *testing.T) testdb.Engine {
	engines := testdb.Engines(t)
	return engines[len(engines)-1]
}

// until polls for what another process is to bring about.
func until(t *testing.T, every time.Duration, reached func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(every) {
		if err := reached(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// repeatedly calls each step in a loop of its own, until the function that it
// returns is called. A step's error fails the test, and ends its loop.
func repeatedly(t *testing.T, steps ...func() error) (stop func()) {
	stopped := make(chan struct{})
	var loops sync.WaitGroup
	for _, step := range steps {
		loops.Go(func() {
			for {
				select {
				case <-stopped:
					return
				case <-time.After(15 * time.Millisecond):
				}
				if err := step(); err != nil {
					if t.Context().Err() == nil {
						t.Error(err)
					}
					return
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(stopped)
		loops.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
