package app

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tarnmem/tarn/ports"
)

func loadSaved(t *testing.T, saved string) (ports.Config, error) {
	t.Helper()
	t.Setenv("TARN_DATABASE_URL", "")
	t.Setenv("TARN_RELAY_DATABASE_URL", "")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.json"), []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadConfig(ports.Home{ConfigDir: dir, DataDir: "/data"})
}

func TestConfigAsEditorsSaveIt(t *testing.T) {
	const clean = "{\n\"relay\": {\"rate_limit\": {\"burst\": 7}}\n}"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{clean, "\ufeff" + clean, utf16, strings.ReplaceAll("\n"+clean+"\n\n", "\n", "\r\n")} {
		config, err := loadSaved(t, saved)
		if err != nil || config.Relay.RateLimit != (ports.RateLimit{Burst: 7, PerSecond: 10}) {
			t.Errorf("%q gives %+v, %v", saved, config.Relay.RateLimit, err)
		}
	}
	if _, err := loadSaved(t, clean+strings.Repeat(" ", maxConfigBytes)); err == nil || !strings.Contains(err.Error(), "longer than 1 MiB") {
		t.Errorf("a long file gives %v", err)
	}
	if config, err := loadSaved(t, " \n"); err != nil || config.Database.Local.URL.Reveal() != "sqlite:///data/tarn.db" {
		t.Errorf("a blank file gives %v, %v", config.Database.Local.URL, err)
	}
}

func shards(list string) string { return `{"database": {"relay": {"shards": [` + list + `]}}}` }

var badConfigs = map[string]string{
	`{"databse": {}}`:                                   `unknown key "databse"`,
	`{"relay": {"rate_limit": {"x":1}}}`:                `unknown key "x"`,
	"{\n \"relay\": {},\n}":                             "line 3, column 1: invalid character looking for",
	"{\"relay\": {\"listen\": \"a\n\"}}":                "line 1, column 24:",
	`{"relay": {`:                                       "ends before its closing brace",
	"{\"capture\": {\"exclude_paths\": [\"caf\xe9\"]}}": "not UTF-8",
	`{} {}`: "text follows",
	`[]`:    "one JSON object",
	`{"database": {"local": "postgres://me:Z@db/tarn"}}`:                          `"database.local" cannot be a JSON string`,
	`{"database": {"local": {"url": "postgres://me:\Z@db/tarn"}}}`:                "invalid character in string escape code",
	`{"database": {"local": {"replication": "asynchronous"}}}`:                    `must be "sync" or "async"`,
	`{"database": {"local": {"url": "postgres://me:Z@db/tarn", "max_conns": 1}}}`: "max_conns of postgres://me:xxxxx@db/tarn",
	`{"relay": {"listen": "7420"}}`:                                               "relay.listen",
	`{"relay": {"rate_limit": {"burst": 0}}}`:                                     "relay.rate_limit",
	`{"relay": {"tls": {"cert_file": "a"}}}`:                                      "relay.tls",
	`{"relay": {"backup": {"every": "daily"}}}`:                                   "relay.backup.every",
	`{"retention": {"event_payload_days": -1}}`:                                   "negative",
	shards(`{"name": "postgres://me:Z@db"}`):                                      "the name of shard 1",
	shards(`{"name": "control"}`):                                                 `"control" is taken`,
	shards(`{"name": "a", "roles": ["pool"]}`):                                    "no url",
	shards(`{"name": "a", "url": 7}`):                                             `"database.relay.shards.url" cannot be a JSON number`,
	shards(`{"name": "a", "url": "sqlite:///a", "roles": ["control"]}`):           "needs roles",
	shards(`{"name": "a", "url": "sqlite:///a", "roles": ["pool","pool"]}`):       "needs roles",
}

func TestBadConfigIsExplained(t *testing.T) {
	for saved, want := range badConfigs {
		_, err := loadSaved(t, saved)
		if !errors.Is(err, ports.ErrConfig) {
			t.Errorf("%s gives %v", saved, err)
			continue
		}
		if _, explanation, _ := strings.Cut(err.Error(), "config.json: "); !strings.Contains(explanation, want) || strings.Contains(explanation, "Z") {
			t.Errorf("%s gives %q, want %q and no password", saved, err, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for saved := range badConfigs {
		f.Add(saved)
	}
	f.Fuzz(func(t *testing.T, saved string) {
		config, err := loadSaved(t, saved)
		if err != nil && !errors.Is(err, ports.ErrConfig) || err == nil && config.Database.Local.URL.IsZero() {
			t.Errorf("gives %+v, %v", config, err)
		}
	})
}
