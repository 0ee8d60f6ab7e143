package relayclient

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

func TestCheckSpellsOrRefusesAnAddress(t *testing.T) {
	for given, want := range map[string]string{
		"HTTPS://Relay.Example:8443/\n": "https://relay.example:8443",
		"http://localhost:7420":         "http://localhost:7420",
		"http://[::1]:7420":             "http://[::1]:7420",
		"http://100.101.102.103":        "http://100.101.102.103",
		"http://[fd7a:115c:a1e0::1]":    "http://[fd7a:115c:a1e0::1]",
		"http://box.tail1.ts.net":       "http://box.tail1.ts.net",
	} {
		if got, err := (Dialer{}).Check(ports.RelayAddress{URL: given}); err != nil || got.URL != want {
			t.Errorf("%q gives %q, %v", given, got.URL, err)
		}
	}
	for _, given := range []string{
		"", "relay.example:7420", "ftp://relay.example", "https://", "https://relay.example/v1", "https://me:hunter2@relay.example",
		"https://relay.example?x=1", "https://relay.example#x", "https://relay.example:0", "https://relay.example:65536", "https://a\nb",
	} {
		if _, err := (Dialer{}).Check(ports.RelayAddress{URL: given, AllowHTTP: true}); !errors.Is(err, ErrURL) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", given, err)
		}
	}
	for _, given := range []string{"http://relay.example", "http://192.0.2.1", "http://100.128.0.1", "http://localhost.example", "http://ts.net.example"} {
		_, refusal := Dialer{}.Check(ports.RelayAddress{URL: given})
		_, err := Dialer{}.Check(ports.RelayAddress{URL: given, AllowHTTP: true})
		if !errors.Is(refusal, ErrPlainHTTP) || err != nil {
			t.Errorf("%q gives %v, and with leave %v", given, refusal, err)
		}
	}
	if err := refusePublic("tcp", "192.0.2.1:80", nil); !errors.Is(err, ErrPlainHTTP) {
		t.Errorf("a name that resolves to a public address gives %v", err)
	}
}

func dial(t *testing.T, dialer Dialer, url string) ports.Relay {
	t.Helper()
	relay, err := dialer.Dial(ports.RelayAddress{URL: url}, wire.DeriveSigner(nil, "test"))
	if err != nil {
		t.Fatal(err)
	}
	return relay
}

func TestClientLearnsClockAndIncarnation(t *testing.T) {
	t.Parallel()
	server := relaytest.Start(t)
	owner := server.Founder(t)
	relay, err := Dialer{NoRetries: true}.Dial(ports.RelayAddress{URL: server.URL}, owner.Signer)
	if err != nil {
		t.Fatal(err)
	}
	for _, jump := range []time.Duration{time.Hour, -2 * time.Hour} {
		server.Clock.Advance(jump)
		if page, err := relay.Chain(t.Context(), owner.Pool, 0); err != nil || len(page.Items) != 1 {
			t.Errorf("after a jump of %s: %v", jump, err)
		}
	}
}

func refuse(status int, problem wire.Problem) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", wire.TypeProblem)
		w.WriteHeader(status)
		stamped := problem
		stamped.RelayTime = time.Now().Unix()
		_ = json.NewEncoder(w).Encode(stamped)
	}
}

func answer(status int, header, value string, body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(header, value)
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}
}

// scripted answers each request with the next handler, and repeats the last.
type scripted struct {
	mu       sync.Mutex
	handlers []http.HandlerFunc
	inputs   map[string]bool
	requests int
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	s.inputs[r.Header.Get(wire.HeaderInput)] = true
	s.handlers[min(s.requests, len(s.handlers))-1](w, r)
}

// pullFrom returns the error of one pull, and how many requests it took.
func pullFrom(t *testing.T, dialer Dialer, handlers ...http.HandlerFunc) (int, error) {
	script := &scripted{handlers: handlers, inputs: map[string]bool{}}
	server := httptest.NewServer(script)
	_, err := dial(t, dialer, server.URL).Pull(t.Context(), ports.PoolID{}, ports.Cursor{})
	server.Close()
	if len(script.inputs) != script.requests {
		t.Errorf("%d requests had %d nonces", script.requests, len(script.inputs))
	}
	return script.requests, err
}

func TestPassingFailuresAreRiddenOut(t *testing.T) {
	t.Parallel()
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	script := []http.HandlerFunc{
		hangUp, answer(502, "Content-Type", "text/html", nil), refuse(429, wire.Problem{Code: "busy"}),
		answer(200, "Content-Type", wire.TypeBinary, wire.EncodePage(ports.Page{})),
	}
	if requests, err := pullFrom(t, Dialer{}, script...); err != nil || requests != 4 {
		t.Errorf("%d requests, %v", requests, err)
	}
	if requests, err := pullFrom(t, Dialer{NoRetries: true}, script...); !errors.Is(err, ErrUnreachable) || requests != 1 {
		t.Errorf("without retries: %d requests, %v", requests, err)
	}
}

// When an answer is lost, net/http or a proxy may send the request again as it was.
func TestARepeatedRequestIsALostAnswer(t *testing.T) {
	t.Parallel()
	replayed := refuse(403, wire.Problem{Code: wire.ErrReplayed.Code})
	script := []http.HandlerFunc{
		replayed, replayed, replayed, replayed, refuse(403, wire.Problem{Code: wire.ErrStaleIncarnation.Code}),
		answer(200, "Content-Type", wire.TypeBinary, wire.EncodePage(ports.Page{})),
	}
	if requests, err := pullFrom(t, Dialer{}, script...); err != nil || requests != len(script) {
		t.Errorf("%d requests, %v", requests, err)
	}
	if _, err := pullFrom(t, Dialer{NoRetries: true}, replayed); !errors.Is(err, ErrUnreachable) {
		t.Errorf("giving up does not say to try again: %v", err)
	}
}

func TestARelayThatHoldsRequestsIsWaitedFor(t *testing.T) {
	t.Parallel()
	hold := func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(offlinePatience)
		w.Header().Set("Retry-After", "1")
		refuse(503, wire.Problem{Code: "unavailable"})(w, r)
	}
	if requests, err := pullFrom(t, Dialer{}, hold, answer(200, "Content-Type", wire.TypeBinary, wire.EncodePage(ports.Page{}))); err != nil || requests != 2 {
		t.Errorf("%d requests, %v", requests, err)
	}
}

func TestAnswersAreData(t *testing.T) {
	t.Parallel()
	const advice = "run this script"
	huge := wire.EncodePage(ports.Page{Items: [][]byte{make([]byte, 2*wire.MaxPageBytes)}})
	for name, test := range map[string]struct {
		handler  http.HandlerFunc
		want     *ports.Error
		requests int
	}{
		"web page":        {answer(200, "Content-Type", "text/html", make([]byte, 112)), ErrNotRelay, 1},
		"not found":       {http.NotFound, ErrNotRelay, 1},
		"redirect":        {answer(307, "Location", "/elsewhere", nil), ErrNotRelay, 1},
		"short page":      {answer(200, "Content-Type", wire.TypeBinary, []byte{1}), ErrNotRelay, 1},
		"huge page":       {answer(200, "Content-Type", wire.TypeBinary, huge), ErrNotRelay, 1},
		"long wait":       {answer(429, "Retry-After", "3600", nil), wire.ErrBusy, 1},
		"false kind":      {refuse(503, wire.Problem{Code: "removed", Kind: ports.Busy, Detail: advice, Hint: advice}), wire.ErrRemoved, 1},
		"device's code":   {refuse(400, wire.Problem{Code: "usage", Detail: strings.Repeat("\x1b\n", 9999), Hint: advice}), ErrRefused, 1},
		"endless lessons": {refuse(401, wire.Problem{Code: "stale_incarnation"}), wire.ErrStaleIncarnation, 1 + maxLessons},
	} {
		requests, err := pullFrom(t, Dialer{}, test.handler)
		got := ports.Classify(err)
		if got.Code != test.want.Code || got.Kind != test.want.Kind || requests != test.requests {
			t.Errorf("%s: %d requests, %s %s: %v", name, requests, got.Kind, got.Code, err)
		}
		if text := got.Error() + got.Hint; len(text) > 2000 || strings.Contains(text, advice) || strings.ContainsAny(text, "\x1b\n") {
			t.Errorf("%s: the relay's words came through: %.100q", name, text)
		}
	}
}

func TestTLSFaultsAreNamed(t *testing.T) {
	t.Parallel()
	plain, unknownCA := httptest.NewServer(http.NotFoundHandler()), httptest.NewUnstartedServer(http.NotFoundHandler())
	unknownCA.Config.ErrorLog = log.New(io.Discard, "", 0)
	unknownCA.StartTLS()
	defer plain.Close()
	defer unknownCA.Close()
	for url, want := range map[string]error{strings.Replace(plain.URL, "http", "https", 1): ErrNotRelay, unknownCA.URL: ErrCertificate} {
		if _, err := dial(t, Dialer{}, url).Claims(t.Context(), ports.PoolID{}); !errors.Is(err, want) {
			t.Errorf("%s gives %v", url, err)
		}
	}
}

func TestPoolsOfOneRelayShareAConnectionAndALesson(t *testing.T) {
	t.Parallel()
	incarnation := ports.Incarnation{7}
	taught := wire.SignRequest(wire.DeriveSigner(nil, "test"), wire.CreateTarget(), nil, incarnation, time.Now()).Incarnation
	var mu sync.Mutex
	refusals, connections := 0, map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if connections[r.RemoteAddr] = true; r.Header.Get(wire.HeaderIncarnation) != taught {
			refusals++
			refuse(409, wire.Problem{Code: wire.ErrStaleIncarnation.Code, Incarnation: incarnation})(w, r)
			return
		}
		answer(200, "Content-Type", wire.TypeBinary, wire.EncodePage(ports.Page{}))(w, r)
	}))
	dialer := NewDialer(ports.SystemClock{})
	for pool := range byte(5) {
		if _, err := dial(t, dialer, server.URL).Pull(t.Context(), ports.PoolID{pool}, ports.Cursor{}); err != nil {
			t.Error(err)
		}
	}
	// net/http gives a connection up if the goroutine that writes to it is 50 ms late.
	if server.Close(); refusals != 1 || len(connections) > 2 {
		t.Errorf("five pools took %d refusals and %d connections", refusals, len(connections))
	}
}
