package httpapi

import (
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	// slowestLink is the rate, in bytes a second, that a large body must keep up.
	slowestLink = 32 << 10
	// paceBytes is how much earns a transfer more time.
	paceBytes = 256 << 10
)

// A pace gives a transfer time for the bytes that it has moved, not for those
// that it promises, and lets it save none up. So a stalled one soon ends, and
// frees its share of the relay's memory.
type pace struct {
	connection *http.ResponseController
	deadline   time.Time
	unpaid     int
}

func newPace(w http.ResponseWriter) pace {
	return pace{connection: http.NewResponseController(w), deadline: time.Now().Add(requestTimeout)}
}

// earn reports whether these bytes have moved the deadline.
func (p *pace) earn(bytes int) bool {
	if p.unpaid += bytes; p.unpaid < paceBytes {
		return false
	}
	earned := time.Duration(p.unpaid) * time.Second / slowestLink
	p.deadline, p.unpaid = time.Now().Add(min(time.Until(p.deadline)+earned, requestTimeout)), 0
	_ = p.connection.SetWriteDeadline(p.deadline) // a closed connection fails again when it is used
	return true
}

type pacedReader struct {
	pace
	body io.Reader
}

func (r *pacedReader) Read(into []byte) (int, error) {
	n, err := r.body.Read(into)
	if err != nil { // the answer gets time of its own
		_ = r.connection.SetWriteDeadline(time.Now().Add(requestTimeout))
	} else if r.earn(n) {
		_ = r.connection.SetReadDeadline(r.deadline)
	}
	return n, err
}

func writePaced(w http.ResponseWriter, body []byte) error {
	if len(body) <= paceBytes {
		_, err := w.Write(body)
		return err
	}
	p := newPace(w)
	_ = p.connection.SetWriteDeadline(p.deadline) // a wait may have used up the request's own
	for piece := range slices.Chunk(body, paceBytes) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
		p.earn(len(piece))
	}
	return nil
}
