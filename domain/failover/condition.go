package failover

import (
	"errors"

	"github.com/tarnmem/tarn/ports"
)

// Condition sums up a database's health.
type Condition string

// A degraded database answers, but acknowledges no write.
const (
	OK       Condition = "ok"
	Degraded Condition = "degraded"
	Down     Condition = "down"
)

var degradations = []*ports.Error{ports.ErrNoStandby, ErrOldTimeline, ErrNewSystem, ErrTwoPrimaries, ErrAsynchronous, ports.ErrLineageFile}

// Assess returns the condition that problem stands for, with a reason that names
// no host, user or database, and so may be shown to anyone.
func Assess(problem error) (_ Condition, reason *ports.Error) {
	if problem == nil {
		return OK, nil
	}
	for _, reason := range degradations {
		if errors.Is(problem, reason) {
			return Degraded, reason
		}
	}
	return Down, ports.ErrDatabase
}
