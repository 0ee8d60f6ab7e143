// Package relayclient calls a relay over HTTP. It treats whatever comes back
// as data.
package relayclient

import (
	"crypto/ed25519"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const (
	connectTimeout = 3 * time.Second
	// answerTimeout outlasts a relay's wait for a lock.
	answerTimeout  = 15 * time.Second
	requestTimeout = 3 * time.Minute
	maxHeaderBytes = 64 << 10
	maxIdle        = 16
	maxURLBytes    = 300
)

// Why an address cannot be used.
var (
	ErrURL       = ports.NewError(ports.Invalid, "relay_url_invalid", "that is not a relay's URL", "write https://HOST or https://HOST:PORT, with no user, path or query")
	ErrPlainHTTP = ports.NewError(ports.Denied, "relay_insecure", "", "use https, or give --allow-http for a network that you trust")
)

// Dialer implements [ports.RelayDialer]. Its zero value is ready for use.
type Dialer struct {
	// Clock dates requests. Nil is the wall clock.
	Clock ports.Clock
	// NoRetries returns the first failure. The relay's clock and incarnation are
	// still learnt.
	NoRetries bool

	lines *sync.Map // a *line for each ports.RelayAddress
}

// NewDialer returns a Dialer whose relays at one address share their connections,
// and what they learn. So a device's pools cost a handshake and a refusal once.
func NewDialer(clock ports.Clock) Dialer { return Dialer{Clock: clock, lines: &sync.Map{}} }

// Check implements [ports.RelayDialer].
func (Dialer) Check(address ports.RelayAddress) (ports.RelayAddress, error) {
	// No error repeats the URL, which may hold a password.
	parsed, err := url.Parse(strings.TrimSpace(address.URL))
	if err != nil || len(address.URL) > maxURLBytes || parsed.Scheme != "http" && parsed.Scheme != "https" ||
		parsed.Hostname() == "" || !validPort(parsed.Port()) || parsed.User != nil ||
		parsed.Path != "" && parsed.Path != "/" || parsed.RawQuery != "" || parsed.Fragment != "" {
		return ports.RelayAddress{}, ErrURL
	}
	address.URL = (&url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host)}).String()
	if confined(address) && !privateHost(strings.ToLower(parsed.Hostname())) {
		return ports.RelayAddress{}, ErrPlainHTTP.Withf("%s is plain HTTP outside this machine and its tailnet", address.URL)
	}
	return address, nil
}

func validPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && number > 0
}

// confined reports whether connections must stay on private addresses.
func confined(address ports.RelayAddress) bool {
	return strings.HasPrefix(address.URL, "http:") && !address.AllowHTTP
}

var tailnet = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fd7a:115c:a1e0::/48")}

func privateHost(host string) bool {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host == "localhost" || strings.HasSuffix(host, ".ts.net")
	}
	return ip.IsLoopback() || slices.ContainsFunc(tailnet, func(p netip.Prefix) bool { return p.Contains(ip.Unmap()) })
}

// refusePublic checks the address that a name has resolved to.
func refusePublic(_, address string, _ syscall.RawConn) error {
	if host, _, err := net.SplitHostPort(address); err != nil || !privateHost(host) {
		return ErrPlainHTTP.Withf("the relay's name leads to %s, outside this machine and its tailnet", address)
	}
	return nil
}

// Dial implements [ports.RelayDialer]. The relay is safe for concurrent use.
func (d Dialer) Dial(address ports.RelayAddress, device ed25519.PrivateKey) (ports.Relay, error) {
	address, err := d.Check(address)
	if err != nil {
		return nil, err
	}
	if d.Clock == nil {
		d.Clock = ports.SystemClock{}
	}
	l := newLine(address)
	if d.lines != nil {
		shared, _ := d.lines.LoadOrStore(address, l)
		l = shared.(*line)
	}
	return &client{options: d, url: address.URL, key: device, line: l}, nil
}

func newLine(address ports.RelayAddress) *line {
	connector := &net.Dialer{Timeout: connectTimeout}
	transport := &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            connector.DialContext,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // ciphertext does not shrink
		TLSHandshakeTimeout:    2 * connectTimeout,
		ResponseHeaderTimeout:  answerTimeout,
		IdleConnTimeout:        30 * time.Second,
		MaxIdleConnsPerHost:    maxIdle,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// A request that times out leaves an HTTP/2 connection open, even a dead one.
		HTTP2: &http.HTTP2Config{SendPingTimeout: answerTimeout},
	}
	if confined(address) {
		transport.Proxy, connector.Control = nil, refusePublic
	}
	patient := transport.Clone()
	patient.ResponseHeaderTimeout += wire.MaxWait
	return &line{http: clientOn(transport), patient: clientOn(patient)}
}

func clientOn(transport *http.Transport) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
