package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// Each backup by hand has the name of the one before, which is gone by then.
func (c *campaign) backupFile() string {
	return filepath.Join(string(c.archivist.disk), "manual", "relay.db")
}

// backUp is one step of the archivist.
func (c *campaign) backUp(ctx context.Context, d dice) error {
	if d.chance(15) {
		c.notef("fault: the backups' disk fills up")
		if err := c.archivist.fillDiskBut(d.IntN(200)); err != nil {
			return err
		}
		_, err := c.takeBackup(ctx, d)
		return errors.Join(err, c.archivist.freeDisk())
	}
	_, err := c.takeBackup(ctx, d)
	return err
}

func (c *campaign) takeBackup(ctx context.Context, d dice) (taken bool, err error) {
	file, heads := c.backupFile(), map[*pool]ports.Seq{}
	for _, p := range c.pools {
		for seq := range c.front.acknowledged(p) {
			heads[p] = max(heads[p], seq)
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return false, err
	}
	failure := c.archivist.try(ctx, d, call{verb: "backup relay", args: []string{file}})
	c.notef("backup relay: %s", outcome(failure))
	// One that is killed at its very end leaves a file too, which must be as good.
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		c.require(backedUp, failure != nil, "a backup succeeded, and left no file")
		return false, nil
	}
	c.verifyBackup(ctx, file, heads)
	return true, os.Remove(file)
}

// verifyBackup also requires each log to be whole up to its head.
func (c *campaign) verifyBackup(ctx context.Context, file string, heads map[*pool]ports.Seq) {
	output, err := c.operator.command(ctx, "backup", "verify", file).CombinedOutput()
	c.count("backups verified")
	c.require(backedUp, err == nil, "%s does not verify: %v: %s", file, err, output)
	for p, head := range heads {
		var count, highest ports.Seq
		err := sqlite(ctx, file+"?immutable=1", fmt.Sprintf("SELECT count(*), coalesce(max(seq), 0) FROM records WHERE pool = x'%x'", p.id[:]), &count, &highest)
		c.require(backedUp, err == nil && count == highest && highest >= head, "a backup has %d records of %s up to %d, after %d were acknowledged: %v", count, p.name, highest, head, err)
	}
}

// checkBackups takes a last one, and verifies those that the relays took on schedule.
func (c *campaign) checkBackups(ctx context.Context) error {
	d := c.dice("last backup")
	if err := await(ctx, func() error {
		taken, err := c.takeBackup(ctx, d)
		return errors.Join(err, unless(taken, "no backup succeeds"))
	}); err != nil {
		return err
	}
	left, err := os.ReadDir(filepath.Dir(c.backupFile()))
	c.require(backedUp, len(left) == 0, "backups have left %v behind", left)
	for _, r := range c.relays {
		// Frozen, it deletes none of them meanwhile.
		err = errors.Join(err, r.Freeze(tarn))
		files, _ := filepath.Glob(filepath.Join(r.backupFolder(), "relay-*.db"))
		for _, file := range files {
			c.verifyBackup(ctx, file, nil)
		}
		err = errors.Join(err, r.Thaw())
	}
	return err
}

const backupPeriod = 2 * time.Minute

func (h *home) backupFolder() string { return filepath.Join(string(h.disk), "scheduled") }
