// Package package_test tries tarn as it reaches its users: from the .deb, and by
// `go install`.
package package_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/test/external"
)

const version = "v1.2.3-rc.1"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command runs in dir, with none of the caller's settings for tarn.
func command(t *testing.T, dir string, env []string, program string, args ...string) *exec.Cmd {
	c := exec.CommandContext(t.Context(), program, args...)
	c.Dir, c.Env = dir, append(slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "TARN_") }), env...)
	return c
}

func output(t *testing.T, c *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	c.Stderr = &stderr
	stdout, err := c.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", c, err, stdout, &stderr)
	}
	return string(stdout)
}

func TestTheDeb(t *testing.T) {
	external.System(t)
	t.Parallel()
	dist, root := t.TempDir(), t.TempDir()
	output(t, command(t, "../../..", nil, "packaging/build", "--version", version, "--out", dist, "linux/"+runtime.GOARCH))
	name := "tarn_" + version[1:] + "_linux_" + runtime.GOARCH
	if got, want := output(t, command(t, dist, nil, "sha256sum", "--check", "SHA256SUMS")), name+".deb: OK\n"+name+".rpm: OK\n"+name+".tar.gz: OK\n"; got != want {
		t.Errorf("got the checksums\n%swant\n%s", got, want)
	}
	output(t, command(t, dist, nil, "dpkg-deb", "--extract", name+".deb", root))
	binary := filepath.Join(root, "usr/bin/tarn")

	t.Run("contents", func(t *testing.T) {
		shipped := machine{t, binary, filepath.Join(root, "etc/tarn")}
		var shown struct {
			Version string
			Relay   json.RawMessage
		}
		shipped.run(&shown, "version")
		shipped.run(&shown, "config")
		if shown.Version != version || !bytes.Contains(shown.Relay, []byte(`"metrics_listen":"127.0.0.1:7423"`)) {
			t.Errorf("got %s with %s", shown.Version, shown.Relay)
		}
		licences, err := os.ReadFile(filepath.Join(root, "usr/share/doc/tarn/THIRD_PARTY_LICENSES"))
		if err != nil || !bytes.Contains(licences, []byte("==== modernc.org/sqlite@")) {
			t.Errorf("SQLite's licence is missing: %v", err)
		}
	})
	t.Run("units", func(t *testing.T) { testUnits(t, root) })
	t.Run("completions", func(t *testing.T) { testCompletions(t, root) })
	t.Run("team", func(t *testing.T) { testTeam(t, binary) })
}

func TestGoInstall(t *testing.T) {
	external.System(t)
	t.Parallel()
	checkout, err := filepath.Abs("../../..")
	must(t, err)
	clone, bin := t.TempDir(), t.TempDir()
	output(t, command(t, clone, nil, "git", "clone", "--quiet", "--depth=1", "file://"+checkout, "."))
	output(t, command(t, clone, []string{"GOBIN=" + bin, "CGO_ENABLED=0"}, "go", "install", "-trimpath", "./cmd/tarn"))
	must(t, os.RemoveAll(clone))
	testTeam(t, filepath.Join(bin, "tarn"))
}
