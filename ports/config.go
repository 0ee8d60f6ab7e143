package ports

import (
	"fmt"
	"time"
)

// Home names the folders that hold a user's configuration, keys and data.
type Home struct {
	ConfigDir string `json:"config_dir"` // config.json and keys
	DataDir   string `json:"data_dir"`   // SQLite files
}

// Config is config.json, with the defaults and the environment applied.
type Config struct {
	Database   Databases        `json:"database"`
	Relay      RelayConfig      `json:"relay"`
	Retention  RetentionConfig  `json:"retention,omitzero"`
	Capture    CaptureConfig    `json:"capture,omitzero"`
	Extraction ExtractionConfig `json:"extraction,omitzero"`
}

// Databases lists every database that this configuration names.
type Databases struct {
	Local DatabaseConfig `json:"local"`
	Relay RelayDatabases `json:"relay"`
	// Personal is zero unless this device hosts a personal relay.
	Personal DatabaseConfig `json:"-"`
}

// RelayDatabases is a relay's layout.
type RelayDatabases struct {
	Control DatabaseConfig `json:"control"`
	Shards  []ShardConfig  `json:"shards,omitempty"`
}

// DatabaseConfig says how to reach one database.
type DatabaseConfig struct {
	URL         DatabaseURL `json:"url"`
	MaxConns    int         `json:"max_conns,omitempty"` // 0 is the driver's default
	Replication Replication `json:"replication,omitempty"`
	// Patroni lists the base URLs of the agents' REST APIs, where they are not on
	// the URL's hosts at the usual port.
	Patroni []string `json:"patroni,omitempty"`
}

// ShardName is the name under which a relay knows one of its databases.
type ShardName string

// ControlShard is the control database, which also holds pools and nonces.
const ControlShard ShardName = "control"

// ShardConfig is a relay database beside control.
type ShardConfig struct {
	Name  ShardName `json:"name"`
	Roles []Role    `json:"roles"`
	DatabaseConfig
}

// RelayConfig holds the settings of `serve remote`.
type RelayConfig struct {
	Listen    string       `json:"listen"`
	PublicURL string       `json:"public_url,omitempty"`
	TLS       TLSConfig    `json:"tls,omitzero"`
	RateLimit RateLimit    `json:"rate_limit"`
	Backup    BackupConfig `json:"backup,omitzero"`
	// MetricsListen is where Prometheus scrapes the process, or "" for nowhere.
	MetricsListen string `json:"metrics_listen,omitempty"`
	// MaxConnections bounds the devices' connections to the process; 0 is the default.
	MaxConnections int `json:"max_connections,omitempty"`
	// NodeName is the process's stable name among the relay's others.
	NodeName NodeName `json:"node_name,omitempty"`
	// NodeTimeout bounds how long a silent connection keeps its node alive.
	NodeTimeout Duration `json:"node_timeout"`
}

// Duration is written like "10s" or "24h".
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf(`%.40q is not a duration such as "10s" or "24h"`, text)
	}
	*d = Duration(parsed)
	return nil
}

// TLSConfig names a PEM certificate chain and its key.
type TLSConfig struct {
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// RateLimit is the token bucket that each device gets from each relay process.
type RateLimit struct {
	Burst     int     `json:"burst"`
	PerSecond float64 `json:"per_second"`
}

// BackupConfig schedules a relay's backups.
type BackupConfig struct {
	Dir   string `json:"dir"`
	Every string `json:"every"`
	Keep  int    `json:"keep"`
}

// Period returns Every, or 0 if that is no duration.
func (c BackupConfig) Period() time.Duration {
	period, _ := time.ParseDuration(c.Every)
	return period
}

// CaptureConfig lists, as glob patterns, what is never captured.
type CaptureConfig struct {
	ExcludeProjects []string `json:"exclude_projects,omitempty"`
	ExcludePaths    []string `json:"exclude_paths,omitempty"`
}

// RetentionConfig limits how long captured content is kept.
type RetentionConfig struct {
	EventPayloadDays int `json:"event_payload_days"`
}
