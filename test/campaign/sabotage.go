package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/tarnmem/tarn/test/patronitest"
)

// sabotage does behind tarn's back what each check is there to find.
func (c *campaign) sabotage(ctx context.Context) error {
	c.notef("sabotage")
	return errors.Join(c.sabotageLog(ctx), c.sabotageDevices(ctx), c.sabotageTables(ctx), c.sabotageRelay(ctx), c.sabotageBackup())
}

// sabotageLog rolls one pool back, so that its owner heals it, and makes a gap in another.
func (c *campaign) sabotageLog(ctx context.Context) (err error) {
	rolledBack, holed := c.pools[poolCount-1], c.pools[0]
	for _, shard := range shards {
		err = errors.Join(err, c.sql(ctx, shard, fmt.Sprintf(`DELETE FROM records WHERE pool = %[1]s OR pool = %[2]s AND seq = 1;
			UPDATE pools SET last_seq = 0, digest = decode(repeat('00', 32), 'hex') WHERE id = %[1]s`, bytea(rolledBack.id), bytea(holed.id))))
	}
	return errors.Join(err, rolledBack.owner.sync(ctx, c.dice("sabotage")))
}

func (c *campaign) sabotageDevices(ctx context.Context) error {
	v, d := c.pools[poolCount-1].owner, c.dice("sabotage")
	stranger := c.pools[slices.IndexFunc(c.pools, func(p *pool) bool { return p.owner != v })]
	_ = v.try(ctx, d, call{verb: "pool leave", args: []string{"no-such-pool"}})
	return errors.Join(
		v.try(ctx, d, call{verb: "remember", args: []string{stranger.name + "/planted"}}),
		v.sql(ctx, `UPDATE memories SET body = CAST('lost' AS BLOB) WHERE seq = 1;
			INSERT INTO memory_receipts SELECT pool, randomblob(32), operation FROM memory_receipts LIMIT 1`))
}

func (c *campaign) sabotageTables(ctx context.Context) (err error) {
	for _, shard := range shards {
		err = errors.Join(err, c.sql(ctx, shard, "DELETE FROM nonces"))
	}
	for range relayCount * 2 * maxConns {
		conn, failure := patronitest.Connect(ctx, c.url(far))
		if failure != nil {
			return failure
		}
		c.onClose(func() error { return conn.Close(context.Background()) })
	}
	// Rows that nothing explains, and the space of many more.
	return errors.Join(err, c.sql(ctx, control, `ALTER TABLE pool_statistics SET (autovacuum_enabled = false);
		INSERT INTO pool_statistics SELECT sha256(int4send(i)), '', i, 0 FROM generate_series(1, 100000) i;
		DELETE FROM pool_statistics WHERE records > 1000`))
}

func (c *campaign) sabotageBackup() error {
	folder := c.relays[0].backupFolder()
	return errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "relay-cut-short.db"), []byte("SQLite format 3\x00"), 0o600))
}

// sabotageRelay leaves idle connections open, each of which costs a file, a goroutine and buffers.
func (c *campaign) sabotageRelay(ctx context.Context) error {
	for range 2000 {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.relays[0].Address+":7420")
		if err != nil {
			return err
		}
		c.onClose(conn.Close)
		if _, err := fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: relay\r\n\r\n"); err != nil {
			return err
		}
	}
	return nil
}
