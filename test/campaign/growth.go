package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/ports"
)

// A gauge is one figure of a process, a database or a table.
type gauge struct {
	subject string
	promise check
}

type readings map[gauge]int

// gauges are read by one goroutine at a time.
type gauges struct{ baseline, peak readings }

var units = map[check]string{memory: "MiB", goroutines: "goroutines", descriptors: "files", connections: "connections", tableRows: "rows", tableBytes: "KiB"}

// content is not a promise, but the KiB in a table's rows.
const content check = "content"

// read takes what it can: during a fault, not all is there.
func (c *campaign) read(ctx context.Context) (readings, error) {
	now := readings{}
	var err error
	for _, r := range c.relays {
		err = errors.Join(err, r.read(ctx, now))
	}
	first := c.seats[0].Load()
	err = errors.Join(err, now.readProcess(first.name, first.serving.Pid))
	for _, database := range databases {
		err = errors.Join(err, c.connected(ctx, database, func(ctx context.Context, conn *pgx.Conn) error { return now.readDatabase(ctx, database, conn) }))
	}
	for g, value := range now {
		c.gauges.peak[g] = max(c.gauges.peak[g], value)
	}
	return now, err
}

func (r *relay) read(ctx context.Context, into readings) error {
	wasStruck := r.struck.watch()
	id, err := r.ProcessID(tarn)
	if err != nil {
		r.require(orderly, wasStruck(), "%s has ended by itself: %s", r.name, r.Log(tarn))
		return err
	}
	if err := into.readProcess(r.name, id); err != nil {
		return err
	}
	metrics, err := get(ctx, "http://"+r.Address+metricsPort+"/metrics")
	if err == nil {
		into[gauge{r.name, goroutines}], err = figure(metrics, `\ngo_goroutines (\d+)`)
	}
	return err
}

func figure(text, pattern string) (int, error) {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("there is no %s", pattern)
	}
	return strconv.Atoi(match[1])
}

func (r readings) readProcess(name string, id int) error {
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", id))
	files, filesErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", id))
	kib, err := figure(string(status), `RssAnon:\s*(\d+)`)
	if err := errors.Join(statusErr, filesErr, err); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r[gauge{name, memory}], r[gauge{name, descriptors}] = kib/1024, len(files)
	return nil
}

func (r readings) readDatabase(ctx context.Context, database string, conn *pgx.Conn) error {
	var sessions int
	var tables []string
	if err := conn.QueryRow(ctx, `SELECT (SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND usename = user),
		array_agg(relid::regclass::text) FROM pg_stat_user_tables`).Scan(&sessions, &tables); err != nil {
		return err
	}
	r[gauge{database, connections}] = sessions
	for _, table := range tables {
		var rows, inRows, onDisk int
		query := fmt.Sprintf("SELECT count(*), coalesce(sum(pg_column_size(t.*)), 0) / 1024, pg_total_relation_size('%[1]s') / 1024 FROM %[1]s t", table)
		if err := conn.QueryRow(ctx, query).Scan(&rows, &inRows, &onDisk); err != nil {
			return err
		}
		subject := database + "." + table
		r[gauge{subject, tableRows}], r[gauge{subject, content}], r[gauge{subject, tableBytes}] = rows, inRows, onDisk
	}
	return nil
}

// String gives each process, and each database with the sum of its tables.
func (r readings) String() string {
	sums, lines := readings{}, map[string]string{}
	for g, value := range r {
		if !strings.HasPrefix(g.subject, "device") {
			g.subject, _, _ = strings.Cut(g.subject, ".")
		}
		sums[g] += value
	}
	for _, promise := range checks {
		for g, value := range sums {
			if g.promise == promise {
				lines[g.subject] += fmt.Sprintf(" %d %s", value, units[promise])
			}
		}
	}
	return strings.Join(ports.Map(slices.Sorted(maps.Keys(lines)), func(subject string) string { return subject + lines[subject] }), "; ")
}

func (c *campaign) takeBaseline(ctx context.Context) error {
	c.gauges.peak = readings{}
	return await(ctx, func() (err error) {
		if c.gauges.baseline, err = c.read(ctx); err == nil {
			c.notef("gauges: %s", c.gauges.baseline)
		}
		return err
	})
}

func (c *campaign) sample(ctx context.Context, _ dice) error {
	now, _ := c.read(ctx)
	c.notef("gauges: %s", now)
	return nil
}

// allowance is the most that a gauge may show once the load has ended.
func (c *campaign) allowance(g gauge) int {
	const pooled = maxConns + 6 // with probes, health checks, the lease and the listener
	switch before := c.gauges.baseline[g]; g.promise {
	case memory:
		return before + 24
	case goroutines:
		return before + 30
	case descriptors:
		return before + len(databases)*maxConns
	case connections:
		return relayCount * pooled
	case tableBytes:
		// Indexes, and dead rows until the next vacuum.
		return 4096 + 8*c.gauges.peak[gauge{g.subject, content}]
	default:
		_, table, _ := strings.Cut(g.subject, ".")
		return c.gauges.baseline[g] + c.explainedRows(table)
	}
}

// explainedRows is how many rows the load can have added to a table.
func (c *campaign) explainedRows(table string) int {
	requests := func(span time.Duration, method, path string) (count int) {
		for _, r := range c.front.since(time.Now().Add(-span)) {
			if strings.HasPrefix(r.Method, method) && strings.Contains(r.Path, path) {
				count++
			}
		}
		return count
	}
	ever := time.Since(c.began)
	moves := c.counted(movesOrdered) * (poolCount + 2)
	switch table {
	case "nonces":
		// A nonce's window, and the minutes until it is pruned.
		return requests(8*time.Minute, "", "")
	case "records":
		return c.counted(memoriesBegun)
	case "chain_entries", "devices":
		return requests(ever, "POST", "/chain")
	case "offers":
		return requests(ever, "PUT", "/offers/")
	case "traffic":
		return int(time.Since(c.began).Minutes()) + 2
	case "buckets":
		return ports.BucketCount
	case "moves", "jobs":
		return moves
	default:
		return poolCount
	}
}

// checkGrowth gives what is still ending or being pruned some minutes.
func (c *campaign) checkGrowth(ctx context.Context) error {
	c.front.client.CloseIdleConnections()
	var now readings
	var excess []gauge
	began := time.Now()
	if err := await(ctx, func() (err error) {
		if now, err = c.read(ctx); err != nil {
			c.notef("cannot read every gauge: %.300v", err)
			return err
		}
		excess = slices.DeleteFunc(slices.Collect(maps.Keys(now)), func(g gauge) bool { return g.promise == content || now[g] <= c.allowance(g) })
		return unless(len(excess) == 0 || c.Sabotage || time.Since(began) > 3*time.Minute, "still too high: %v", excess)
	}); err != nil {
		return err
	}
	fmt.Printf("\n%-28s %-12s %8s %8s %8s %8s\n", "", "", "first", "peak", "last", "allowed")
	for _, promise := range checks {
		for _, g := range slices.SortedFunc(maps.Keys(now), func(a, b gauge) int { return strings.Compare(a.subject, b.subject) }) {
			if g.promise == promise && (c.gauges.peak[g] != c.gauges.baseline[g] || !strings.Contains(g.subject, ".")) {
				fmt.Printf("%-28s %-12s %8d %8d %8d %8d\n", g.subject, units[promise], c.gauges.baseline[g], c.gauges.peak[g], now[g], c.allowance(g))
			}
		}
	}
	fmt.Println()
	for _, g := range excess {
		c.require(g.promise, false, "%s has %d %s, of %d allowed", g.subject, now[g], units[g.promise], c.allowance(g))
	}
	return nil
}

// Events that explain rows.
const (
	movesOrdered  = "moves ordered"
	memoriesBegun = "memories begun"
)
