package app

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/adrg/xdg"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/ports"
)

const (
	maxConnsLimit  = 1000
	maxConfigBytes = 1 << 20
)

func findHome() (ports.Home, error) {
	if dir := os.Getenv("TARN_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		return ports.Home{ConfigDir: dir, DataDir: dir}, err
	}
	return ports.Home{ConfigDir: filepath.Join(xdg.ConfigHome, "tarn"), DataDir: filepath.Join(xdg.DataHome, "tarn")}, nil
}

// loadConfig lays config.json over the defaults, and the environment over both.
func loadConfig(home ports.Home) (ports.Config, error) {
	config := ports.Config{Relay: ports.RelayConfig{
		Listen:      "127.0.0.1:7420",
		RateLimit:   ports.RateLimit{Burst: 600, PerSecond: 10},
		NodeTimeout: ports.Duration(10 * time.Second),
	}}
	path := filepath.Join(home.ConfigDir, "config.json")
	err := decodeFile(path, &config)
	if err == nil {
		files := defaultDatabases(home)
		locate(&config.Database.Local, "TARN_DATABASE_URL", files.Local.URL)
		locate(&config.Database.Relay.Control, "TARN_RELAY_DATABASE_URL", files.Relay.URL)
		if backup := &config.Relay.Backup; backup.Dir != "" {
			backup.Every, backup.Keep = cmp.Or(backup.Every, "24h"), cmp.Or(backup.Keep, 7)
		}
		if _, missing := os.Stat(personalDatabase(home)); missing == nil {
			config.Database.Personal.URL = ports.SQLiteURL(personalDatabase(home))
		}
		err = checkConfig(config)
	}
	if err != nil {
		return ports.Config{}, ports.ErrConfig.Withf("%s", path).WithHint("correct the file; docs/configuration.md lists its keys").Wrap(err)
	}
	return config, nil
}

func locate(database *ports.DatabaseConfig, variable string, byDefault ports.DatabaseURL) {
	if url := ports.NewDatabaseURL(os.Getenv(variable)); !url.IsZero() {
		database.URL = url
	} else if database.URL.IsZero() {
		database.URL = byDefault
	}
}

func decodeFile(path string, config *ports.Config) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfigBytes+1))
	switch {
	case err != nil || len(bytes.TrimSpace(text)) == 0:
		return err
	case len(text) > maxConfigBytes:
		return fmt.Errorf("the file is longer than %d MiB", maxConfigBytes>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0: // a misread exclusion would exclude nothing
		return errors.New("the file is not UTF-8, nor UTF-16 with a byte order mark")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(config); err != nil {
		return explainJSON(err, text)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the closing brace")
	}
	return nil
}

// The character that the decoder quotes may be a password's.
var quotedCharacter = regexp.MustCompile(`character '(\\'|[^']+)'`)

func explainJSON(err error, text []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:syntax.Offset-1]
		column := len(before) - bytes.LastIndexByte(before, '\n')
		return fmt.Errorf("line %d, column %d: %s", 1+bytes.Count(before, []byte("\n")), column, quotedCharacter.ReplaceAllString(err.Error(), "character"))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file ends before its closing brace")
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return errors.New("the file must hold one JSON object")
		}
		return fmt.Errorf("%q cannot be a JSON %s", strings.ReplaceAll(mismatch.Field, "DatabaseConfig.", ""), mismatch.Value)
	}
	if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("unknown key %s", key)
	}
	return err
}

var shardName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

var agentAddress = regexp.MustCompile(`^https?://[^\s/@?#]+(/[^\s@?#]*)?$`)

func checkConfig(config ports.Config) error {
	relay := config.Relay
	if relay.RateLimit.Burst < 1 || relay.RateLimit.PerSecond <= 0 {
		return errors.New("relay.rate_limit needs a burst and a per_second above zero")
	}
	if relay.MaxConnections < 0 {
		return errors.New("relay.max_connections cannot be negative")
	}
	if timeout := time.Duration(relay.NodeTimeout); timeout < time.Second || timeout > time.Hour {
		return errors.New("relay.node_timeout must be from 1s to 1h")
	}
	if (relay.TLS.CertFile == "") != (relay.TLS.KeyFile == "") {
		return errors.New("relay.tls needs both cert_file and key_file")
	}
	if _, _, err := net.SplitHostPort(relay.Listen); err != nil {
		return errors.New(`relay.listen must be a host and a port, like "127.0.0.1:7420"`)
	}
	if _, _, err := net.SplitHostPort(relay.MetricsListen); err != nil && relay.MetricsListen != "" && relay.MetricsListen != "off" {
		return errors.New(`relay.metrics_listen must be a host and a port, like "127.0.0.1:7423", or "off"`)
	}
	if relay.Backup.Every != "" && relay.Backup.Period() < time.Second {
		return errors.New(`relay.backup.every must be a duration of 1s or more, like "24h"`)
	}
	if relay.Backup != (ports.BackupConfig{}) && !filepath.IsAbs(relay.Backup.Dir) {
		return errors.New("relay.backup.dir must be the absolute path of a folder")
	}
	if relay.Backup.Keep < 0 || config.Retention.EventPayloadDays < 0 {
		return errors.New("relay.backup.keep and retention.event_payload_days cannot be negative")
	}
	if _, err := capture.NewExclusions(config.Capture, ""); err != nil {
		return err
	}
	if err := checkModel(config.Extraction.Model); err != nil {
		return err
	}
	databases := []ports.DatabaseConfig{config.Database.Local, config.Database.Relay.Control}
	taken := []ports.ShardName{"local", "personal-sync", ports.ControlShard}
	for i, shard := range config.Database.Relay.Shards {
		switch {
		case !shardName.MatchString(string(shard.Name)):
			return fmt.Errorf("the name of shard %d must be 1 to 63 lower-case letters, digits, - and _", i+1)
		case slices.Contains(taken, shard.Name):
			return fmt.Errorf("shard name %q is taken", shard.Name)
		case shard.URL.IsZero():
			return fmt.Errorf("shard %q has no url", shard.Name)
		case !isShardRoles(shard.Roles):
			return fmt.Errorf(`shard %q needs roles: ["pool"], ["replay"] or both`, shard.Name)
		}
		taken = append(taken, shard.Name)
		databases = append(databases, shard.DatabaseConfig)
	}
	for _, database := range databases {
		if n := database.MaxConns; n != 0 && (n < 2 || n > maxConnsLimit) {
			return fmt.Errorf("max_conns of %s must be from 2 to %d", database.URL, maxConnsLimit)
		}
		if !slices.Contains([]ports.Replication{"", ports.ReplicationSync, ports.ReplicationAsync}, database.Replication) {
			return fmt.Errorf(`replication of %s must be "sync" or "async"`, database.URL)
		}
		if slices.ContainsFunc(database.Patroni, func(address string) bool { return !agentAddress.MatchString(address) }) {
			return fmt.Errorf(`patroni of %s must list addresses like "http://db1:8008", without a user or password`, database.URL)
		}
	}
	return nil
}

func isShardRoles(roles []ports.Role) bool {
	sorted := slices.Sorted(slices.Values(roles))
	return slices.Equal(sorted, []ports.Role{ports.RolePool, ports.RoleReplay}) ||
		len(roles) == 1 && (roles[0] == ports.RolePool || roles[0] == ports.RoleReplay)
}
