// Package patroni reads Patroni's REST API, and reads and writes the
// configuration files of Patroni and etcd.
package patroni

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	answerTimeout  = 10 * time.Second
	maxAnswerBytes = 1 << 20
)

var errNoAnswer = ports.NewError(ports.Unavailable, "patroni_unreachable", "", "")

// API implements [ports.PatroniAPI].
type API struct{}

// Agents stand beside their servers, so no proxy or redirect leads to them.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Agent implements [ports.PatroniAPI].
func (API) Agent(ctx context.Context, address string) (ports.PatroniAgent, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var self struct {
		SystemID string `json:"database_system_identifier"`
		Patroni  struct{ Version string }
	}
	var cluster struct{ Members []member }
	config := settings{TTL: 30, LoopWait: 10, RetryTimeout: 10, SynchronousNodes: 1, MaximumLag: 1 << 20}
	err := get(ctx, address, "/patroni", &self)
	if err == nil && self.Patroni.Version == "" {
		err = errors.New("something else listens there")
	}
	if err == nil {
		err = get(ctx, address, "/cluster", &cluster)
	}
	if err == nil {
		err = get(ctx, address, "/config", &config)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return ports.PatroniAgent{}, errNoAnswer.Withf("cannot read Patroni at %s", address).Wrap(err)
	}
	return ports.PatroniAgent{
		Version: self.Patroni.Version, SystemID: self.SystemID, Members: ports.Map(cluster.Members, member.port), Settings: config.port(),
	}, nil
}

func get(ctx context.Context, address, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(address, "/")+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers with HTTP status %d", path, response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(answer); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

type member struct {
	Name, Role, Host string
	Port             uint16
	Tags             struct {
		NoFailover       *flag   `json:"nofailover"`
		NoSync           *flag   `json:"nosync"`
		FailoverPriority *number `json:"failover_priority"`
		SyncPriority     *number `json:"sync_priority"`
	}
}

// barred reads a pair of tags, of which the flag decides where there is one.
func barred(no *flag, priority *number) bool {
	if no != nil {
		return bool(*no)
	}
	return priority != nil && *priority <= 0
}

func (m member) port() ports.PatroniMember {
	return ports.PatroniMember{
		Name: m.Name, Host: m.Host, Port: m.Port,
		Leader: m.Role == "leader" || m.Role == "standby_leader", Synchronous: m.Role == "sync_standby" || m.Role == "quorum_standby",
		NeverLeader: barred(m.Tags.NoFailover, m.Tags.FailoverPriority), NeverSynchronous: barred(m.Tags.NoSync, m.Tags.SyncPriority),
	}
}

type settings struct {
	TTL              number `json:"ttl"`
	LoopWait         number `json:"loop_wait"`
	RetryTimeout     number `json:"retry_timeout"`
	SynchronousNodes number `json:"synchronous_node_count"`
	MaximumLag       number `json:"maximum_lag_on_failover"`
	Synchronous      flag   `json:"synchronous_mode"`
	Strict           flag   `json:"synchronous_mode_strict"`
	Paused           flag   `json:"pause"`
}

func (s settings) port() ports.PatroniSettings {
	return ports.PatroniSettings{
		TTL: int64(s.TTL), LoopWait: int64(s.LoopWait), RetryTimeout: int64(s.RetryTimeout),
		SynchronousNodes: int64(s.SynchronousNodes), MaximumLagBytes: int64(s.MaximumLag),
		Synchronous: bool(s.Synchronous), Strict: bool(s.Strict), Paused: bool(s.Paused),
	}
}

// Patroni keeps a setting as it was typed, so either kind may be in quotes.
type (
	number int64
	flag   bool
)

// UnmarshalJSON keeps the default in place of what is no number, such as "1MB".
// So does Patroni.
func (n *number) UnmarshalJSON(raw []byte) error {
	if value, err := strconv.ParseFloat(strings.Trim(string(raw), `"`), 64); err == nil {
		*n = number(value)
	}
	return nil
}

func (f *flag) UnmarshalJSON(raw []byte) error {
	*f = flag(slices.Contains([]string{"true", "on", "yes", "1", "quorum"}, strings.ToLower(strings.Trim(string(raw), `"`))))
	return nil
}
