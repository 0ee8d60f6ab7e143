package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/tarnmem/tarn/adapters/relayclient"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/patronitest"
)

type failoverSuite struct{}

var (
	deviceGap   = measure{"device_gap_ms", 0, median}
	firstCommit = measure{"first_commit_ms", 0, median}
	gapRatio    = measure{"ratio", 3, median}
	detection   = measure{"detection_ms", 0, median}
	promotion   = measure{"promotion_ms", 0, median}
	standbyWait = measure{"standby_ms", 0, median}
	reroute     = measure{"reroute_ms", 0, median}
	failedCalls = measure{"failed_calls", 0, median}
)

type fault struct {
	name   string
	strike func(context.Context, patronitest.Roles) error
}

var faults = []fault{
	{"switchover", func(ctx context.Context, roles patronitest.Roles) error { return roles.Switchover(ctx) }},
	{"kill", func(_ context.Context, roles patronitest.Roles) error { return roles.Leader.Kill(patronitest.Postgres) }},
	{"freeze", func(_ context.Context, roles patronitest.Roles) error { return roles.Leader.Freeze() }},
}

// failoverRun is one relay on one cluster, with a device that uses tarn's own client.
type failoverRun struct {
	*harness
	cluster  *patronitest.Cluster
	relay    *relay
	client   ports.Relay
	receipts []receipt
}

func (failoverSuite) Run(ctx context.Context, h *harness) (err error) {
	f := &failoverRun{harness: h}
	if err := f.start(ctx); err != nil {
		return err
	}
	rounds := cmp.Or(h.Rounds, scaled(h, 3, 1))
	for round := range rounds {
		for _, fault := range faults {
			progress("round %d of %d: %s", round+1, rounds, fault.name)
			if err := f.measure(ctx, fault); err != nil {
				return f.relay.explain(fmt.Errorf("%s: %w\n%s", fault.name, err, f.cluster.Logs()))
			}
		}
	}
	lost, err := f.countLost(ctx)
	if err != nil || lost > 0 {
		return errors.Join(fmt.Errorf("%d of %d acknowledged records are not at their sequences", lost, len(f.receipts)), err)
	}
	worst := 0.0
	for _, fault := range faults {
		worst = max(worst, median(h.report.rounds[fault.name][gapRatio.name]))
	}
	h.report.conclude("gap_vs_first_commit", worst, atMost(1.1))
	h.report.conclude("lost_records", float64(lost), atMost(0))
	return nil
}

func (f *failoverRun) start(ctx context.Context) error {
	if _, err := output(exec.CommandContext(ctx, filepath.Join(f.root, "test/external/patroni/install"))); err != nil {
		return err
	}
	installation, err := f.installPostgres(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(f.work, "patroni-")
	if err != nil {
		return err
	}
	progress("starting Patroni on PostgreSQL %d", installation.Version)
	if f.cluster, err = patronitest.Start(ctx, patronitest.Options{Tarn: f.Binary, Bin: installation.Bin, Dir: dir}); err != nil {
		return err
	}
	f.onClose(f.cluster.Close)
	p, err := newPool(1)
	if err != nil {
		return err
	}
	if f.relay, err = f.startRelayOn(ctx, ports.Postgres, ports.NewDatabaseURL(f.cluster.URL), p); err != nil {
		return err
	}
	f.client, err = relayclient.Dialer{}.Dial(ports.RelayAddress{URL: "http://" + f.relay.address}, p.writers[0].signer)
	return err
}

func (f *failoverRun) measure(ctx context.Context, fault fault) error {
	roles, err := f.cluster.Settle(ctx)
	if err != nil {
		return err
	}
	var seen sightings
	var watching sync.WaitGroup
	watch, stop := context.WithCancel(ctx)
	defer watching.Wait()
	defer stop()
	for _, n := range f.cluster.Nodes {
		watching.Go(func() { seen.pollHost(watch, n, n == roles.Leader) })
	}
	watching.Go(func() { seen.pollLease(watch, roles) })
	var failed int
	var writeErr error
	watching.Go(func() { failed, writeErr = f.write(watch, &seen) })

	if err := patronitest.Await(ctx, seen.steady); err != nil {
		return err
	}
	if err := fault.strike(ctx, roles); err != nil {
		return err
	}
	err = patronitest.Await(ctx, seen.resumed)
	stop()
	watching.Wait()
	if err := errors.Join(err, writeErr, roles.Leader.Thaw()); err != nil {
		return err
	}

	before, after := seen.deviceGap()
	observe := func(m measure, from, to time.Time) { f.report.observe(fault.name, m, to.Sub(from).Seconds()*1000) }
	observe(deviceGap, before, after)
	observe(firstCommit, seen.lastOldCommit, seen.firstNewCommit)
	f.report.observe(fault.name, gapRatio, after.Sub(before).Seconds()/seen.firstNewCommit.Sub(seen.lastOldCommit).Seconds())
	observe(detection, seen.lastOldCommit, seen.leased)
	observe(promotion, seen.leased, seen.promoted)
	observe(standbyWait, seen.promoted, seen.firstNewCommit)
	observe(reroute, seen.firstNewCommit, after)
	f.report.observe(fault.name, failedCalls, float64(failed))
	return nil
}

// write appends until ctx ends. A call that gives up is counted, and made again.
func (f *failoverRun) write(ctx context.Context, seen *sightings) (failed int, err error) {
	p := f.relay.pool
	for pause(ctx) {
		b, err := p.sealBatch(p.writers[0], 1, time.Now())
		if err != nil {
			return failed, err
		}
		sent := [][]byte{b.records[0].envelope}
		seqs, err := f.client.Append(ctx, p.id, sent)
		for ; err != nil; seqs, err = f.client.Append(ctx, p.id, sent) {
			if ctx.Err() != nil {
				return failed, nil
			} else if failed++; !ports.Classify(err).Kind.Retryable() {
				return failed, err
			}
		}
		seen.note(func(now time.Time) { seen.acknowledged = append(seen.acknowledged, now) })
		f.receipts = append(f.receipts, receipt{seqs[0], b.records[0].fingerprint})
	}
	return failed, nil
}

// countLost waits for the last old primary to rejoin, since that could lose records too.
func (f *failoverRun) countLost(ctx context.Context) (lost int, err error) {
	if _, err := f.cluster.Settle(ctx); err != nil {
		return 0, err
	}
	stored := map[receipt]bool{}
	err = f.relay.read(ctx, func(envelope []byte) error {
		stored[receipt{ports.Seq(len(stored) + 1), fingerprintOf(envelope)}] = true
		return nil
	})
	for _, r := range f.receipts {
		if !stored[r] {
			lost++
		}
	}
	return lost, err
}
