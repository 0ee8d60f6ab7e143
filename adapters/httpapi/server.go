package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	headerTimeout   = 10 * time.Second
	requestTimeout  = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 20 * time.Second
	maxHeaderBytes  = 16 << 10
)

var errListen = ports.NewError(ports.Conflict, "cannot_listen", "", "choose another address with --listen")

// Server is a bound address.
type Server struct {
	listener net.Listener
	// URL is where devices reach the server, as far as it can tell.
	URL string

	connections int
}

// Listen binds the configured address, with TLS if it has a certificate.
func Listen(ctx context.Context, config ports.RelayConfig) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return nil, errListen.Withf("cannot listen on %s", config.Listen).Wrap(err)
	}
	address := reachable(listener.Addr().String())
	connections := min(cmp.Or(config.MaxConnections, defaultConnections), spareFiles())
	if config.TLS == (ports.TLSConfig{}) {
		return &Server{listener, "http://" + address, connections}, nil
	}
	certificate, err := tls.LoadX509KeyPair(config.TLS.CertFile, config.TLS.KeyFile)
	if err != nil {
		_ = listener.Close()
		return nil, ports.ErrConfig.Withf("cannot load the TLS certificate").WithHint("give PEM files for the chain and its key").Wrap(err)
	}
	settings := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12}
	return &Server{tls.NewListener(listener, settings), "https://" + address, connections}, nil
}

// reachable puts the machine's name in place of "any address".
func reachable(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if net.ParseIP(host).IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return net.JoinHostPort(host, port)
}

// Port returns the port that the server has bound.
func (s *Server) Port() string {
	_, port, _ := net.SplitHostPort(s.listener.Addr().String())
	return port
}

// Serve answers requests until ctx ends, and then those that it has begun.
func (s *Server) Serve(ctx context.Context, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         limitConnections(s.connections),
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.InfoContext(ctx, "shutting down")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	err := server.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		return server.Close() // only stalled transfers last this long
	}
	return err
}
