// Package patroni runs real relay processes on a real Patroni cluster, and breaks it.
package patroni

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/test/external"
	"github.com/tarnmem/tarn/test/patronitest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestMain(m *testing.M) {
	if err := external.Prepare(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// startCluster takes the newest PostgreSQL. One to be partitioned takes the
// oldest, so that both are tested.
func startCluster(t *testing.T, partitionable bool) *patronitest.Cluster {
	t.Helper()
	installations, err := testdb.Installations()
	must(t, err)
	if !partitionable {
		installations = installations[len(installations)-1:]
	}
	cluster, err := patronitest.Start(t.Context(), patronitest.Options{
		Tarn: external.Binary(), Bin: installations[0].Bin, Dir: t.TempDir(), Partitionable: partitionable,
	})
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(cluster.Logs())
		}
		must(t, cluster.Close())
	})
	return cluster
}

// An operator runs tarn in one home.
type operator struct {
	*testing.T
	home string
}

func (o operator) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(o.Context(), external.Binary(), append([]string{"--json"}, args...)...)
	command.Env, command.SysProcAttr = []string{"TARN_HOME=" + o.home}, patronitest.DiesWithParent()
	return command
}

// try decodes what a command prints into result, even if it fails.
func (o operator) try(result any, args ...string) error {
	var stderr bytes.Buffer
	command := o.command(args...)
	command.Stderr = &stderr
	output, err := command.Output()
	if result != nil {
		if malformed := json.Unmarshal(output, result); err == nil {
			return malformed
		}
	}
	if err != nil {
		return fmt.Errorf("tarn %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return nil
}

// run repeats a command until it succeeds.
func (o operator) run(result any, args ...string) {
	o.Helper()
	o.await(func() error { return o.try(result, args...) })
}

func (o operator) await(reached func() error) {
	o.Helper()
	must(o.T, patronitest.Await(o.Context(), reached))
}

func (o operator) configure(databases string) {
	must(o.T, os.WriteFile(filepath.Join(o.home, "config.json"),
		[]byte(`{"database": {"relay": `+databases+`}, "relay": {"rate_limit": {"burst": 100000, "per_second": 100000}}}`), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unless returns an error if a condition does not hold.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}
