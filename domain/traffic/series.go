package traffic

import (
	"context"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// Series is the traffic of equal steps of time. The last has not ended yet.
type Series struct {
	Start time.Time
	Step  time.Duration
	Steps []Tally
	Total Tally
}

// Read returns the span that ends now, in steps of whole minutes.
func Read(ctx context.Context, log ports.TrafficLog, now time.Time, span, step time.Duration) (*Series, error) {
	series := &Series{Start: now.Truncate(step).Add(step - span), Step: step, Steps: make([]Tally, span/step)}
	minutes, err := log.Since(ctx, series.Start)
	for _, minute := range minutes {
		// Another process's clock may be ahead.
		series.Steps[min(int(minute.Start.Sub(series.Start)/step), len(series.Steps)-1)].add(minute)
		series.Total.add(minute)
	}
	return series, err
}
