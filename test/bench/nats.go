package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tarnmem/tarn/ports"
)

const (
	natsStream  = "POOL"
	natsSubject = "pool"

	// Like a relay, the peer flushes a record before it acknowledges it.
	natsConfig = `listen: %q
jetstream {
  store_dir: %q
  sync_interval: always
}`
	natsStreamConfig = `{"name": %q, "subjects": [%q], "storage": "file", "num_replicas": 1,
		"duplicate_window": 120000000000, "allow_atomic": %t, "allow_direct": true}`
)

// A natsServer is the peer: one JetStream stream that deduplicates by message ID.
type natsServer struct{ *process }

// startNATS runs the version that .tools/go.mod pins. Atomic lets the stream
// take batches.
func (h *harness) startNATS(ctx context.Context, atomic bool) (natsServer, error) {
	binary, err := h.goCommand(ctx, "tool", "-modfile=.tools/go.mod", "-n", "nats-server")
	if err != nil {
		return natsServer{}, err
	}
	process, err := h.newProcess("nats")
	if err != nil {
		return natsServer{}, err
	}
	config := filepath.Join(process.dir, "nats.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, natsConfig, process.address, process.dir), 0o600); err != nil {
		return natsServer{}, err
	}
	command := exec.CommandContext(ctx, binary, "--config", config)
	command.Env = append(os.Environ(), "GOGC=400") // the peer, too, may trade memory for speed
	return natsServer{process}, process.start(ctx, command, func() error {
		conn, err := dialNATS(process.address)
		if err != nil {
			return err
		}
		defer conn.Close()
		conn.publish("$JS.API.STREAM.CREATE."+natsStream, true, nil, fmt.Appendf(nil, natsStreamConfig, natsStream, natsSubject, atomic))
		_, err = conn.acknowledgement()
		return err
	})
}

func (s natsServer) dial(int) (appender, error) { return dialNATS(s.address) }

// append publishes one message, or an atomic batch that only its last message
// waits for.
func (c *natsConn) append(b batch) ([]ports.Seq, error) {
	batchID := b.records[0].id[:]
	for i, r := range b.records {
		last := i == len(b.records)-1
		c.header = ports.Base32.AppendEncode(append(c.header[:0], "NATS/1.0\r\nNats-Msg-Id: "...), r.id[:])
		if len(b.records) > 1 {
			c.header = ports.Base32.AppendEncode(append(c.header, "\r\nNats-Batch-Id: "...), batchID)
			c.header = appendInt(append(c.header, "\r\nNats-Batch-Sequence: "...), i+1)
			if last {
				c.header = append(c.header, "\r\nNats-Batch-Commit: 1"...)
			}
		}
		c.header = append(c.header, "\r\n\r\n"...)
		c.publish(natsSubject, last, c.header, r.envelope)
	}
	last, err := c.acknowledgement()
	if err != nil {
		return nil, err
	}
	seqs := make([]ports.Seq, len(b.records))
	for i := range seqs {
		seqs[i] = last - ports.Seq(len(seqs)-1-i)
	}
	return seqs, nil
}

func (s natsServer) read(ctx context.Context, visit func([]byte) error) error {
	conn, err := dialNATS(s.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	for next := 1; ctx.Err() == nil; {
		conn.publish("$JS.API.DIRECT.GET."+natsStream, true, nil, fmt.Appendf(nil, `{"seq": %d, "batch": 1000, "next_by_subj": %q}`, next, natsSubject))
		status, payload, err := conn.reply()
		for ; err == nil && status == ""; status, payload, err = conn.reply() {
			if err := visit(payload); err != nil {
				return err
			}
			next++
		}
		if err != nil || status != natsEndOfBatch {
			return err // the ledger knows whether that was all
		}
	}
	return ctx.Err()
}

func (s natsServer) finish(context.Context) (float64, error) {
	peak, err := peakMiB(s.command)
	return peak, errors.Join(err, s.remove())
}
