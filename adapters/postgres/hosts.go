package postgres

import (
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/ports"
)

// host is one of a URL's hosts.
type host struct {
	name     ports.Host
	attempts []*pgconn.FallbackConfig // with TLS and without, as sslmode has it
	// ownSessions is set once it is known to be no transaction pooler.
	ownSessions atomic.Bool
}

func hostsOf(config *pgconn.Config) (hosts []*host) {
	for _, attempt := range attemptsOf(config) {
		_, address := pgconn.NetworkAddress(attempt.Host, attempt.Port)
		i := slices.IndexFunc(hosts, func(h *host) bool { return h.name == ports.Host(address) })
		if i < 0 {
			i, hosts = len(hosts), append(hosts, &host{name: ports.Host(address)})
		}
		hosts[i].attempts = append(hosts[i].attempts, attempt)
	}
	return hosts
}

func attemptsOf(config *pgconn.Config) []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
}

// aim makes config dial this host alone.
func (h *host) aim(config *pgconn.Config) {
	first := h.attempts[0]
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = first.Host, first.Port, first.TLSConfig, h.attempts[1:]
}

// alone returns a copy of config that reaches this host, whatever its role.
func (h *host) alone(config *pgx.ConnConfig) *pgx.ConnConfig {
	config = config.Copy()
	config.ValidateConnect = nil
	h.aim(&config.Config)
	return config
}
