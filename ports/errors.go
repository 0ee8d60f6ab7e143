// Package ports holds the values, errors and small interfaces that tarn's
// rules and its adapters share.
package ports

import (
	"errors"
	"fmt"
)

// ErrorKind says how a caller should react to an error. Exit codes and HTTP
// statuses follow from it.
type ErrorKind string

// The kinds of error. Busy and Unavailable are worth another try.
const (
	Invalid     ErrorKind = "invalid"
	NotFound    ErrorKind = "not_found"
	Conflict    ErrorKind = "conflict"
	Denied      ErrorKind = "denied"
	Busy        ErrorKind = "busy"
	Unavailable ErrorKind = "unavailable"
	Internal    ErrorKind = "internal"
)

// Retryable reports whether the same call may succeed later.
func (k ErrorKind) Retryable() bool { return k == Busy || k == Unavailable }

// Code names one failure. Codes are stable: scripts and devices match on them.
type Code string

// Error is tarn's one error type. Packages declare theirs as variables and
// derive from them with [Error.Withf], [Error.WithHint] and [Error.Wrap];
// [errors.Is] compares codes.
type Error struct {
	Kind    ErrorKind
	Code    Code
	Message string // what happened
	Hint    string // what to do next
	Cause   error
}

// NewError declares an error.
func NewError(kind ErrorKind, code Code, message, hint string) *Error {
	return &Error{Kind: kind, Code: code, Message: message, Hint: hint}
}

// Errors that any layer may return.
var (
	ErrUsage    = NewError(Invalid, "usage", "the command line is wrong", "run `tarn --help`")
	ErrConfig   = NewError(Invalid, "config_invalid", "the configuration is wrong", "")
	ErrNoRow    = NewError(NotFound, "not_found", "not found", "")
	ErrRowTaken = NewError(Conflict, "conflict", "already exists", "")
	ErrBusy     = NewError(Busy, "busy", "the database is busy", "try again")
	ErrDatabase = NewError(Unavailable, "unavailable", "the database is unavailable", "check that it is running and reachable, then try again")
	ErrInternal = NewError(Internal, "internal", "internal error", "")
)

// ErrOutcomeUnknown is the cause of an [ErrDatabase] whose commit was sent and
// not confirmed. The change may be stored, now or later, or be lost.
var ErrOutcomeUnknown = NewError(Unavailable, "outcome_unknown", "its outcome is unknown", "")

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Message
	}
	return e.Message + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// Is matches any error with the same code.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.Code == e.Code
}

// Withf returns a copy with a more exact message.
func (e *Error) Withf(format string, args ...any) *Error {
	derived := *e
	derived.Message = fmt.Sprintf(format, args...)
	return &derived
}

// WithHint returns a copy with another next step.
func (e *Error) WithHint(format string, args ...any) *Error {
	derived := *e
	derived.Hint = fmt.Sprintf(format, args...)
	return &derived
}

// Wrap returns a copy that carries cause.
func (e *Error) Wrap(cause error) *Error {
	derived := *e
	derived.Cause = cause
	return &derived
}

// Classify returns the outermost [Error] in err's chain, or an internal error
// when there is none.
func Classify(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return ErrInternal.Wrap(err)
}
