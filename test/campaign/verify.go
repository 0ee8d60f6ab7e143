package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the devices' engine

	"github.com/tarnmem/tarn/ports"
)

func (v *device) sql(ctx context.Context, statement string, targets ...any) error {
	return sqlite(ctx, v.databaseFile()+"?_pragma=busy_timeout(60000)", statement, targets...)
}

// sqlite runs a statement behind tarn's back, and scans its one row if there are targets.
func sqlite(ctx context.Context, file, statement string, targets ...any) error {
	db, err := sql.Open("sqlite", "file:"+file)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	if len(targets) > 0 {
		return db.QueryRowContext(ctx, statement).Scan(targets...)
	}
	_, err = db.ExecContext(ctx, statement)
	return err
}

// exported returns the labels of the device's memories by their pool's name, in order.
func (v *device) exported(ctx context.Context) (map[string][]string, error) {
	output, err := v.command(ctx, "export", "--all-projects").Output()
	if err != nil {
		return nil, fmt.Errorf("%s: export: %w: %s", v.name, err, output)
	}
	labels := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		var memory struct{ Text string }
		if err := json.Unmarshal([]byte(line), &memory); err != nil {
			return nil, err
		}
		label, poolName := labelOf(memory.Text)
		labels[poolName] = append(labels[poolName], label)
	}
	for _, list := range labels {
		slices.Sort(list)
	}
	return labels, nil
}

func missingFrom(sorted, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(label string) bool {
		_, found := slices.BinarySearch(sorted, label)
		return found
	})
}

// A memory's ID is its text's hash, so a second delivery shows only below the surface.
const storedTwice = `SELECT
	(SELECT count(*) - count(DISTINCT memory) FROM memory_copies) + (SELECT count(*) - count(DISTINCT operation) FROM memory_receipts),
	(SELECT count(*) FROM replica_records WHERE standing <> 'applied') + (SELECT count(*) FROM replica_outbox),
	(SELECT group_concat(integrity_check) FROM pragma_integrity_check)`

func (c *campaign) checkMemories(ctx context.Context) error {
	atOwner := map[*pool][]string{}
	for _, v := range c.devices() { // owners first
		labels, err := v.exported(ctx)
		if err != nil {
			return err
		}
		for _, p := range c.pools {
			here := labels[p.name]
			if v == p.owner {
				atOwner[p] = here
				c.notef("%s has %d memories, of which %d were acknowledged", p.name, len(here), len(p.due))
				c.require(held, len(p.due) > 0, "nothing was acknowledged in %s", p.name)
			}
			if !slices.Contains(v.pools, p) {
				c.require(confined, len(here) == 0 || slices.Contains(v.former, p), "%s holds %v", v.name, here)
				continue
			}
			lost := missingFrom(here, p.due)
			c.require(held, len(lost) == 0, "%s lacks %v", v.name, lost)
			// What a killed command stored may count or not, but alike for all.
			c.require(held, slices.Equal(here, atOwner[p]), "%s lacks %v of the owner's, who lacks %v", v.name, missingFrom(here, atOwner[p]), missingFrom(atOwner[p], here))
		}
		var twice, stuck int
		var integrity string
		if err := v.sql(ctx, storedTwice, &twice, &stuck, &integrity); err != nil {
			return err
		}
		c.require(heldOnce, twice == 0, "%s has %d second copies", v.name, twice)
		c.require(held, stuck == 0 && integrity == "ok", "%s has %d records unsent or unapplied, and its file is %s", v.name, stuck, integrity)
	}
	return nil
}

// checkSequences compares each pool's log on the one shard that serves it with every member's.
func (c *campaign) checkSequences(ctx context.Context) error {
	for _, p := range c.pools {
		var shard, log string
		var last, highest int
		var envelopes [][]byte
		if err := await(ctx, func() error {
			if err := c.sql(ctx, control, "SELECT shard FROM pool_routes WHERE pool = "+bytea(p.id), &shard); err != nil {
				return err
			}
			return c.sql(ctx, shard, `SELECT (SELECT last_seq FROM pools WHERE id = `+bytea(p.id)+`), array_agg(envelope ORDER BY seq), coalesce(max(seq), 0),
				coalesce(string_agg(seq || upper(encode(id, 'hex')), ',' ORDER BY seq), '') FROM records WHERE seq > 0 AND pool = `+bytea(p.id), &last, &envelopes, &highest, &log)
		}); err != nil {
			return err
		}
		// A device sends again what it cannot pull, which would hide the loss.
		for seq, envelope := range c.front.acknowledged(p) {
			c.require(gapless, int(seq) <= len(envelopes) && bytes.Equal(envelopes[seq-1], envelope), "%s has lost the record that was acknowledged at %d", p.name, seq)
		}
		count := len(envelopes)
		c.require(gapless, count == last && highest == last, "%s on %s ends at %d, and has %d records up to %d", p.name, shard, last, count, highest)
		for _, v := range c.devices() {
			if !slices.Contains(v.pools, p) {
				continue
			}
			var own string
			if err := v.sql(ctx, fmt.Sprintf("SELECT coalesce(group_concat(seq || hex(id), ',' ORDER BY seq), '') FROM replica_records WHERE pool = x'%x'", p.id[:]), &own); err != nil {
				return err
			}
			c.require(gapless, own == log, "the log of %s on %s is not the relay's", p.name, v.name)
		}
	}
	return errors.Join(c.checkFences(ctx, "pool_routes", "pool", "pools", "id"), c.checkFences(ctx, "bucket_routes", "bucket", "buckets", "bucket"))
}

func bytea(id ports.PoolID) string { return fmt.Sprintf(`'\x%x'`, id[:]) }

// checkFences requires that the fence rows which serve are exactly the routes.
func (c *campaign) checkFences(ctx context.Context, routes, routeKey, fences, fenceKey string) error {
	return await(ctx, func() error {
		for _, shard := range databases {
			const list = "SELECT coalesce(string_agg(concat_ws(' ', %[1]s, generation), ', ' ORDER BY %[1]s), '') FROM %s WHERE %s"
			var routed, serving string
			if err := errors.Join(
				c.sql(ctx, control, fmt.Sprintf(list, routeKey, routes, "shard = '"+shard+"'"), &routed),
				c.sql(ctx, shard, fmt.Sprintf(list, fenceKey, fences, "serving"), &serving)); err != nil {
				return err
			}
			c.require(gapless, routed == serving, "%s serves other %s than are routed to it: %.200s, for %.200s", shard, fences, serving, routed)
		}
		return nil
	})
}
