package ports

import "time"

// Endpoint names one of a relay's few endpoints, such as "append". It never holds
// anything that a client chose.
type Endpoint string

// CodeAbandoned ends a request whose client left before the answer.
const CodeAbandoned Code = "abandoned"

// ServedRequest is a request that a relay has finished.
type ServedRequest struct {
	Endpoint Endpoint
	// Code is "" for a success, and otherwise one of the protocol's codes or
	// [CodeAbandoned].
	Code Code
	// Failed means that the relay is at fault: it answered with a 5xx status.
	Failed bool
	// LongPoll means that the client asked to wait, so Duration is no latency.
	LongPoll bool
	Began    time.Time
	Duration time.Duration
}

// A RequestObserver is called on each request's own goroutine, before the answer
// is flushed. It must not block, and should not allocate.
type RequestObserver func(ServedRequest)
