package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	largeDevices = 256
	smallDevices = 10
	smallRecords = 1000
	idleAppends  = 300
)

// The rows of the report.
const (
	poolIdleRow   = "pool_idle_append"
	largeRow      = "pool_large"
	smallRow      = "pool_small"
	bucketIdleRow = "bucket_idle_append"
	bucketRow     = "bucket"
	allBucketsRow = "all_buckets"
)

var (
	// clientGap is the wait of the request that met the fence, or of an idle one.
	clientGap      = measure{"gap_ms", 2, median}
	moverPause     = measure{"mover_pause_ms", 2, median}
	longestWait    = measure{"max_ms", 1, median}
	moveSeconds    = measure{"move_seconds", 2, median}
	failedRequests = measure{"failed_requests", 0, sum}
)

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// moveSuite measures what one device, writing without a break, sees of moves.
type moveSuite struct {
	Only string `enum:"pools,buckets,both" default:"both" help:"Move pools, buckets or both."`
}

// Run is called by kong.
func (s *moveSuite) Run(ctx context.Context, h *harness) error {
	r := &h.report
	if s.Only != "pools" {
		if err := moveBuckets(ctx, h); err != nil {
			return err
		}
	}
	if s.Only != "buckets" {
		if err := movePools(ctx, h); err != nil {
			return err
		}
		r.conclude("pause_vs_append", r.quotient(clientGap, largeRow, poolIdleRow), atMost(20))
		r.conclude("pause_large_vs_small", r.quotient(clientGap, largeRow, smallRow), atMost(1.5))
	}
	if s.Only != "pools" {
		r.conclude("bucket_pause_vs_append", r.quotient(clientGap, bucketRow, bucketIdleRow), atMost(20))
	}
	failed := ports.Map(r.rows, func(row string) float64 { return sum(r.rounds[row][failedRequests.name]) })
	r.conclude("failed_requests", sum(failed), atMost(0))
	return nil
}

// movePools takes one large pool to and fro, so that each move but the first
// replaces an old copy. Each round has a new small pool, since writing grows it.
func movePools(ctx context.Context, h *harness) error {
	s, err := h.startShardedRelay(ctx, largeDevices)
	if err != nil {
		return err
	}
	small := make([]*ledger, h.rounds())
	for i := range small {
		if small[i], err = s.addPool(ctx, smallDevices, smallRecords); err != nil {
			return err
		}
	}
	progress("storing %d records", h.stored())
	if err := errors.Join(s.pool.fill(ctx, h.stored(), s.ledger), s.registerSecond(ctx), settleDatabase(ctx, s.replay)); err != nil {
		return err
	}
	if err := s.timeIdle(ctx, poolIdleRow); err != nil {
		return err
	}
	for round := range h.rounds() {
		runs := []moveRun{
			{smallRow, small[round], 0, []string{"pool", poolOf(small[round]).id.String(), secondShard}},
			{largeRow, s.ledger, 0, []string{"pool", s.pool.id.String(), inTurn(round, []string{secondShard, firstShard})[0]}},
		}
		for _, run := range inTurn(round, runs) {
			if err := s.timeMove(ctx, run); err != nil {
				return err
			}
		}
	}
	return s.retire(ctx, append(small, s.ledger)...)
}

// moveBuckets takes a writer's bucket off a full shard in each round, and at
// last all buckets.
func moveBuckets(ctx context.Context, h *harness) error {
	s, err := h.startShardedRelay(ctx, h.rounds()+1)
	if err != nil {
		return err
	}
	progress("storing %d nonces", h.stored())
	all := ports.AllBuckets.Set()
	if err := errors.Join(s.fillNonces(ctx, slices.Collect(all.All())), s.registerSecond(ctx), settleDatabase(ctx, s.replay)); err != nil {
		return err
	}
	if err := s.timeIdle(ctx, bucketIdleRow); err != nil {
		return err
	}
	for client := 1; client <= h.rounds(); client++ {
		bucket := fmt.Sprint(s.pool.writers[client].bucket())
		if err := s.timeMove(ctx, moveRun{bucketRow, s.ledger, client, []string{"bucket", bucket, secondShard}}); err != nil {
			return err
		}
		if _, err := output(s.tarn(ctx, "move", "bucket", bucket, firstShard)); err != nil {
			return err
		}
	}
	run := moveRun{allBucketsRow, s.ledger, 1, []string{"bucket", fmt.Sprint("0-", ports.AllBuckets.Last), secondShard}}
	if err := errors.Join(s.timeMove(ctx, run), s.checkNonces(ctx)); err != nil {
		return err
	}
	return s.retire(ctx, s.ledger)
}

// timeIdle measures the quickest append that the relay has: its nonce and its
// record are on one shard, and share a commit.
func (s *shardedRelay) timeIdle(ctx context.Context, row string) error {
	for range s.harness.rounds() {
		seen, err := s.ledger.stream(ctx, 0, func(answered int) bool { return answered < idleAppends })
		if err != nil {
			return err
		}
		s.harness.report.observe(row, clientGap, seen.waitMS(0.5))
		s.harness.report.observe(row, latencyP99, seen.waitMS(0.99))
	}
	return nil
}

// A moveRun is one `tarn move`, and the device that writes during it.
type moveRun struct {
	row    string
	ledger *ledger
	client int
	args   []string
}

func (s *shardedRelay) timeMove(ctx context.Context, run moveRun) error {
	const warmUpAppends = 20
	var moved finishedMove
	var moveErr error
	ended := make(chan struct{})
	seen, err := run.ledger.stream(ctx, run.client, func(answered int) bool {
		if answered == warmUpAppends {
			go func() {
				defer close(ended)
				moved, moveErr = s.move(ctx, run.args...)
			}()
		}
		select {
		case <-ended:
			return false
		default:
			return true
		}
	})
	if err != nil {
		return err
	} else if moveErr != nil {
		return s.explain(moveErr)
	}
	r, during := &s.harness.report, seen.overlapping(moved.began, moved.UpdatedAt)
	gap := during.waitMS(1)
	if run.row != allBucketsRow { // which has many fences, and does not say when each was
		gap = seen.overlapping(moved.UpdatedAt.Add(-time.Duration(moved.PauseMS*float64(time.Millisecond))), moved.UpdatedAt).waitMS(1)
	}
	progress("%-12s gap %6.2f ms, in a move of %.2f s", run.row, gap, moved.UpdatedAt.Sub(moved.began).Seconds())
	r.observe(run.row, clientGap, gap)
	r.observe(run.row, moverPause, moved.PauseMS)
	r.observe(run.row, latencyP99, during.waitMS(0.99))
	r.observe(run.row, longestWait, during.waitMS(1))
	r.observe(run.row, moveSeconds, moved.UpdatedAt.Sub(moved.began).Seconds())
	r.observe(run.row, peakMemory, moved.peakMiB)
	r.observe(run.row, failedRequests, float64(seen.failed))
	return nil
}
