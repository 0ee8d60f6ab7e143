package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

// The front is the devices' load balancer, and records their requests.
type front struct {
	*campaign
	server *httptest.Server
	client *http.Client
	lossy  atomic.Bool // it drops some requests, and some answers

	mu       sync.Mutex
	recorded []*recording // oldest first
}

// A recording is a request that a relay has accepted, or may have.
type recording struct {
	relaytest.Request
	at time.Time
	// receipts are the envelopes of an acknowledged append, by sequence.
	receipts map[ports.Seq][]byte
	accepted atomic.Bool
}

func (c *campaign) startFront() error {
	dialer := &net.Dialer{Timeout: 3 * time.Second}
	c.front = &front{campaign: c, client: &http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: 4}}}
	c.front.server = httptest.NewServer(c.front)
	c.onClose(func() error {
		c.front.server.CloseClientConnections()
		c.front.server.Close()
		return nil
	})
	return nil
}

// anyRelay takes a while to notice that one is down, as a load balancer does.
func (f *front) anyRelay() *relay {
	if r := f.relays[rand.N(relayCount)]; !r.struck.watch()() {
		return r
	}
	return f.relays[rand.N(relayCount)]
}

func (f *front) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	body, err := io.ReadAll(incoming.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	header, target := incoming.Header.Get, f.anyRelay()
	r := &recording{at: time.Now(), Request: relaytest.Request{
		URL: target.origin(), Client: f.client, Body: body,
		Target:  wire.Target{Method: incoming.Method, Path: incoming.URL.Path, Query: incoming.URL.RawQuery},
		Headers: wire.Headers{Digest: header(wire.HeaderDigest), Incarnation: header(wire.HeaderIncarnation), Input: header(wire.HeaderInput), Signature: header(wire.HeaderSignature)},
	}}
	f.require(neverHealed, !strings.Contains(r.Path, "/heal/"), "a device sent %s %s", r.Method, r.Path)
	if f.loses() {
		f.record(r) // a replay delivers it late
		panic(http.ErrAbortHandler)
	}
	response, err := r.Send(incoming.Context())
	f.details.Printf("%s: %s %s?%.12s: %d after %s: %v", target.name, r.Method, r.Path, r.Query, response.Status, time.Since(r.at).Round(time.Millisecond), err)
	f.require(neverHealed, !errors.Is(err, wire.ErrLogMismatch), "%s: %v", r.Path, err)
	f.require(orderly, response.Status != http.StatusInternalServerError, "%s answered %s %s with 500", target.name, r.Method, r.Path)
	if response.Status == http.StatusOK && err == nil && r.Method == http.MethodPost && strings.HasSuffix(r.Path, "/records") {
		r.receipts = f.receipts(body, response.Body)
	}
	if r.accepted.Store(err == nil); !errors.Is(err, wire.ErrStaleIncarnation) {
		f.record(r)
	}
	if err != nil && response.Problem.Code == "" || f.loses() {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body)
}

func (f *front) receipts(request, answer []byte) map[ports.Seq][]byte {
	envelopes, requestErr := wire.ParseFrames(request)
	seqs, err := wire.ParseSeqs(answer, len(envelopes))
	f.require(gapless, requestErr == nil && err == nil, "an append was acknowledged with %x", answer)
	receipts := map[ports.Seq][]byte{}
	for i, seq := range seqs {
		receipts[seq] = envelopes[i]
	}
	return receipts
}

// acknowledged yields every envelope for which a relay has given a sequence in the pool so far.
func (f *front) acknowledged(p *pool) iter.Seq2[ports.Seq, []byte] {
	recordings, path := f.since(time.Time{}), wire.AppendTarget(p.id).Path
	return func(yield func(ports.Seq, []byte) bool) {
		for _, r := range recordings {
			for seq, envelope := range r.receipts {
				if r.Path == path && !yield(seq, envelope) {
					return
				}
			}
		}
	}
}

func (f *front) loses() bool { return f.lossy.Load() && rand.N(5) == 0 }

func (f *front) record(r *recording) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.recorded = append(f.recorded, r)
}

func (f *front) since(moment time.Time) []*recording {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.recorded), func(r *recording) bool { return r.at.Before(moment) })
}

// beforeNonce are the refusals that a relay gives without a look at the nonce.
var beforeNonce = []*ports.Error{
	wire.ErrStaleIncarnation, wire.ErrExpired, wire.ErrNotMember, wire.ErrRemoved, wire.ErrSuspended,
	wire.ErrInvitationUnknown, wire.ErrInvitationUsed, wire.ErrInvitationExpired,
}

// replay sends recordings again, and returns those that got no verdict.
func (f *front) replay(ctx context.Context, occasion string, recordings []*recording) (undecided []*recording) {
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(4)
	for _, r := range recordings {
		group.Go(func() error {
			if !f.replayOne(ctx, occasion, r) {
				mu.Lock()
				defer mu.Unlock()
				undecided = append(undecided, r)
			}
			return nil
		})
	}
	_ = group.Wait()
	return undecided
}

func (f *front) replayOne(ctx context.Context, occasion string, r *recording) (decided bool) {
	again := r.Request
	again.URL = f.anyRelay().origin()
	ctx, cancel := context.WithTimeout(ctx, 25*time.Second) // outlasts a pull that waits
	defer cancel()
	response, err := again.Send(ctx)
	code := response.Problem.Code
	switch {
	case err != nil && (code == "" || response.Problem.Kind.Retryable() || response.Problem.Kind == ports.Internal):
		return false
	case errors.Is(err, wire.ErrReplayed) || slices.ContainsFunc(beforeNonce, func(refusal *ports.Error) bool { return refusal.Code == code }):
		f.count("replay " + occasion + ": " + string(code))
	default:
		f.count("replay " + occasion + ": delivered for the first time")
		f.require(noReplay, !r.accepted.Swap(true), "%s %s of %s, sent again %s, got %d %s", r.Method, r.Path, r.at.UTC().Format(time.TimeOnly), occasion, response.Status, code)
	}
	return true
}

// replayAround sends again what an event may have made the relay forget.
func (f *front) replayAround(ctx context.Context, occasion string, began time.Time) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // another fault may be on
	defer cancel()
	f.replay(ctx, occasion, f.since(began.Add(-10*time.Second)))
}

func (c *campaign) checkReplays(ctx context.Context) error {
	const occasion = "at the end"
	left := c.front.since(time.Time{})
	slices.Reverse(left) // the newest are still within their window
	err := await(ctx, func() error {
		left = c.front.replay(ctx, occasion, left)
		return unless(len(left) == 0, "%d replays got no verdict", len(left))
	})
	c.require(noReplay, c.counted("replay "+occasion+": replayed") > 0, "no replay came as far as the nonce")
	return err
}
