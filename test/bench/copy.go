package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

type copySuite struct{}

// A stock is a stopped SQLite relay with so many records.
type stock struct {
	*relay
	name    string
	records int64
}

func (copySuite) Run(ctx context.Context, h *harness) error {
	large, err := h.stockRelay(ctx, "large", h.stored())
	if err != nil {
		return err
	}
	small, err := h.stockRelay(ctx, "small", h.stored()/10)
	if err != nil {
		return err
	}
	rows := filepath.Join(h.work, "records.copy")
	if err := large.dumpRecords(ctx, rows); err != nil {
		return err
	}
	for round := range h.rounds() {
		progress("round %d", round+1)
		for _, step := range inTurn(round, []func() error{
			func() error { return large.copyBare(ctx, rows) },
			func() error { return errors.Join(large.transfer(ctx, nil), small.transfer(ctx, nil)) },
			func() error { return errors.Join(large.backUp(ctx), small.backUp(ctx)) },
		}) {
			if err := step(); err != nil {
				return err
			}
		}
	}
	growth := func(row string) float64 { return h.report.quotient(peakMemory, row+"_large", row+"_small") }
	h.report.conclude("transfer_vs_copy", h.report.quotient(seconds, "transfer_large", "copy"), atMost(3))
	h.report.conclude("memory_large_vs_small", max(growth("transfer"), growth("backup"), growth("restore")), atMost(1.5))
	return nil
}

func (h *harness) stockRelay(ctx context.Context, name string, records int) (stock, error) {
	p, err := newPool(bulk.clients)
	if err != nil {
		return stock{}, err
	}
	r, err := h.startRelay(ctx, ports.SQLite, p)
	if err != nil {
		return stock{}, err
	}
	progress("storing %d records", records)
	if err := errors.Join(p.fill(ctx, records, &ledger{log: r}), r.command.Process.Signal(syscall.SIGTERM)); err != nil {
		return stock{}, err
	}
	<-r.exited
	return stock{r, name, int64(records)}, nil
}

// withTarget lends work an empty database.
func (s stock) withTarget(ctx context.Context, work func(ports.DatabaseURL) error) error {
	target, err := s.harness.createDatabase(ctx)
	if err != nil {
		return err
	}
	return errors.Join(work(target), s.harness.dropDatabase(ctx, target))
}

// transfer counts the target's records itself. It is observed unless then is set.
func (s stock) transfer(ctx context.Context, then func(*pgx.Conn) error) error {
	return s.withTarget(ctx, func(target ports.DatabaseURL) error {
		reported, err := s.time(ctx, "transfer", then == nil, "transfer", "relay", "--to", target.Reveal())
		if err != nil {
			return err
		}
		return connected(ctx, target, func(conn *pgx.Conn) error {
			var stored int64
			if err := conn.QueryRow(ctx, "SELECT count(*) FROM records").Scan(&stored); err != nil || stored != reported {
				return errors.Join(fmt.Errorf("the target has %d of %d records", stored, reported), err)
			} else if then != nil {
				return then(conn)
			}
			return nil
		})
	})
}

// dumpRecords writes the rows in COPY's binary format, which leaves the baseline
// nothing to do but send them.
func (s stock) dumpRecords(ctx context.Context, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(s.transfer(ctx, func(conn *pgx.Conn) error {
		_, err := conn.PgConn().CopyTo(ctx, file, "COPY records TO STDOUT (FORMAT binary)")
		return err
	}), file.Sync(), file.Close())
}

func (s stock) copyBare(ctx context.Context, rows string) error {
	file, err := os.Open(rows)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.withTarget(ctx, func(target ports.DatabaseURL) error {
		migration := s.harness.tarnAt(ctx, s.dir, "migrate", "up", "--relay")
		migration.Env = append(migration.Env, "TARN_RELAY_DATABASE_URL="+target.Reveal())
		if _, err := output(migration); err != nil {
			return err
		}
		return connected(ctx, target, func(conn *pgx.Conn) error {
			began := time.Now()
			_, err := conn.PgConn().CopyFrom(ctx, file, "COPY records FROM STDIN (FORMAT binary)")
			s.harness.report.observe("copy", seconds, time.Since(began).Seconds())
			return err
		})
	})
}

func (s stock) backUp(ctx context.Context) error {
	file := filepath.Join(s.dir, "backup.db")
	if _, err := s.time(ctx, "backup", true, "backup", "relay", file); err != nil {
		return err
	}
	return errors.Join(s.withTarget(ctx, func(target ports.DatabaseURL) error {
		_, err := s.time(ctx, "restore", true, "restore", "relay", file, "--to", target.Reveal())
		return err
	}), os.Remove(file))
}

// time runs a copy, and returns the records that it reports.
func (s stock) time(ctx context.Context, row string, observed bool, args ...string) (records int64, _ error) {
	command := s.tarn(ctx, append(args, "--json")...)
	var stdout bytes.Buffer
	command.Stdout, command.Stderr = &stdout, os.Stderr
	began := time.Now()
	peak, err := runWatchingMemory(command)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", command, err)
	}
	if observed {
		s.harness.report.observe(row+"_"+s.name, seconds, time.Since(began).Seconds())
		s.harness.report.observe(row+"_"+s.name, peakMemory, peak)
	}
	var report struct{ Tables []transfer.Table }
	err = json.Unmarshal(stdout.Bytes(), &report)
	for _, table := range report.Tables {
		if table.Name == "records" && table.Rows >= s.records {
			return table.Rows, nil
		}
	}
	return 0, errors.Join(fmt.Errorf("%s reports fewer than %d records: %s", command, s.records, &stdout), err)
}

func connected(ctx context.Context, database ports.DatabaseURL, work func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, database.Reveal())
	if err != nil {
		return err
	}
	return errors.Join(work(conn), conn.Close(ctx))
}
