package cli

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/ports"
)

const (
	exitDone     = 0
	exitFailed   = 1
	exitUsage    = 2
	exitTryAgain = 75
)

var errInterrupted = ports.NewError(ports.Unavailable, "interrupted", "interrupted", "run the command again")

// problem is an error as JSON shows it.
type problem struct {
	Code    ports.Code `json:"code"`
	Message string     `json:"message"`
	Hint    string     `json:"hint,omitempty"`
}

func problemOf(err error) problem {
	known := ports.Classify(err)
	return problem{Code: known.Code, Message: err.Error(), Hint: known.Hint}
}

// printedResult marks the failure of a command that has printed its JSON value
// already.
type printedResult struct{ error }

func (p printedResult) Unwrap() error { return p.error }

// Report tells the user of err, if there is one, and returns the exit code.
func (t *Terminal) Report(err error) int {
	if err == nil || errors.Is(err, ErrHelpShown) {
		return exitDone
	}
	_, printed := errors.AsType[printedResult](err)
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	shown := problemOf(err)
	if t.JSON && !printed {
		_ = t.print(map[string]problem{"error": shown}, nil)
	}
	t.notef("tarn: %s [%s]", shown.Message, shown.Code)
	if shown.Hint != "" {
		t.notef("hint: %s", shown.Hint)
	}
	switch {
	case errors.Is(err, ports.ErrUsage):
		return exitUsage
	case ports.Classify(err).Kind.Retryable():
		return exitTryAgain
	}
	return exitFailed
}
