package patronitest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const isolatedVariable = "TARN_TEST_ISOLATED"

// Isolate starts this program again in a network namespace of its own, from
// which no packet can leave, and returns only there. Call it first in TestMain.
func Isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		return run("", "ip", "link", "set", "lo", "up")
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	return syscall.Exec(unshare, slices.Concat([]string{"unshare", "--net"}, asNobody, os.Args), append(os.Environ(), isolatedVariable+"=1"))
}

// bridge joins the nodes' networks to this process's, which is host 254 of the subnet.
func (c *Cluster) bridge(subnet string) error {
	if os.Getenv(isolatedVariable) == "" {
		return errors.New("a cluster with networks of its own needs Isolate")
	}
	err := run(fmt.Sprintf("link add br%[1]s type bridge\naddress add %[1]s.254/24 dev br%[1]s\nlink set br%[1]s up\n", subnet), "ip", "-batch", "-")
	for _, n := range c.Nodes {
		cable := fmt.Sprintf("link add v%[1]s type veth peer name eth0 netns %[2]d\nlink set v%[1]s master br%[3]s up\n", n.Address, n.unshare.Process.Pid, subnet)
		err = errors.Join(err, run(cable, "ip", "-batch", "-"),
			n.configure("link set lo up\naddress add "+n.Address+"/24 dev eth0\nlink set eth0 up\n", "ip", "-batch", "-"))
	}
	return err
}

// CutOff drops the node's packets to and from peers, or, with none, everyone.
func (n *Node) CutOff(peers ...*Node) error {
	inward, outward := "iif eth0", "oif eth0"
	if len(peers) > 0 {
		var set []string
		for _, peer := range peers {
			set = append(set, peer.Address)
		}
		inward, outward = "ip saddr {"+strings.Join(set, ",")+"}", "ip daddr {"+strings.Join(set, ",")+"}"
	}
	return n.configure(fmt.Sprintf(`table inet partition {
		chain inward { type filter hook input priority 0; %s drop; }
		chain outward { type filter hook output priority 0; %s drop; }
	}`, inward, outward), "nft", "-f", "-")
}

// Reconnect ends a [Node.CutOff].
func (n *Node) Reconnect() error { return n.configure("", "nft", "delete table inet partition") }

func (n *Node) configure(input string, words ...string) error {
	if !n.cluster.Partitionable {
		return errors.New("the node has no network of its own")
	}
	return run(input, append([]string{"nsenter", "--net", "--target", strconv.Itoa(n.unshare.Process.Pid)}, words...)...)
}

func run(input string, words ...string) error {
	command := exec.Command(words[0], words[1:]...)
	command.Stdin = strings.NewReader(input)
	command.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
