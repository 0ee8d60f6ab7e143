// Package postgres stores every role in a PostgreSQL schema.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tarnmem/tarn/ports"
)

const (
	defaultMaxConns       = 16
	defaultConnectTimeout = 3 * time.Second
	// How long a frozen process keeps its transaction's locks. A relay's stop
	// every other process.
	instanceIdleLimit = "30s"
	relayIdleLimit    = "10s"
)

// Driver opens postgres:// and postgresql:// URLs.
type Driver struct{}

// Schemes implements [ports.Driver].
func (Driver) Schemes() []string { return []string{"postgres", "postgresql"} }

// Open implements [ports.Driver].
func (Driver) Open(ctx context.Context, options ports.OpenOptions) (ports.Database, error) {
	config, err := parseURL(options.URL)
	if err != nil {
		return nil, err
	}
	if options.Plaintext && !verifiesRemoteHosts(&config.ConnConfig.Config) {
		return nil, ports.ErrConfig.Withf("%s would carry readable memories to a server that it does not verify", options.URL).
			WithHint("add sslmode=verify-full to the URL, and sslrootcert=FILE unless the system trusts the server's CA")
	}
	config.MaxConns = int32(cmp.Or(options.MaxConns, defaultMaxConns))
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, defaultConnectTimeout)
	parameters := config.ConnConfig.RuntimeParams
	parameters["application_name"] = cmp.Or(parameters["application_name"], "tarn")
	all := &sockets{open: map[*socket]struct{}{}}
	config.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
		all.attach(&config.Config)
		return nil
	}
	idleLimit := relayIdleLimit
	if options.Plaintext {
		idleLimit = instanceIdleLimit
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { return prepareSession(ctx, conn, idleLimit) }
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, ports.ErrConfig.Withf("cannot use %s", options.URL).Wrap(err)
	}
	db := &database{url: options.URL, pool: pool, writers: newWriters(int(config.MaxConns))}
	db.life, db.end = context.WithCancel(context.WithoutCancel(ctx))
	return db, nil
}

// An unescaped '/', '?', '#' or '@' in a password would turn the rest of it
// into a host or database name, which errors repeat.
var unescapedPassword = regexp.MustCompile(`(?s)://[^:]*:.*[/?#@].*@`)

func parseURL(url ports.DatabaseURL) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url.Reveal())
	if err == nil && !unescapedPassword.MatchString(url.Reveal()) {
		return config, nil
	}
	if missing, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, ports.ErrConfig.Withf("cannot use %s", url).Wrap(missing)
	}
	// The parser's own message may quote the password.
	return nil, ports.ErrConfig.Withf("%s is not a PostgreSQL URL", url).
		WithHint("write postgres://user:password@host:port/database?sslmode=MODE, and percent-encode / ? # @ and %% in its parts")
}

// verifiesRemoteHosts reports whether every attempt that config may make
// either stays on this machine or checks the server's certificate and name.
func verifiesRemoteHosts(config *pgconn.Config) bool {
	first := &pgconn.FallbackConfig{Host: config.Host, TLSConfig: config.TLSConfig}
	for _, attempt := range append([]*pgconn.FallbackConfig{first}, config.Fallbacks...) {
		address, _ := netip.ParseAddr(attempt.Host)
		local := strings.HasPrefix(attempt.Host, "/") || attempt.Host == "localhost" || address.IsLoopback()
		if !local && (attempt.TLSConfig == nil || attempt.TLSConfig.InsecureSkipVerify) {
			return false
		}
	}
	return true
}

const oldestServer = 150000

func prepareSession(ctx context.Context, conn *pgx.Conn, idleLimit string) error {
	var version int
	var schema string
	if err := conn.QueryRow(ctx, sessionSetup, pgx.QueryExecModeExec, idleLimit).Scan(&version, &schema, nil); err != nil {
		return err
	}
	if version < oldestServer {
		return ports.ErrConfig.Withf("the server runs PostgreSQL %d", version/10000).WithHint("use PostgreSQL 15 or newer")
	}
	if schema == "" {
		user := pgx.Identifier{conn.Config().User}.Sanitize()
		return ports.ErrConfig.Withf("the search_path names no schema that exists and that user %s may use", user).
			WithHint("have the database's owner run CREATE SCHEMA name AUTHORIZATION %s, or GRANT USAGE, CREATE ON SCHEMA name TO %[1]s", user)
	}
	return nil
}
