package relayclient

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// How long one call keeps trying.
const (
	offlinePatience = 3 * time.Second  // the relay has never answered this client
	restartPatience = 10 * time.Second // it has, and is away
	busyPatience    = time.Minute      // it asks for time, or holds requests for a failover
)

const (
	// maxLessons allows for a refusal over the clock, one over the incarnation,
	// and one more from another of the relay's processes.
	maxLessons = 3
	// maxAnswerBytes is a page, with room for its framing.
	maxAnswerBytes = wire.MaxPageBytes + 64<<10
)

type client struct {
	options Dialer
	url     string
	key     ed25519.PrivateKey
	*line
}

// A line is the way to one relay, for any key and pool.
type line struct {
	http    *http.Client
	patient *http.Client           // for pulls that wait
	learnt  atomic.Pointer[lesson] // nil until the relay has refused once
}

// lesson is what a refusal teaches about signing for this relay.
type lesson struct {
	incarnation ports.Incarnation
	clockOffset time.Duration
}

type request struct {
	target     wire.Target
	body       []byte
	bodyType   string
	answerType string // empty where the answer has no body
	waits      bool
}

// call sends r, each time under a new nonce, until it succeeds, is refused for
// good, or has used up its patience.
func (c *client) call(ctx context.Context, r request) ([]byte, error) {
	pauses := backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	began, lessons, held := time.Now(), 0, false
	for {
		sent := time.Now()
		body, retryAfter, err := c.send(ctx, r)
		if err == nil {
			return body, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if lessons < maxLessons && (errors.Is(err, wire.ErrStaleIncarnation) || errors.Is(err, wire.ErrExpired)) {
			lessons++
			continue
		}
		// Each nonce is new, so net/http or a proxy has lost an answer, and asked again.
		if errors.Is(err, wire.ErrReplayed) {
			err = ErrUnreachable.Withf("the answer of %s was lost, and something on the way sent the request again", c.url)
		}
		// A relay that held the request has paced the device already, and can send
		// on only what it holds at the moment when its database returns.
		took := time.Since(sent)
		held = held || retryAfter > 0 && took > retryAfter
		pause := retryAfter + pauses.NextBackOff()
		if retryAfter > 0 {
			pause = max(pause-took, 0)
		}
		if time.Since(began)+pause > c.patience(ports.Classify(err).Kind, held) {
			return nil, err
		}
		if err := (ports.SystemClock{}).Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func (c *client) patience(kind ports.ErrorKind, held bool) time.Duration {
	switch {
	case c.options.NoRetries || !kind.Retryable():
		return 0
	case kind == ports.Busy || held:
		return busyPatience
	case c.learnt.Load() != nil:
		return restartPatience
	}
	return offlinePatience
}

func (c *client) send(ctx context.Context, r request) (body []byte, retryAfter time.Duration, err error) {
	outgoing, err := c.sign(ctx, r)
	if err != nil {
		return nil, 0, err
	}
	through := c.http
	if r.waits {
		through = c.patient
	}
	response, err := through.Do(outgoing)
	if err != nil {
		return nil, 0, c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	var answer bytes.Buffer
	answer.Grow(int(min(max(response.ContentLength, 0), maxAnswerBytes)) + bytes.MinRead)
	if _, err := answer.ReadFrom(io.LimitReader(response.Body, maxAnswerBytes+1)); err != nil {
		return nil, 0, c.unreachable(err)
	}
	switch {
	case answer.Len() > maxAnswerBytes:
		return nil, 0, c.notRelay("its answer is too large")
	case r.answerType == "" && response.StatusCode == http.StatusNoContent,
		r.answerType != "" && response.StatusCode == http.StatusOK && mediaType(response) == r.answerType:
		return answer.Bytes(), 0, nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return nil, time.Duration(seconds) * time.Second, c.refusal(response, answer.Bytes())
}

func (c *client) sign(ctx context.Context, r request) (*http.Request, error) {
	outgoing, err := http.NewRequestWithContext(ctx, r.target.Method, c.url+r.target.Path, bytes.NewReader(r.body))
	if err != nil {
		return nil, ErrURL
	}
	outgoing.URL.RawQuery = r.target.Query
	var known lesson
	if learnt := c.learnt.Load(); learnt != nil {
		known = *learnt
	}
	signed := wire.SignRequest(c.key, r.target, r.body, known.incarnation, c.options.Clock.Now().Add(known.clockOffset))
	outgoing.Header = http.Header{
		wire.HeaderDigest:      {signed.Digest},
		wire.HeaderIncarnation: {signed.Incarnation},
		wire.HeaderInput:       {signed.Input},
		wire.HeaderSignature:   {signed.Signature},
		"User-Agent":           {"tarn"},
	}
	if r.bodyType != "" {
		outgoing.Header.Set("Content-Type", r.bodyType)
	}
	return outgoing, nil
}
