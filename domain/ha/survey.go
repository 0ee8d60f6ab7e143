// Package ha looks at a replicated database, and judges whether a failover would
// keep all that it has acknowledged. Patroni does the failing over.
package ha

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tarnmem/tarn/ports"
)

// PatroniPort is where Patroni listens unless told otherwise.
const PatroniPort = 8008

// A Surveyor asks a database's servers, and their Patroni agents.
type Surveyor struct {
	Servers ports.ServerInspector
	Patroni ports.PatroniAPI
}

// A Survey is all that they answered.
type Survey struct {
	Servers []ports.ServerFacts
	Agents  []Agent
}

// Agent is what one of Patroni's addresses answered.
type Agent struct {
	Address string
	Err     error
	ports.PatroniAgent
}

// Survey fails only for a URL that cannot be used.
func (s Surveyor) Survey(ctx context.Context, database ports.DatabaseConfig) (Survey, error) {
	servers, err := s.Servers.InspectServers(ctx, database.URL)
	if err != nil {
		return Survey{}, err
	}
	addresses := database.Patroni
	if len(addresses) == 0 {
		addresses = defaultAddresses(servers)
	}
	agents := make([]Agent, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() {
			answer, err := s.Patroni.Agent(ctx, address)
			agents[i] = Agent{address, err, answer}
		})
	}
	asking.Wait()
	return Survey{servers, agents}, ctx.Err()
}

func defaultAddresses(servers []ports.ServerFacts) (addresses []string) {
	for _, server := range servers {
		address := (&url.URL{Scheme: "http", Host: hostPort(server.Host, PatroniPort)}).String()
		if !strings.HasPrefix(server.Host, "/") && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func hostPort(host string, port uint16) string {
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return fmt.Sprintf("%s:%d", host, port)
}

// primary returns the writable server on the highest timeline.
func (s Survey) primary() (best ports.ServerFacts, found bool) {
	for _, server := range s.Servers {
		if server.Primary && server.Timeline > best.Timeline {
			best, found = server, true
		}
	}
	return best, found
}

// cluster returns the first account that an agent of this database gives.
func (s Survey) cluster() (ports.PatroniAgent, bool) {
	for _, agent := range s.Agents {
		if agent.Err == nil && !s.isForeign(agent) {
			return agent.PatroniAgent, true
		}
	}
	return ports.PatroniAgent{}, false
}

func (s Survey) isForeign(agent Agent) bool {
	primary, found := s.primary()
	return found && agent.SystemID != "" && agent.SystemID != primary.SystemID
}
