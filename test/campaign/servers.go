package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/test/patronitest"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// The databases. control and near share the first cluster, and far has the second.
const (
	control = "control"
	near    = "near"
	far     = "far"
)

var (
	shards    = []string{near, far}
	databases = []string{control, near, far}
)

const (
	relayCount  = 3
	maxConns    = 8
	metricsPort = ":7422"
)

type cluster struct {
	*patronitest.Cluster
	name string
}

// startClusters takes the oldest PostgreSQL for one, and the newest for the other.
func (c *campaign) startClusters(ctx context.Context) error {
	installations, err := testdb.Installations()
	if err != nil {
		return err
	}
	c.clusters = []*cluster{{name: near}, {name: far}}
	var group errgroup.Group
	for i, cl := range c.clusters {
		installation, dir := installations[i*(len(installations)-1)], c.path("clusters", cl.name)
		c.notef("starting the cluster %s, on PostgreSQL %d", cl.name, installation.Version)
		group.Go(func() (err error) {
			for node := 1; node <= 3; node++ {
				if _, err := mountDisk(filepath.Join(dir, fmt.Sprint("tarn-db-", node))); err != nil {
					return err
				}
			}
			cl.Cluster, err = patronitest.Start(ctx, patronitest.Options{Tarn: c.binary(), Bin: installation.Bin, Dir: dir, Partitionable: true, Thrifty: true})
			return err
		})
	}
	err = group.Wait()
	for _, cl := range c.clusters {
		if cl.Cluster != nil {
			c.onClose(cl.Close)
		}
	}
	if err != nil {
		return err
	}
	first := c.clusters[0]
	leader, err := patronitest.Leader(ctx, first.Nodes...)
	if err != nil {
		return err
	}
	if err := leader.Spawn(filepath.Join(first.Bin, "psql"), "-c", "CREATE DATABASE near OWNER tarn", leader.SuperuserURL()); err != nil {
		return err
	}
	return await(ctx, func() error { return c.sql(ctx, near, "SELECT") })
}

func (c *campaign) url(database string) string {
	first := c.clusters[0].URL
	return map[string]string{control: first, near: strings.TrimSuffix(first, "tarn") + near, far: c.clusters[1].URL}[database]
}

// connected gives work a connection to a database's primary, for a limited time.
func (c *campaign) connected(ctx context.Context, database string, work func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, err := patronitest.Connect(ctx, c.url(database))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return work(ctx, conn)
}

// sql runs a statement, and scans its one row if there are targets.
func (c *campaign) sql(ctx context.Context, database, statement string, targets ...any) error {
	return c.connected(ctx, database, func(ctx context.Context, conn *pgx.Conn) error {
		if len(targets) > 0 {
			return conn.QueryRow(ctx, statement).Scan(targets...)
		}
		_, err := conn.Exec(ctx, statement)
		return err
	})
}

// A relay is `tarn serve remote` on a host of its own.
type relay struct {
	*patronitest.Host
	*home
	struck spell
}

// The rate limit is out of reach, since the replays count towards it.
const relayConfig = `{"database": {"relay": {"control": {"url": %[1]q, "max_conns": %[4]d}, "shards": [
	{"name": "near", "roles": ["pool", "replay"], "url": %[2]q, "max_conns": %[4]d},
	{"name": "far", "roles": ["pool", "replay"], "url": %[3]q, "max_conns": %[4]d}]}},
	"relay": {"backup": {"dir": %[5]q, "every": %[6]q, "keep": 2}, "rate_limit": {"burst": 100000, "per_second": 100000}}}`

func (c *campaign) newRelayHome(name string, mishaps int) (*home, error) {
	h, err := c.newHome(name, mishaps)
	if err != nil {
		return nil, err
	}
	config := fmt.Appendf(nil, relayConfig, c.url(control), c.url(near), c.url(far), maxConns, h.backupFolder(), backupPeriod)
	return h, os.WriteFile(filepath.Join(string(h.disk), "config.json"), config, 0o600)
}

func (c *campaign) startRelays(ctx context.Context) (err error) {
	if c.operator, err = c.newRelayHome("operator", 40); err != nil {
		return err
	}
	if c.archivist, err = c.newRelayHome("archivist", 40); err != nil {
		return err
	}
	if err := c.operator.insist(ctx, c.dice("setup"), call{verb: "shard register", args: shards}); err != nil {
		return err
	}
	for i := range relayCount {
		r := &relay{}
		if r.home, err = c.newRelayHome(fmt.Sprint("relay-", i+1), 0); err != nil {
			return err
		}
		if r.Host, err = patronitest.NewHost(string(r.disk), 11+i, c.clusters[0].Cluster, c.clusters[1].Cluster); err != nil {
			return err
		}
		c.onClose(r.Close)
		// By default a relay lets garbage grow to eight times its heap, which would hide a leak.
		if err := errors.Join(r.Export("GOGC=100"), r.start(ctx)); err != nil {
			return err
		}
		c.relays = append(c.relays, r)
	}
	return c.startFront()
}

func (r *relay) origin() string { return "http://" + r.Address + ":7420" }

// start acts as a supervisor would: a relay may refuse to start while control is down.
func (r *relay) start(ctx context.Context) error {
	return await(ctx, func() error {
		if _, err := r.ProcessID(tarn); err != nil {
			return errors.Join(err, r.Spawn(r.binary(), "serve", "remote", "--listen", r.Address+":7420", "--metrics-listen", r.Address+metricsPort, "--name", r.name))
		}
		_, err := get(ctx, r.origin()+"/healthz")
		return err
	})
}

var probes = &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := relaytest.Do(probes, request)
	return string(response.Body), err
}

// checkLogs looks for what no fault excuses in the servers' logs.
func (c *campaign) checkLogs() error {
	paths, err := filepath.Glob(c.path("homes", "*", "tarn.log"))
	for _, path := range paths {
		log, failure := os.ReadFile(path)
		err = errors.Join(err, failure)
		for line := range strings.Lines(string(log)) {
			alarming := strings.Contains(line, `"level":"ERROR"`) || strings.Contains(line, "panic") || strings.HasPrefix(line, "fatal error")
			c.require(orderly, !alarming, "%s logged %s", filepath.Base(filepath.Dir(path)), line)
		}
	}
	return err
}
