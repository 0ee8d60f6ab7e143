package console

import (
	"fmt"
	"net/http"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/ports"
)

// toneOf colours the name of any state.
func toneOf(state any) string {
	switch fmt.Sprint(state) {
	case "ok", "healthy", "current", "fresh", "active", "done", "open":
		return "good"
	case "degraded", "stale", "draining", "pending", "waiting", "cancelling", "fencing":
		return "warn"
	case "down", "dirty", "foreign", "revoked":
		return "bad"
	case "ahead", "copying", "flipped", "running", "claimed", "writer":
		return "info"
	case "owner":
		return "heather"
	}
	return ""
}

// latency spells a short time in two or three figures.
func latency(d time.Duration) string {
	switch {
	case d <= 0:
		return "–"
	case d >= time.Second:
		return fmt.Sprintf("%.3g s", d.Round(100*time.Millisecond).Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
	}
	return fmt.Sprintf("%.2g ms", d.Seconds()*1000)
}

func shortPoolID(id ports.PoolID) string { return id.String()[:12] + "…" }

func deedOf(change oversight.Change) string {
	switch change.Action {
	case membership.Genesis:
		return "Created the team"
	case membership.Add:
		return "Added a device as " + string(change.Role)
	case membership.ChangeRole:
		return "Changed a role to " + string(change.Role)
	case membership.Remove:
		if change.Signer == change.Subject {
			return "Left the team"
		}
		return "Removed a device"
	case membership.Rotate:
		return "Replaced the key"
	case membership.Recover:
		return "Restored an owner with the recovery key"
	}
	return "A change that this version cannot read"
}

// pagerTo is [pagerOf] for a cursor that is nil at the list's end.
func pagerTo[Cursor any](r *http.Request, parameter string, next *Cursor) pager {
	if next == nil {
		return pagerOf(r, parameter, "")
	}
	return pagerOf(r, parameter, fmt.Sprint(*next))
}

// A listing is the dot of a page that is one list.
type listing[Row any] struct {
	Rows  []Row
	Pager pager
}
