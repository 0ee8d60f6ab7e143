package relaytest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Request is a signed request. A test may alter it, and send it any number of
// times, to any relay.
type Request struct {
	URL string // the relay's
	wire.Target
	wire.Headers
	Body []byte
	// Client sends it. The default keeps a connection for each concurrent caller.
	Client *http.Client
}

// Response is a relay's whole answer.
type Response struct {
	Status  int
	Header  http.Header
	Body    []byte
	Problem wire.Problem // zero for a success
}

var defaultClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// HTTP returns the request as net/http sends it.
func (r Request) HTTP(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.Query
	request.Header = http.Header{
		wire.HeaderDigest: {r.Digest}, wire.HeaderIncarnation: {r.Incarnation},
		wire.HeaderInput: {r.Input}, wire.HeaderSignature: {r.Signature},
	}
	// Otherwise net/http would send a GET again when its connection breaks.
	request.Body, request.GetBody = io.NopCloser(bytes.NewReader(r.Body)), nil
	return request, nil
}

// Send sends the request once. A refusal is returned as the [ports.Error] that
// it stands for, beside its response; any other error means that none came.
func (r Request) Send(ctx context.Context) (Response, error) {
	request, err := r.HTTP(ctx)
	if err != nil {
		return Response{}, err
	}
	return Do(r.Client, request)
}

// Flood sends copies of the request at once, spread over the relays, and counts
// the answers by their code. Successes count under "".
func (r Request) Flood(ctx context.Context, copies int, relays ...string) map[ports.Code]int {
	start, codes := make(chan struct{}), make(chan ports.Code)
	for i := range copies {
		twin := r
		twin.URL = relays[i%len(relays)]
		go func() {
			<-start
			if _, err := twin.Send(ctx); err != nil {
				codes <- ports.Classify(err).Code
			} else {
				codes <- ""
			}
		}()
	}
	close(start)
	counts := map[ports.Code]int{}
	for range copies {
		counts[<-codes]++
	}
	return counts
}

// Do is [Request.Send] for any HTTP request. The client may be nil.
func Do(client *http.Client, request *http.Request) (Response, error) {
	if client == nil {
		client = defaultClient
	}
	answer, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = answer.Body.Close() }()
	response := Response{Status: answer.StatusCode, Header: answer.Header}
	if response.Body, err = io.ReadAll(answer.Body); err != nil || answer.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	if answer.Header.Get("Content-Type") != wire.TypeProblem || json.Unmarshal(response.Body, &response.Problem) != nil {
		return response, fmt.Errorf("status %d without a problem document: %.200q", answer.StatusCode, response.Body)
	}
	return response, response.Problem.Err()
}

// Incarnation asks a relay for its incarnation, which every refusal holds.
func Incarnation(t testing.TB, client *http.Client, url string) ports.Incarnation {
	t.Helper()
	response, err := Request{URL: url, Target: wire.CreateTarget(), Client: client}.Send(t.Context())
	if response.Problem.Incarnation == (ports.Incarnation{}) {
		t.Fatalf("the relay named no incarnation: %v", err)
	}
	return response.Problem.Incarnation
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
