package package_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// A machine runs a binary in a home of its own.
type machine struct {
	t            *testing.T
	binary, home string
}

func (m machine) command(args ...string) *exec.Cmd {
	return command(m.t, m.home, []string{"TARN_HOME=" + m.home, "HOME=" + m.home}, m.binary, append(args, "--json")...)
}

func (m machine) run(result any, args ...string) {
	m.t.Helper()
	if text := output(m.t, m.command(args...)); result != nil {
		must(m.t, json.Unmarshal([]byte(text), result))
	}
}

// serve runs a relay until the test ends, and returns its URL.
func (m machine) serve() string {
	relay := m.command("serve", "remote", "--listen", "127.0.0.1:0")
	relay.Stderr, relay.Cancel = m.t.Output(), func() error { return relay.Process.Signal(syscall.SIGTERM) }
	stdout, err := relay.StdoutPipe()
	must(m.t, errors.Join(err, relay.Start()))
	m.t.Cleanup(func() {
		if _ = relay.Wait(); !relay.ProcessState.Success() {
			m.t.Errorf("the relay ended with %s", relay.ProcessState)
		}
	})
	var banner struct{ URL string }
	must(m.t, json.NewDecoder(stdout).Decode(&banner))
	return banner.URL
}

// shard leaves control with no pool and no nonce to keep.
func (m machine) shard(engine testdb.Engine) {
	config := fmt.Sprintf(`{"database": {"relay": {"control": {"url": %q}, "shards": [
		{"name": "pools", "roles": ["pool"], "url": %q}, {"name": "nonces", "roles": ["replay"], "url": %q}]}}}`,
		engine.URL(m.t).Reveal(), engine.URL(m.t).Reveal(), engine.URL(m.t).Reveal())
	must(m.t, os.WriteFile(filepath.Join(m.home, "config.json"), []byte(config), 0o600))
	m.run(nil, "migrate", "up", "--relay")
	m.run(nil, "shard", "register", "pools", "nonces")
	m.run(nil, "shard", "drain", "control")
	m.run(nil, "shard", "evacuate", "control")
}

// testTeam has one device recall what another remembered, through a relay on
// SQLite and through one on PostgreSQL shards.
func testTeam(t *testing.T, binary string) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		relay, ana, bo := machine{t, binary, t.TempDir()}, machine{t, binary, t.TempDir()}, machine{t, binary, t.TempDir()}
		holder := "control"
		if engine.Dialect == ports.Postgres {
			relay.shard(engine)
			holder = "pools"
		}
		url := relay.serve()

		const memory = "Deploys need the staging flag"
		var grant, invitation struct{ Code string }
		relay.run(&grant, "grant", "issue")
		ana.run(nil, "pool", "create", "team", "--relay", url, "--grant", grant.Code)
		ana.run(&invitation, "pool", "invite", "team", "--no-wait")
		bo.run(nil, "pool", "join", invitation.Code, "--no-wait")
		ana.run(nil, "remember", memory, "--pool", "team")
		ana.run(nil, "sync")
		bo.run(nil, "sync")

		var found struct{ Results []struct{ Text string } }
		bo.run(&found, "recall", "search", "what do deploys need?", "--all-projects")
		if len(found.Results) != 1 || found.Results[0].Text != memory {
			t.Errorf("the second device recalls %v", found.Results)
		}
		var held struct{ Pools []json.RawMessage }
		if relay.run(&held, "shard", "pools", holder); len(held.Pools) != 1 {
			t.Errorf("%s holds %s", holder, held.Pools)
		}
	})
}
