package capture

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// settleTime is how long after its last hook a transcript may still gain lines,
// such as the final answer, that no hook will announce.
const settleTime = 10 * time.Minute

// ErrBehind is how a hook reports a backlog.
var ErrBehind = ports.NewError(ports.Busy, "capture_behind", "there is more to capture than a hook has time for",
	"later hooks go on from here; `tarn capture` does it all now")

// A Lead is a transcript that a hook has named.
type Lead struct {
	Path  string
	Named time.Time
}

// A Backlog holds leads outside the database, so that they outlast its faults.
type Backlog interface {
	// Add names a transcript, now.
	Add(path string) error
	// Leads lists the latest first.
	Leads() ([]Lead, error)
	Drop(path string) error
}

// CatchUp reads the named transcripts, and then those of the backlog, for about
// as long as budget.
func (c *Capturer) CatchUp(ctx context.Context, named []string, backlog Backlog, budget time.Duration) (tally Tally, _ error) {
	now := c.clock.Now()
	deadline := now.Add(budget)
	earlier, fault := backlog.Leads()
	leads := append(ports.Map(named, func(path string) Lead { return Lead{path, now} }), earlier...)
	seen := map[string]bool{}
	for _, lead := range leads {
		if seen[lead.Path] {
			continue
		}
		if len(seen) > 0 && c.clock.Now().After(deadline) {
			return tally, ErrBehind
		}
		seen[lead.Path] = true
		switch err := c.read(ctx, lead.Path, deadline, &tally, func(int64) {}); {
		case errors.Is(err, fs.ErrNotExist): // not yet, or no longer
		case errors.Is(err, ErrUnreadable), errors.Is(err, ErrForeign):
			fault = err
			lead.Named = time.Time{} // its own next hook tries again
		case err != nil:
			return tally, err
		}
		if now.Sub(lead.Named) > settleTime {
			fault = errors.Join(fault, backlog.Drop(lead.Path))
		}
	}
	return tally, fault
}
