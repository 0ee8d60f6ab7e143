package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A trace is what one device saw of its requests.
type trace struct {
	requests []span
	failed   int
}

type span struct{ sent, answered time.Time }

// stream appends one record after another for as long as more says. A request
// that fails is counted, and its record sent again, so that the ledger stays whole.
func (l *ledger) stream(ctx context.Context, client int, more func(answered int) bool) (seen trace, err error) {
	const mostFailures = 100
	conn, err := l.log.dial(client)
	if err != nil {
		return seen, l.log.explain(err)
	}
	defer conn.Close()
	p, receipts := poolOf(l), new([]receipt)
	l.receipts = append(l.receipts, receipts)
	for more(len(seen.requests)) {
		b, err := p.sealBatch(p.writers[client], 1, p.clock)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return seen, err
		}
		p.clock = p.clock.Add(time.Millisecond)
		sent := time.Now()
		seqs, err := conn.append(b)
		for ; err != nil; seqs, err = conn.append(b) {
			if seen.failed++; seen.failed > mostFailures {
				return seen, l.log.explain(err)
			}
		}
		seen.requests = append(seen.requests, span{sent, time.Now()})
		*receipts = append(*receipts, receipt{seqs[0], b.records[0].fingerprint})
	}
	return seen, nil
}

// overlapping returns the requests that were under way between two times.
func (t trace) overlapping(from, to time.Time) trace {
	t.requests = slices.DeleteFunc(slices.Clone(t.requests), func(s span) bool { return s.answered.Before(from) || s.sent.After(to) })
	return t
}

// waitMS returns a quantile of the requests' waits.
func (t trace) waitMS(quantile float64) float64 {
	waits := make([]time.Duration, len(t.requests))
	for i, s := range t.requests {
		waits[i] = s.answered.Sub(s.sent)
	}
	slices.Sort(waits)
	return waits[min(int(quantile*float64(len(waits))), len(waits)-1)].Seconds() * 1000
}
