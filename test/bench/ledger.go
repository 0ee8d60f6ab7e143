package main

import (
	"context"
	"fmt"
	"io"

	"github.com/tarnmem/tarn/ports"
)

// A recordLog is a running server's ordered log: a relay's pool, or the peer's
// stream.
type recordLog interface {
	// dial opens a client's own connection.
	dial(client int) (appender, error)
	// read visits every stored envelope, in the order of their sequences.
	read(ctx context.Context, visit func(envelope []byte) error) error
	// explain adds what the server logged to an error.
	explain(err error) error
	// finish stops the server, deletes its data, and returns its peak memory.
	finish(ctx context.Context) (mib float64, err error)
}

type appender interface {
	// append returns the sequences that the server acknowledged.
	append(b batch) ([]ports.Seq, error)
	io.Closer
}

// A ledger writes to a log, and remembers all that the log acknowledged.
type ledger struct {
	log      recordLog
	receipts []*[]receipt // a list for each connection, so that none takes a lock
}

type receipt struct {
	seq         ports.Seq
	fingerprint fingerprint
}

// write connects each client of the supply, and lets work send its requests.
func (l *ledger) write(supply [][]batch, work func([]sender) error) error {
	clients := make([]sender, len(supply))
	for c, batches := range supply {
		conn, err := l.log.dial(c)
		if err != nil {
			return l.log.explain(err)
		}
		defer conn.Close()
		receipts := make([]receipt, 0, len(batches)*len(batches[0].records))
		l.receipts = append(l.receipts, &receipts)
		clients[c] = func(i int) error {
			seqs, err := conn.append(batches[i])
			for r, seq := range seqs {
				receipts = append(receipts, receipt{seq, batches[i].records[r].fingerprint})
			}
			return err
		}
	}
	if err := work(clients); err != nil {
		return l.log.explain(err)
	}
	return nil
}

// verify fails unless the log holds exactly what it acknowledged, each record
// at its sequence.
func (l *ledger) verify(ctx context.Context) error {
	total := 0
	for _, receipts := range l.receipts {
		total += len(*receipts)
	}
	want := make([]receipt, total)
	for _, receipts := range l.receipts {
		for _, r := range *receipts {
			if r.seq < 1 || int(r.seq) > total || want[r.seq-1].seq != 0 {
				return fmt.Errorf("sequence %d was given twice or leaves a gap, among %d acknowledged records", r.seq, total)
			}
			want[r.seq-1] = r
		}
	}
	found := 0
	err := l.log.read(ctx, func(envelope []byte) error {
		if found++; found > total || fingerprintOf(envelope) != want[found-1].fingerprint {
			return fmt.Errorf("the record at sequence %d is not one that was acknowledged there", found)
		}
		return nil
	})
	if err == nil && found < total {
		return fmt.Errorf("%d records were acknowledged, and only %d are stored", total, found)
	}
	return err
}
