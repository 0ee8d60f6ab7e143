package postgres_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/ports"
)

// open connects to nothing: a driver waits for a store's first use.
func open(t *testing.T, url string, plaintext bool) (ports.Database, error) {
	t.Helper()
	db, err := postgres.Driver{}.Open(t.Context(), ports.OpenOptions{DatabaseConfig: ports.DatabaseConfig{URL: ports.NewDatabaseURL(url)}, Plaintext: plaintext})
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
	}
	return db, err
}

func TestPlaintextLeavesTheMachineOnlyVerified(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	t.Setenv("PGHOST", "db.invalid")
	for url, allowed := range map[string]bool{
		"postgres://localhost/tarn":                               true,
		"postgres://127.0.0.1,[::1]/tarn?sslmode=disable":         true,
		"postgres:///tarn?host=/run/sockets":                      true,
		"postgres://db.invalid/tarn?sslmode=verify-full":          true,
		"postgres://a.invalid,b.invalid/tarn?sslmode=verify-full": true,
		"postgres://db.invalid/tarn":                              false,
		"postgres://db.invalid/tarn?sslmode=disable":              false,
		"postgres://db.invalid/tarn?sslmode=allow":                false,
		"postgres://db.invalid/tarn?sslmode=require":              false,
		"postgres://db.invalid/tarn?sslmode=verify-ca":            false,
		"postgres://localhost,db.invalid/tarn":                    false,
		"postgres://localhost/tarn?host=db.invalid":               false,
		"postgres://localhost.invalid/tarn":                       false,
		"postgres:///tarn":                                        false,
	} {
		if _, err := open(t, url, true); (err == nil) != allowed || err != nil && !strings.Contains(ports.Classify(err).Hint, "verify-full") {
			t.Errorf("an instance at %s: %v", url, err)
		}
		if _, err := open(t, url, false); err != nil {
			t.Errorf("a relay at %s: %v", url, err)
		}
	}
}

func TestUntrustedCertificateIsNotWorthAnotherTry(t *testing.T) {
	selfSigned := httptest.NewTLSServer(nil)
	defer selfSigned.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		const sslRequestLength = 8
		_, _ = io.CopyN(io.Discard, conn, sslRequestLength)
		_, _ = conn.Write([]byte("S"))
		_ = tls.Server(conn, &tls.Config{Certificates: selfSigned.TLS.Certificates}).Handshake()
	}()
	db, err := open(t, "postgres://me@"+listener.Addr().String()+"/tarn?sslmode=verify-full", true)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := db.Schema().Ledger(t.Context()); !errors.Is(err, ports.ErrConfig) || !strings.Contains(ports.Classify(err).Hint, "sslrootcert") {
		t.Errorf("got %v", err)
	}
}

// FuzzPasswordStaysAPassword checks that no part of a password shows in a
// refusal, or becomes a name that an error of the connection would repeat.
func FuzzPasswordStaysAPassword(f *testing.F) {
	for _, middle := range []string{"", "@", "/", "?", "#", ":", "%", "%zz", "%00", ",", " ", "\n", "\n@", "\n/", "@\n", "[", "?sslrootcert=", "\n?sslrootcert="} {
		f.Add(middle)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		const mark = "ZQ7"
		url := "postgres://me:" + mark + middle + mark + "@db.invalid/tarn"
		var shown string
		if _, err := open(t, url, false); err != nil {
			shown = err.Error() + ports.Classify(err).Hint
		} else if config, err := pgconn.ParseConfig(url); err == nil {
			shown = config.Host + config.User + config.Database
			for _, fallback := range config.Fallbacks {
				shown += fallback.Host
			}
			for name, value := range config.RuntimeParams {
				shown += name + value
			}
		}
		if strings.Contains(shown, mark) {
			t.Errorf("%q shows %q", url, shown)
		}
	})
}
