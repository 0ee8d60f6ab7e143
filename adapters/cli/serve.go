package cli

import (
	"cmp"
	"context"
	"log/slog"
	"time"
	"unicode/utf8"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/ports"
)

// A ServeRelay runs a relay until ctx ends. It calls listening once, when
// devices can connect.
type ServeRelay func(ctx context.Context, config ports.RelayConfig, log *slog.Logger, listening func(url string) error) error

type serveCommand struct {
	Local  serveLocalCommand  `cmd:"" help:"Capture, extract and sync as things happen, and serve the console. Optional."`
	Remote serveRemoteCommand `cmd:"" help:"Run a relay, which passes encrypted records between devices."`
}

type serveRemoteCommand struct {
	Listen        string         `placeholder:"ADDR" help:"Address to listen on (default 127.0.0.1:7420)."`
	MetricsListen string         `placeholder:"ADDR" help:"Serve Prometheus metrics on this address, such as 127.0.0.1:7423, or 'off' (default off)."`
	TLSCert       string         `and:"tls" type:"path" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey        string         `and:"tls" type:"path" placeholder:"FILE" help:"The certificate's PEM key."`
	Name          ports.NodeName `help:"This process's name among the relay's others (default HOST:PORT)."`
	LogLevel      slog.Level     `default:"info" help:"debug, info, warn or error."`
}

const (
	firstGrantLifetime = 24 * time.Hour
	maxNodeNameBytes   = 300 // room for any host name and a port
)

func (c *serveRemoteCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, grants *pool.Grants, serve ServeRelay) error {
	settings := config.Relay
	settings.Listen = cmp.Or(c.Listen, settings.Listen)
	if settings.MetricsListen = cmp.Or(c.MetricsListen, settings.MetricsListen); settings.MetricsListen == "off" {
		settings.MetricsListen = ""
	}
	settings.NodeName = cmp.Or(c.Name, settings.NodeName)
	if name := string(settings.NodeName); len(name) > maxNodeNameBytes || !utf8.ValidString(name) {
		return ports.ErrConfig.Withf("a node's name must be UTF-8 of at most %d bytes", maxNodeNameBytes).WithHint("change --name or relay.node_name")
	}
	settings.TLS = cmp.Or(ports.TLSConfig{CertFile: c.TLSCert, KeyFile: c.TLSKey}, settings.TLS)
	log := terminal.logger(c.LogLevel)
	announced := false
	err := serve(ctx, settings, log, func(url string) (err error) {
		banner := relayBanner{URL: url, Console: consoleURL(cmp.Or(settings.PublicURL, url)), Database: config.Database.Relay.Control.URL}
		if banner.Next, err = firstCommand(ctx, grants, cmp.Or(settings.PublicURL, url)); err != nil {
			return err
		}
		announced = true
		return terminal.print(banner, banner.write)
	})
	if err != nil && announced {
		return printedResult{err}
	}
	return err
}

type relayBanner struct {
	URL      string            `json:"url"`
	Console  string            `json:"console"`
	Database ports.DatabaseURL `json:"database"`
	Next     string            `json:"next,omitempty"`
}

func (b relayBanner) write(p *page) {
	p.linef("Relay listening on %s", b.URL)
	p.linef("Database: %s", b.Database)
	p.linef("Console: %s (`tarn operator link` signs you in)", b.Console)
	if b.Next == "" {
		p.next("To let someone create a pool:", "tarn grant issue")
	} else {
		p.next("Create the first pool, on any device. This grant works once, within 24 hours:", b.Next)
	}
}

// firstCommand puts a grant in the output only while the relay has no pool.
func firstCommand(ctx context.Context, grants *pool.Grants, url string) (string, error) {
	if used, err := grants.HasPools(ctx); used || err != nil {
		return "", err
	}
	secret, _, err := grants.Issue(ctx, "first pool", firstGrantLifetime)
	return pool.CreateCommand(url, secret), err
}

// logger writes JSON lines, unless a person is watching.
func (t *Terminal) logger(level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if isTerminal(t.Stderr) {
		return slog.New(slog.NewTextHandler(t.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(t.Stderr, options))
}
