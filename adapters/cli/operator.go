package cli

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/ports"
)

type operatorCommand struct {
	Link   operatorLinkCommand   `cmd:"" help:"Print a link that signs one browser in to the relay's console."`
	Rotate operatorRotateCommand `cmd:"" help:"Replace the operator token, and end every sign-in."`
}

func consoleURL(relay string) string { return strings.TrimSuffix(relay, "/") + "/ui/" }

type operatorLinkCommand struct {
	Relay string `placeholder:"URL" help:"Where your browser reaches the relay (default relay.public_url, or else relay.listen)."`
}

func (c *operatorLinkCommand) Validate() error {
	if relay, err := url.Parse(c.Relay); c.Relay != "" && (err != nil || relay.Host == "" || relay.Scheme != "http" && relay.Scheme != "https") {
		return ports.ErrUsage.Withf("--relay must be an address such as https://tarn.example.com")
	}
	return nil
}

func (c *operatorLinkCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, signIns *operator.SignIns) error {
	code, expires, err := signIns.Link(ctx)
	if err != nil {
		return err
	}
	link := struct {
		URL       string    `json:"url"`
		ExpiresAt time.Time `json:"expires_at"`
	}{consoleURL(cmp.Or(c.Relay, config.Relay.PublicURL, listenURL(config.Relay))) + "enter?link=" + code, expires}
	return terminal.print(link, func(p *page) {
		p.linef("This link signs one browser in, until %s.", expires.Local().Format(time.TimeOnly))
		if c.Relay == "" && config.Relay.PublicURL == "" {
			p.linef("If the relay was started with --listen, give its address with --relay.")
		}
		p.next("Open:", link.URL)
	})
}

// listenURL is where a browser on the relay's own host reaches it.
func listenURL(relay ports.RelayConfig) string {
	host, port, _ := net.SplitHostPort(relay.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return either(relay.TLS == ports.TLSConfig{}, "http://", "https://") + net.JoinHostPort(host, port)
}

type operatorRotateCommand struct{}

func (operatorRotateCommand) Run(ctx context.Context, terminal *Terminal, grants *pool.Grants, keep pool.TokenKeeper) error {
	token, err := grants.RotateOperator(ctx, keep)
	if err != nil {
		return err
	}
	return terminal.print(map[string]string{"id": string(pool.GrantIDOf(token.PublicKey())), "token": token.Code()}, func(p *page) {
		p.linef("The old operator token is worthless, and every sign-in has ended. No relay needs a restart.")
		p.next("The new token, which is also in relay-operator-token beside config.json:", token.Code())
	})
}
