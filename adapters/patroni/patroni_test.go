package patroni

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/tarnmem/tarn/ports"
)

func TestWrittenFilesArePrivateAndKeepAnyPath(t *testing.T) {
	const awkward = `/srv/it's "a": #${url} \ ü`
	dir := filepath.Join(t.TempDir(), "ha")
	url, err := Files{}.Write(dir, ports.ClusterPlan{
		Name: "on", BinDir: awkward, DataDir: awkward, EtcdAPI: ports.EtcdV3, PostgresPort: 5433,
		Nodes: []ports.ClusterNode{{Name: "no", Address: netip.IPv6Loopback()}},
	})
	if err != nil || url.String() != "postgres://tarn:xxxxx@[::1]:5433/tarn" {
		t.Fatal(url, err)
	}
	password := strings.FieldsFunc(url.Reveal(), func(r rune) bool { return r == ':' || r == '@' })[2]
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		text, _ := os.ReadFile(path)
		if err != nil || info.Mode().Perm()&0o077 != 0 || strings.Contains(string(text), password) != (entry.Name() == "config.json") {
			t.Errorf("%s is open to others, or the password is in the wrong file: %v", path, err)
		}
		return yaml.Unmarshal(text, new(yaml.Node))
	})
	var written struct {
		Scope, Name string
		PostgreSQL  struct {
			BinDir string `yaml:"bin_dir"`
		}
	}
	text, readErr := os.ReadFile(filepath.Join(dir, "no", "patroni.yml"))
	file, parseErr := parseFile(text)
	if err := errors.Join(err, readErr, parseErr, yaml.Unmarshal(text, &written)); err != nil ||
		written.Scope != "on" || written.Name != "no" || written.PostgreSQL.BinDir != awkward || file.EtcdAPI != ports.EtcdV3 {
		t.Errorf("read back %+v and %+v: %v", written, file, err)
	}
}

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	const clean = "scope: a\n\netcd3:\n  hosts: db1:2379\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), "etcd: {}\n" + clean} {
		if file, err := parseFile([]byte(text)); err != nil || file.EtcdAPI != ports.EtcdV3 {
			t.Errorf("%q gives %+v, %v", text, file, err)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add("etcd: {hosts: a}")
	f.Add("hunter2")
	f.Add("password: *hunter2")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseFile([]byte(text)); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the file: %v", err)
		}
	})
}

func TestAgent(t *testing.T) {
	answers := map[string]string{
		"/patroni": `{"patroni": {"version": "4.1.0"}, "database_system_identifier": "7"}`,
		"/cluster": `{"members": [{"name": "a", "role": "quorum_standby", "lag": "unknown", "tags": {"nosync": false, "sync_priority": 0}},
			{"name": "b", "tags": {"failover_priority": 0, "sync_priority": 2}}, {"name": "c", "tags": {"nosync": true, "zone": ["x"]}}]}`,
		"/config": `{"ttl": "45", "loop_wait": null, "maximum_lag_on_failover": "16MB", "synchronous_mode": "quorum", "synchronous_mode_strict": "off"}`,
	}
	ask := func() (ports.PatroniAgent, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, answers[r.URL.Path]) }))
		defer server.Close()
		return API{}.Agent(t.Context(), server.URL+"/")
	}
	want := ports.PatroniSettings{TTL: 45, LoopWait: 10, RetryTimeout: 10, Synchronous: true, SynchronousNodes: 1, MaximumLagBytes: 1 << 20}
	members := []ports.PatroniMember{{Name: "a", Synchronous: true}, {Name: "b", NeverLeader: true}, {Name: "c", NeverSynchronous: true}}
	if agent, err := ask(); err != nil || agent.Settings != want || agent.Version != "4.1.0" || !slices.Equal(agent.Members, members) {
		t.Errorf("got %+v, %v", agent, err)
	}
	for _, other := range []string{`{}`, `<html>`} {
		answers["/patroni"] = other
		if _, err := ask(); !errors.Is(err, errNoAnswer) {
			t.Errorf("%s passes for Patroni: %v", other, err)
		}
	}
}
