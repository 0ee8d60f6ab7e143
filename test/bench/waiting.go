package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	// Each waits on a connection of its own. Five share a key, since enrolling
	// them all would take longer than the rest of the suite.
	waitingDevices  = 5000
	waitsPerKey     = 5
	waitingPools    = 10
	waitingLimitMiB = 512
)

func (h *harness) measureIdleAppend(r *relay) error {
	supply, err := r.pool.seal(shape{clients: 1, batch: 1}, idleAppends)
	if err != nil {
		return err
	}
	d, err := dialDevice(r.address, r.pool.writers[0].signer, r.incarnation)
	if err != nil {
		return err
	}
	defer d.Close()
	var latencies []float64
	for _, b := range supply[0] {
		began := time.Now()
		if _, err := (relayAppender{d, wire.AppendTarget(r.pool.id)}).append(b); err != nil {
			return err
		}
		latencies = append(latencies, time.Since(began).Seconds()*1000)
	}
	h.report.observe("idle_append", latencyP50, median(latencies))
	return nil
}

// measureWaiting fills a relay with waiting devices, and then wakes them all.
func (h *harness) measureWaiting(ctx context.Context) (err error) {
	pools := make([]*pool, waitingPools)
	var r *relay
	for i := range pools {
		if pools[i], err = newPool(waitingDevices / waitsPerKey / waitingPools); err != nil {
			return err
		}
		if i == 0 {
			r, err = h.startRelay(ctx, ports.SQLite, pools[i])
		} else {
			r.pool = pools[i]
			err = r.createPool(ctx)
		}
		if err != nil {
			return err
		}
	}
	var waiting errgroup.Group
	for _, p := range pools {
		for i := range len(p.writers) * waitsPerKey {
			d, err := dialDevice(r.address, p.writers[i/waitsPerKey].signer, r.incarnation)
			if err != nil {
				return err
			}
			waiting.Go(func() error { return errors.Join(awaitRecord(d, p), d.Close()) })
		}
	}
	if err := (ports.SystemClock{}).Sleep(ctx, 5*time.Second); err != nil {
		return err
	}
	began := time.Now()
	for _, r.pool = range pools {
		supply, err := r.pool.seal(shape{clients: 1, batch: 1}, 1)
		if err != nil {
			return err
		}
		writer, err := r.dial(0)
		if err != nil {
			return err
		}
		if _, err := writer.append(supply[0][0]); err != nil {
			return err
		}
	}
	if err := waiting.Wait(); err != nil {
		return r.explain(err)
	}
	h.report.observe("waiting_5000", seconds, time.Since(began).Seconds())
	peak, err := peakMiB(r.command)
	if h.report.observe("waiting_5000", peakMemory, peak); peak >= waitingLimitMiB {
		return fmt.Errorf("a relay with %d waiting devices used %.0f MiB", waitingDevices, peak)
	}
	return errors.Join(err, r.remove())
}

func awaitRecord(d *device, p *pool) error {
	target := wire.AwaitTarget(p.id, ports.Wait{Entries: int64(1 + len(p.writers)), Limit: wire.MaxWait})
	for {
		answer, err := d.call(target, wire.TypeBinary, nil)
		if err != nil {
			return err
		}
		if page, err := wire.ParsePage(answer); err != nil || len(page.Items) > 0 {
			return err
		}
	}
}
