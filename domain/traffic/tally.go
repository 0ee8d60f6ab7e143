// Package traffic counts the requests that a relay's processes answer, and sums
// them in the control database.
package traffic

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// Band n of a histogram begins at 2^(n/4) microseconds, and the last has no end.
// Stored histograms depend on both numbers.
const (
	bandsPerDoubling = 4
	bands            = 26 * bandsPerDoubling
)

// Tally is the requests of some span of time.
type Tally struct {
	Served  int64
	Refused int64 // for the device's own fault, or its rate
	Failed  int64 // for the relay's fault, or given up by the device

	latencies [bands]int64
}

// Requests returns how many there were in all.
func (t *Tally) Requests() int64 { return t.Served + t.Refused + t.Failed }

// Latency returns the time within which this share of the requests was answered,
// to within a fifth, or 0 if none was timed.
func (t *Tally) Latency(share float64) time.Duration {
	var timed, passed int64
	for _, count := range t.latencies {
		timed += count
	}
	for band, count := range t.latencies {
		if passed += count; count > 0 && float64(passed) >= share*float64(timed) {
			beyond := (float64(passed) - share*float64(timed)) / float64(count) // of this band
			return time.Duration(math.Exp2((float64(band+1)-beyond)/bandsPerDoubling) * float64(time.Microsecond))
		}
	}
	return 0
}

func (t *Tally) count(request ports.ServedRequest) {
	switch {
	case request.Code == "", request.Code == ports.CodeAbandoned && request.LongPoll:
		t.Served++
	case request.Failed, request.Code == ports.CodeAbandoned:
		t.Failed++
	default:
		t.Refused++
	}
	if !request.LongPoll {
		t.latencies[min(int(math.Log2(float64(max(request.Duration.Microseconds(), 1)))*bandsPerDoubling), bands-1)]++
	}
}

// add takes in a stored minute, whose histogram is pairs of a band's byte and a
// varint.
func (t *Tally) add(minute ports.TrafficMinute) {
	t.Served, t.Refused, t.Failed = t.Served+minute.Served, t.Refused+minute.Refused, t.Failed+minute.Failed
	for rest := minute.Latencies; len(rest) > 1; {
		count, size := binary.Varint(rest[1:])
		if size <= 0 {
			return
		}
		t.latencies[min(rest[0], bands-1)] += count
		rest = rest[1+size:]
	}
}

func (t *Tally) asMinute(start time.Time) ports.TrafficMinute {
	minute := ports.TrafficMinute{Start: start, Served: t.Served, Refused: t.Refused, Failed: t.Failed, Latencies: []byte{}}
	for band, count := range t.latencies {
		if count != 0 {
			minute.Latencies = binary.AppendVarint(append(minute.Latencies, byte(band)), count)
		}
	}
	return minute
}
