package system

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestRollingUpgrade(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		database := engine.URL(t)
		old := newHost(t, "TARN_RELAY_DATABASE_URL="+database.Reveal())
		next, serving := old.on(nextRelease), old.serve()
		front := newFront(t, serving)

		var grant struct{ Code string }
		old.run(&grant, "grant", "issue")
		device := newHost(t)
		device.run(nil, "pool", "create", "team", "--relay", front.URL, "--grant", grant.Code)
		records := func() (count int) {
			if err := testdb.Raw(t, database).QueryRow("SELECT count(*) FROM records").Scan(&count); err != nil {
				t.Fatal(err)
			}
			return count
		}
		before, writer := records(), startWriter(device)

		if err := next.try(nil, "serve", "remote", "--listen", "127.0.0.1:0"); exitCode(err) != 1 || !strings.Contains(err.Error(), "migrate up") {
			t.Fatalf("before the migration, the new relay gives %v", err)
		}
		writer.await(2)
		next.run(nil, "migrate", "up", "--relay")
		old.expectState(migrate.Ahead, "control")
		writer.await(2)

		// The old binary restarts, the new one takes over, and is rolled back.
		for _, h := range []host{old, next, old} {
			replaced := serving
			serving = h.serve()
			front.sendTo(serving)
			writer.await(2)
			if err := replaced.stop(); err != nil {
				t.Fatal(err)
			}
		}
		if written, stored := writer.stop(), records()-before; written != stored {
			t.Errorf("%d memories were synced, and the relay has %d", written, stored)
		}
		old.run(nil, "migrate", "verify", "--relay")
	})
}

// A front is a load balancer that fails the test on any failed request, even
// one that a device would quietly send again.
type front struct {
	*httptest.Server
	backend atomic.Pointer[url.URL]
}

func newFront(t *testing.T, first *relay) *front {
	f := &front{}
	f.sendTo(first)
	f.Server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(f.backend.Load()) },
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode < http.StatusBadRequest {
				return nil
			}
			// This refusal is how each new process learns the incarnation.
			body, _ := io.ReadAll(response.Body)
			if !bytes.Contains(body, []byte(wire.ErrStaleIncarnation.Code)) {
				return fmt.Errorf("%s: %s", response.Status, body)
			}
			response.Body = io.NopCloser(bytes.NewReader(body))
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, request *http.Request, err error) {
			t.Errorf("%s %s: %v", request.Method, request.URL.Path, err)
			w.WriteHeader(http.StatusBadGateway)
		},
	})
	t.Cleanup(f.Close)
	return f
}

func (f *front) sendTo(r *relay) {
	f.backend.Store(&url.URL{Scheme: "http", Host: strings.TrimPrefix(r.URL, "http://")})
}

// A writer remembers and syncs without a pause.
type writer struct {
	t      *testing.T
	synced chan struct{} // offered after each sync, and closed at the end
	cancel context.CancelFunc
	count  int
}

func startWriter(device host) *writer {
	ctx, cancel := context.WithCancel(device.t.Context())
	w := &writer{t: device.t, synced: make(chan struct{}), cancel: cancel}
	device.t.Cleanup(func() { w.stop() })
	go func() {
		defer close(w.synced)
		for ; ctx.Err() == nil; w.count++ {
			remembered := device.try(nil, "remember", fmt.Sprintf("Deploy %d went out", w.count), "--pool", "team")
			if err := errors.Join(remembered, device.try(nil, "sync")); err != nil {
				w.t.Error(err)
				return
			}
			select {
			case w.synced <- struct{}{}:
			default:
			}
		}
	}()
	return w
}

func (w *writer) await(syncs int) {
	for range syncs {
		if _, running := <-w.synced; !running {
			w.t.FailNow()
		}
	}
}

// stop returns how many memories were synced.
func (w *writer) stop() int {
	w.cancel()
	for running := true; running; {
		_, running = <-w.synced
	}
	return w.count
}
