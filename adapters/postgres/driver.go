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
	goodbyeTimeout        = time.Second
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
	db := &database{
		url: options.URL, guard: options.Guard, idleLimit: relayIdleLimit,
		sockets: sockets{open: map[*socket]struct{}{}}, writers: writers{slots: writerSlots(config.MaxConns)},
	}
	if options.Plaintext {
		db.idleLimit = instanceIdleLimit
	}
	db.life, db.end = context.WithCancel(context.WithoutCancel(ctx))
	db.watch = newWatch(db, config.ConnConfig)
	db.supervise(config)
	single := config.Copy()
	single.MaxConns, single.MinConns, single.MinIdleConns = 1, 0, 0
	if db.pool, err = pgxpool.NewWithConfig(db.life, config); err == nil {
		db.barrier.pool, err = pgxpool.NewWithConfig(db.life, single)
	}
	if err != nil {
		return nil, ports.ErrConfig.Withf("cannot use %s", options.URL).Wrap(err)
	}
	return db, nil
}

// supervise keeps a pool's connections on the primary.
func (db *database) supervise(config *pgxpool.Config) {
	config.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
		target, err := db.watch.target()
		if err == nil {
			db.sockets.attach(&config.Config, &session{host: target})
		}
		return err
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		return db.prepareSession(ctx, conn)
	}
	config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
		target, err := db.watch.target()
		s := sessionOf(conn)
		return s.host == target && !s.severed.Load(), err
	}
	// A connection that died idle fails its first statement, which is repeated.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	// pgx would wait 15 s for a silent server's goodbye, in one of the pool's places.
	config.BeforeClose = func(conn *pgx.Conn) { time.AfterFunc(goodbyeTimeout, sessionOf(conn).sever) }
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
	for _, attempt := range attemptsOf(config) {
		address, _ := netip.ParseAddr(attempt.Host)
		local := strings.HasPrefix(attempt.Host, "/") || attempt.Host == "localhost" || address.IsLoopback()
		if !local && (attempt.TLSConfig == nil || attempt.TLSConfig.InsecureSkipVerify) {
			return false
		}
	}
	return true
}

const oldestServer = 150000

func (db *database) prepareSession(ctx context.Context, conn *pgx.Conn) error {
	var backend uint32
	var version int
	var encoding, schema string
	var on server
	var synchronous bool
	row := conn.QueryRow(ctx, sessionSetup, pgx.QueryExecModeExec, db.idleLimit)
	if err := row.Scan(&backend, &version, &encoding, &schema, &on.system, &on.started, &synchronous, nil); err != nil {
		return err
	}
	s := sessionOf(conn)
	if !s.probing {
		s.number = db.sessions.Add(1)
		db.synchronous.Store(synchronous)
	}
	s.server.Store(&on)
	if version < oldestServer {
		return ports.ErrConfig.Withf("the server runs PostgreSQL %d", version/10000).WithHint("use PostgreSQL 15 or newer")
	}
	if strings.HasPrefix(encoding, "EUC_") || encoding == "MULE_INTERNAL" {
		return ports.ErrConfig.Withf("the database's encoding is %s, which refuses UTF-8", encoding).
			WithHint("use a database made with CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0")
	}
	if schema == "" {
		user := pgx.Identifier{conn.Config().User}.Sanitize()
		return ports.ErrConfig.Withf("the search_path names no schema that exists and that user %s may use", user).
			WithHint("have the database's owner run CREATE SCHEMA name AUTHORIZATION %s, or GRANT USAGE, CREATE ON SCHEMA name TO %[1]s", user)
	}
	return db.refusePooler(ctx, conn, backend)
}
