package patronitest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// call sends a request to ":PORT/PATH" on the node.
func (n *Node) call(ctx context.Context, method, target, body string, answer any) error {
	limit := 3 * time.Second
	if method != http.MethodGet {
		limit = time.Minute
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.Address+target, strings.NewReader(body))
	if err != nil {
		return err
	}
	if as := n.cluster.secrets.RestAPI.Authentication; method != http.MethodGet {
		request.SetBasicAuth(as.Username, as.Password)
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	switch {
	case err == nil && response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s%s: %s: %s", n.Name, target, response.Status, text)
	case err != nil || answer == nil:
		return err
	}
	return json.Unmarshal(text, answer)
}

// Leader waits until one of the nodes holds the lease and runs a primary.
func Leader(ctx context.Context, among ...*Node) (leader *Node, err error) {
	err = Await(ctx, func() (err error) {
		for _, leader = range among {
			failure := leader.call(ctx, http.MethodGet, ":8008/primary", "", nil)
			if failure == nil {
				return nil
			}
			err = errors.Join(err, failure)
		}
		return err
	})
	return leader, err
}

// Roles are the nodes of a settled cluster.
type Roles struct {
	Leader, Synchronous, Spare *Node
	// Potential is in Spare's place while any standby may confirm commits.
	Potential *Node
}

// Settle waits until both standbys stream from one leader, and etcd names the
// synchronous one, which is all that a failover needs.
func (c *Cluster) Settle(ctx context.Context) (roles Roles, err error) {
	err = Await(ctx, func() (err error) {
		if roles.Leader, err = Leader(ctx, c.Nodes...); err != nil {
			return err
		}
		var leader struct {
			Replication []struct {
				Name      string `json:"application_name"`
				State     string
				SyncState string `json:"sync_state"`
			}
		}
		if err := roles.Leader.call(ctx, http.MethodGet, ":8008/primary", "", &leader); err != nil {
			return err
		}
		roles.Synchronous, roles.Spare, roles.Potential = nil, nil, nil
		for _, n := range c.Others(roles.Leader) {
			for _, standby := range leader.Replication {
				switch {
				case standby.Name != n.Name || standby.State != "streaming":
				case standby.SyncState == "sync":
					roles.Synchronous = n
				case standby.SyncState == "async":
					roles.Spare = n
				case standby.SyncState == "potential":
					roles.Potential = n
				}
			}
		}
		if roles.Synchronous == nil || roles.Spare == nil {
			return fmt.Errorf("the standbys of %s are %v", roles.Leader.Name, leader.Replication)
		}
		return errors.Join(
			roles.Synchronous.call(ctx, http.MethodGet, ":8008/synchronous", "", nil),
			roles.Spare.call(ctx, http.MethodGet, ":8008/asynchronous", "", nil))
	})
	return roles, err
}

// Switchover has Patroni promote the synchronous standby.
func (r Roles) Switchover(ctx context.Context) error {
	return r.Leader.call(ctx, http.MethodPost, ":8008/switchover", fmt.Sprintf(`{"leader": %q, "candidate": %q}`, r.Leader.Name, r.Synchronous.Name), nil)
}

// Reinitialize has Patroni rebuild a standby from the leader.
func (n *Node) Reinitialize(ctx context.Context) error {
	return n.call(ctx, http.MethodPost, ":8008/reinitialize", `{"force": true}`, nil)
}

// Configure merges JSON into the cluster's dynamic configuration.
func (n *Node) Configure(ctx context.Context, patch string) error {
	return n.call(ctx, http.MethodPatch, ":8008/config", patch, nil)
}

// LeaseHolder asks the node's etcd who leads. It fails while nobody does.
func (n *Node) LeaseHolder(ctx context.Context) (string, error) {
	var key struct{ Node struct{ Value string } }
	err := n.call(ctx, http.MethodGet, ":2379/v2/keys/service/tarn/leader", "", &key)
	return key.Node.Value, err
}
