package httpapi_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/adapters/httpapi"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

// logLines delivers what a server logs.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

type server struct {
	url      string
	arrivals chan struct{}
	log      logLines
	stop     func()
	stopped  chan error
}

// serve puts the relay behind the server that `serve remote` runs.
func (s *scene) serve(tls ports.TLSConfig) server {
	s.t.Helper()
	listening, err := httpapi.Listen(s.t.Context(), ports.RelayConfig{Listen: "127.0.0.1:0", TLS: tls})
	expect(s.t, err, nil)
	ctx, stop := context.WithCancel(s.t.Context())
	running := server{listening.URL, make(chan struct{}, 100), make(logLines, 100), stop, make(chan error, 1)}
	log := slog.New(slog.NewTextHandler(running.log, nil))
	handler := httpapi.NewHandler(s.Relay.Relay, s.Clock, log)
	go func() {
		running.stopped <- listening.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			running.arrivals <- struct{}{}
			handler.ServeHTTP(w, r)
		}), log)
	}()
	return running
}

func TestShutdownAnswersEveryoneWhoWaits(t *testing.T) {
	s := onSQLite(t)
	const waiting = 16
	server := s.serve(ports.TLSConfig{})
	var requests []relaytest.Request
	for range waiting {
		requests = append(requests, appending(t, s.owner.At(server.url), "text"))
	}
	_, release := s.holdWrites()
	results := sendAll(t, requests...)
	for range waiting {
		<-server.arrivals
	}
	server.stop()
	if line := <-server.log; !strings.Contains(line, "shutting down") {
		t.Errorf("the log says %s", line)
	}
	release(nil)
	expect(t, <-server.stopped, nil)
	if stored := s.count("records"); stored != waiting {
		t.Errorf("the server ended with %d records stored", stored)
	}
	for range waiting {
		expect(t, <-results, nil)
	}
}

func TestTLS(t *testing.T) {
	s := onSQLite(t)
	// It lends its certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	files := ports.TLSConfig{CertFile: filepath.Join(t.TempDir(), "cert.pem"), KeyFile: filepath.Join(t.TempDir(), "key.pem")}
	expect(t, errors.Join(err,
		os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600),
		os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
	), nil)

	url := s.serve(files).url
	if send(t, appending(t, s.owner.At(strings.Replace(url, "https:", "http:", 1)), "in the clear")) == nil {
		t.Error("plain HTTP is served")
	}
	secure := s.owner.At(url)
	secure.Client = lender.Client()
	expectSeqs(t, secure, secure.Seal(t, "over TLS"), 1)

	files.KeyFile = files.CertFile
	expect(t, errorOf(httpapi.Listen(t.Context(), ports.RelayConfig{Listen: "127.0.0.1:0", TLS: files})), ports.ErrConfig)
}
