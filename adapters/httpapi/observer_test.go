package httpapi_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestObserversLearnOfEachRequest(t *testing.T) {
	t.Parallel()
	served := make(chan ports.ServedRequest, 16)
	relay := relaytest.StartWith(t, relaytest.Options{
		Databases: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)}},
		Observers: []ports.RequestObserver{func(request ports.ServedRequest) { served <- request }},
	})
	owner := relay.Founder(t)
	// The founder's last request may be observed after its answer has arrived.
	for got := range served {
		if got.Endpoint == "chain" {
			break
		}
	}
	expectServed := func(want ports.ServedRequest) {
		t.Helper()
		got := <-served
		if want.Began, want.Duration = got.Began, got.Duration; got != want || got.Began.IsZero() || got.Duration <= 0 {
			t.Fatalf("got %+v, want %+v with its times", got, want)
		}
	}

	request := appending(t, owner, "one")
	expect(t, send(t, request), nil)
	expectServed(ports.ServedRequest{Endpoint: "append"})
	expect(t, send(t, request), wire.ErrReplayed)
	expectServed(ports.ServedRequest{Endpoint: "append", Code: wire.ErrReplayed.Code})

	expect(t, errorOf(owner.Pull(t.Context(), ports.Cursor{})), nil)
	expectServed(ports.ServedRequest{Endpoint: "pull"})
	expect(t, errorOf(owner.Await(t.Context(), ports.Wait{Limit: time.Millisecond})), nil)
	expectServed(ports.ServedRequest{Endpoint: "pull", LongPoll: true})

	_ = send(t, owner.Sign(wire.Target{Method: http.MethodGet, Path: "/chosen/by/the/client"}, nil))
	expectServed(ports.ServedRequest{Endpoint: "unknown", Code: "unknown_endpoint"})

	relay.Close()
	expect(t, send(t, appending(t, owner, "two")), wire.ErrUnavailable)
	expectServed(ports.ServedRequest{Endpoint: "append", Code: wire.ErrUnavailable.Code, Failed: true})
}
