package ha

import (
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// Two nodes cannot outvote a third in etcd, nor confirm a commit after a failover.
const fewestNodes = 3

// A name must survive as a folder's, and as a replication slot's.
var plainName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,30}$`)

const plainNameRule = "a lower-case letter, then up to 30 of a-z, 0-9 and -"

// ParseNodes reads nodes that are written NAME=IP.
func ParseNodes(texts []string) ([]ports.ClusterNode, error) {
	var nodes []ports.ClusterNode
	for i, text := range texts {
		name, host, _ := strings.Cut(text, "=")
		address, err := netip.ParseAddr(host)
		address = address.Unmap()
		switch {
		case err != nil || address.Zone() != "" || address.IsUnspecified() || address.IsMulticast():
			return nil, ports.ErrUsage.Withf("node %d is not NAME=IP", i+1).WithHint("give the address at which the other nodes reach it, as in db1=10.0.0.1")
		case !plainName.MatchString(name):
			return nil, ports.ErrUsage.Withf("the name of node %d must be %s", i+1, plainNameRule)
		case slices.ContainsFunc(nodes, func(n ports.ClusterNode) bool { return n.Name == name || n.Address == address }):
			return nil, ports.ErrUsage.Withf("node %s repeats a name or an address", name).WithHint("to try a cluster on one machine, use 127.0.0.1, 127.0.0.2 and 127.0.0.3")
		}
		nodes = append(nodes, ports.ClusterNode{Name: name, Address: address})
	}
	return nodes, nil
}

// CheckPlan refuses a cluster that would not start, or not survive a node's loss.
func CheckPlan(plan ports.ClusterPlan) error {
	numbers := []uint16{0, plan.PostgresPort, plan.PatroniPort, plan.EtcdPort, plan.EtcdPeerPort}
	switch {
	case len(plan.Nodes) < fewestNodes:
		return ports.ErrUsage.Withf("a cluster needs %d nodes to survive the loss of one", fewestNodes).WithHint("give --node NAME=IP for each")
	case !plainName.MatchString(plan.Name):
		return ports.ErrUsage.Withf("the cluster's name must be %s", plainNameRule)
	case !path.IsAbs(plan.BinDir) || !path.IsAbs(plan.DataDir):
		return ports.ErrUsage.Withf("--bin-dir and --data-dir are folders on the nodes, and must be absolute")
	case len(slices.Compact(slices.Sorted(slices.Values(numbers)))) < len(numbers):
		return ports.ErrUsage.Withf("the four ports must differ, and none may be 0")
	}
	return nil
}
