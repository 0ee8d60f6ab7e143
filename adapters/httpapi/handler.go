// Package httpapi serves a relay's protocol over HTTP.
package httpapi

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strconv"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

type handler struct {
	relay     *pool.Relay
	clock     ports.Clock
	log       *slog.Logger
	observers []ports.RequestObserver
}

// An endpoint writes a success, or returns a failure having written nothing.
type endpoint func(http.ResponseWriter, *http.Request) error

const pullEndpoint ports.Endpoint = "pull"

// NewHandler returns all of a relay's endpoints. Observers learn of each
// finished request.
func NewHandler(relay *pool.Relay, clock ports.Clock, log *slog.Logger, observers ...ports.RequestObserver) http.Handler {
	h := handler{relay, clock, log, observers}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]http.Handler{
		"/":                             h.named("unknown", unknownPath),
		"GET /healthz":                  h.named("healthz", healthy),
		"GET /readyz":                   h.named("readyz", h.ready),
		"POST /v1/pools":                h.named("create", h.create),
		"GET /v1/pools/{pool}/chain":    h.named("chain", inPool(h.chain)),
		"POST /v1/pools/{pool}/chain":   h.named("extend", inPool(h.extend)),
		"GET /v1/pools/{pool}/records":  h.named(pullEndpoint, inPool(h.pull)),
		"POST /v1/pools/{pool}/records": h.named("append", inPool(h.append)),
		"GET /v1/pools/{pool}/claims":   h.named("claims", inPool(h.claims)),

		"PUT /v1/pools/{pool}/offers/{locator}":       h.named("offer", onOffer(relay.Offer)),
		"DELETE /v1/pools/{pool}/offers/{locator}":    h.named("revoke", onOffer(relay.Revoke)),
		"PUT /v1/pools/{pool}/offers/{locator}/claim": h.named("claim", onOffer(relay.Claim)),

		"PUT /v1/pools/{pool}/suspensions/{device}":    h.named("suspend", inPool(h.suspend)),
		"DELETE /v1/pools/{pool}/suspensions/{device}": h.named("suspend", inPool(h.suspend)),

		"POST /v1/pools/{pool}/heal/chain":   h.named("heal_chain", inPool(h.healChain)),
		"PUT /v1/pools/{pool}/heal/chain":    h.named("heal_chain", inPool(h.healChain)),
		"POST /v1/pools/{pool}/heal/records": h.named("heal_records", inPool(h.healLog)),
	} {
		mux.Handle(pattern, serve)
	}
	return mux
}

// named answers an endpoint's failures, and tells the observers of its requests.
func (h handler) named(name ports.Endpoint, serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		served := ports.ServedRequest{Endpoint: name, Began: h.clock.Now(), LongPoll: name == pullEndpoint && isLongPoll(r)}
		if err := serve(w, r); err != nil {
			code, status := h.refuse(w, r, err)
			served.Code, served.Failed = code, status >= http.StatusInternalServerError
			if r.Context().Err() != nil {
				served.Code, served.Failed = ports.CodeAbandoned, false
			}
		}
		served.Duration = h.clock.Now().Sub(served.Began)
		for _, observe := range h.observers {
			observe(served)
		}
	}
}

var errUnknownPath = ports.NewError(ports.NotFound, "unknown_endpoint", "this tarn relay has no such endpoint", "")

func unknownPath(http.ResponseWriter, *http.Request) error { return errUnknownPath }

func healthy(w http.ResponseWriter, _ *http.Request) error {
	return sendJSON(w, map[string]string{"status": "ok"})
}

func inPool(serve func(http.ResponseWriter, *http.Request, ports.PoolID) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, ok := ports.ParsePoolID(r.PathValue("pool"))
		if !ok {
			return wire.ErrMalformed.Withf("the path holds no pool ID")
		}
		return serve(w, r, id)
	}
}

// signed returns what the relay needs of a request, and gives its body time.
func signed(w http.ResponseWriter, r *http.Request) pool.Request {
	var body io.Reader = r.Body
	if r.ContentLength < 0 || r.ContentLength > paceBytes {
		body = &pacedReader{newPace(w), r.Body}
	}
	return pool.Request{
		Target: wire.Target{Method: r.Method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery},
		Headers: wire.Headers{
			Digest: r.Header.Get(wire.HeaderDigest), Incarnation: r.Header.Get(wire.HeaderIncarnation),
			Input: r.Header.Get(wire.HeaderInput), Signature: r.Header.Get(wire.HeaderSignature),
		},
		Peer: peerOf(r.RemoteAddr),
		Size: r.ContentLength,
		Body: body,
	}
}

// peerOf counts an IPv6 /64 as one peer, since one machine has all of it.
func peerOf(remote string) pool.Peer {
	parsed, _ := netip.ParseAddrPort(remote)
	address := parsed.Addr().Unmap()
	peer, _ := address.Prefix(min(address.BitLen(), 64))
	return peer
}

func send(w http.ResponseWriter, status int, mediaType string, body []byte) {
	header := w.Header()
	header["Content-Type"] = []string{mediaType}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_ = writePaced(w, body) // a device that has gone asks again
}

func sendJSON[T any](w http.ResponseWriter, value T) error {
	body, err := json.Marshal(value)
	if err == nil {
		forbidCaching(w)
		send(w, http.StatusOK, wire.TypeJSON, body)
	}
	return err
}

// forbidCaching keeps a proxy from giving one member's answer to anyone else.
func forbidCaching(w http.ResponseWriter) { w.Header().Set("Cache-Control", "no-store") }
