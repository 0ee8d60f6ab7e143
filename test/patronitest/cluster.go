// Package patronitest runs what `tarn ha init` writes: three nodes of etcd,
// Patroni and PostgreSQL. It needs Linux, and test/external/patroni/install.
package patronitest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"go.yaml.in/yaml/v3"
)

const (
	pollEvery = 10 * time.Millisecond
	// patience bounds a wait, on a machine that may be very busy.
	patience = 3 * time.Minute
)

// Options say how to run a cluster.
type Options struct {
	Tarn string // the binary
	Bin  string // PostgreSQL's programs
	Dir  string // an empty folder, which the caller removes
	// Partitionable gives each node a network of its own, in place of a loopback
	// address. It needs [Isolate].
	Partitionable bool
	// Thrifty slows the heartbeats of etcd and Patroni, which are most of an idle cluster's work.
	Thrifty bool
}

// A Cluster is three nodes, whose processes end at Close, or when this process ends in any way.
type Cluster struct {
	Options
	Nodes []*Node
	// Home is a TARN_HOME with the config.json that `ha init` wrote.
	Home string
	// URL is the database's, as in that file.
	URL string

	subnet  string
	secrets struct {
		RestAPI    struct{ Authentication account }
		PostgreSQL struct {
			Authentication struct{ Superuser, Replication account }
		}
	}
}

type account struct{ Username, Password string }

// A Node is one machine of a cluster, with every program on its usual port.
type Node struct {
	machine
	Name, Address string
	cluster       *Cluster
}

var subnets atomic.Int32

// Start returns a settled cluster, whose first node leads.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{Options: options, Home: filepath.Join(options.Dir, "files")}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start the cluster: %w\n%s", err, c.Logs()), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	c.subnet = fmt.Sprintf("127.%d.%d", 1+rand.N(250), rand.N(250))
	if c.Partitionable {
		c.subnet = fmt.Sprintf("10.0.%d", subnets.Add(1))
	}
	command := []string{c.Tarn, "ha", "init", c.Home, "--bin-dir", c.Bin, "--data-dir", c.Dir}
	for i := 1; i <= 3; i++ {
		n := &Node{Name: fmt.Sprint("db-", i), Address: fmt.Sprint(c.subnet, ".", i), cluster: c}
		n.Dir = filepath.Join(c.Home, n.Name)
		c.Nodes, command = append(c.Nodes, n), append(command, "--node", n.Name+"="+n.Address)
	}
	if err := run("", command...); err != nil {
		return err
	}
	if err := c.readFiles(); err != nil {
		return err
	}
	for _, n := range c.Nodes {
		if err := errors.Join(n.economize(), n.boot(c.Partitionable)); err != nil {
			return err
		}
	}
	if c.Partitionable {
		if err := c.bridge(); err != nil {
			return err
		}
	}
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	if err := errors.Join(first.Start(Etcd), second.Start(Etcd), third.Start(Etcd)); err != nil {
		return err
	}
	// Patroni sleeps for seconds when it finds no etcd.
	if err := Await(ctx, func() error { return first.call(ctx, "GET", ":2379/v2/keys", "", nil) }); err != nil {
		return err
	}
	if err := first.Start(Patroni); err != nil {
		return err
	}
	if err := Await(ctx, func() error { return first.call(ctx, "GET", ":2379/v2/keys/service/tarn/initialize", "", nil) }); err != nil {
		return err
	}
	if err := errors.Join(second.Start(Patroni), third.Start(Patroni)); err != nil {
		return err
	}
	_, err := c.Settle(ctx)
	return err
}

func (c *Cluster) readFiles() error {
	var config struct {
		Database struct {
			Relay struct{ Control struct{ URL string } }
		}
	}
	forTarn, err := os.ReadFile(filepath.Join(c.Home, "config.json"))
	if err := errors.Join(err, json.Unmarshal(forTarn, &config)); err != nil {
		return err
	}
	c.URL = config.Database.Relay.Control.URL
	forPatroni, err := os.ReadFile(c.Nodes[0].PatroniFile())
	return errors.Join(err, yaml.Unmarshal(forPatroni, &c.secrets))
}

func (n *Node) economize() error {
	if !n.cluster.Thrifty {
		return nil
	}
	return errors.Join(
		run("", "sed", "-i", "$a heartbeat-interval: 600\\nelection-timeout: 3000", filepath.Join(n.Dir, "etcd.yml")),
		run("", "sed", "-i", "s/loop_wait: 1$/loop_wait: 4/", n.PatroniFile()))
}

// PatroniFile is the path of the node's patroni.yml.
func (n *Node) PatroniFile() string { return filepath.Join(n.Dir, "patroni.yml") }

// DataDir is the folder of the node's PostgreSQL.
func (n *Node) DataDir() string { return filepath.Join(n.cluster.Dir, "tarn-"+n.Name) }

// SuperuserURL reaches the database on this node alone. Only the nodes' own
// addresses may use it.
func (n *Node) SuperuserURL() string {
	return n.url(n.cluster.secrets.PostgreSQL.Authentication.Superuser)
}

// ReplicationURL is what a receiver of the node's WAL connects with.
func (n *Node) ReplicationURL() string {
	return n.url(n.cluster.secrets.PostgreSQL.Authentication.Replication)
}

func (n *Node) url(as account) string {
	return fmt.Sprintf("postgres://%s:%s@%s:5432/tarn?sslmode=disable&connect_timeout=3", as.Username, as.Password, n.Address)
}

// Start runs Etcd or Patroni, as `ha init` says to.
func (n *Node) Start(programs ...Program) (err error) {
	for _, program := range programs {
		args := map[Program][]string{Etcd: {"--config-file", "etcd.yml"}, Patroni: {"patroni.yml"}}[program]
		err = errors.Join(err, n.Spawn(string(program), args...))
	}
	return err
}

// Others returns every node but one.
func (c *Cluster) Others(but *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == but })
}

// Logs returns the end of each node's log of Patroni and PostgreSQL.
func (c *Cluster) Logs() (logs string) {
	for _, n := range c.Nodes {
		logs += fmt.Sprintf("== %s\n%s\n", n.Name, n.Log(Patroni))
	}
	return logs
}

// Close ends every process.
func (c *Cluster) Close() (err error) {
	for _, n := range c.Nodes {
		err = errors.Join(err, n.halt())
	}
	return err
}

// Connect reaches a URL's primary behind tarn's back.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	separator := "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	config, err := pgx.ParseConfig(url + separator + "target_session_attrs=primary&connect_timeout=3")
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	return pgx.ConnectConfig(ctx, config)
}

// Await polls for what another process is to bring about, and returns the last
// reason why it has not.
func Await(ctx context.Context, reached func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, reached() },
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, Multiplier: 1.1, MaxInterval: time.Second}), backoff.WithMaxElapsedTime(patience))
	return err
}
