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

// Isolate starts this program again with mounts and a network of its own, from
// which no packet can leave, and returns only there. Call it first in TestMain.
func Isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		return run("", "ip", "link", "set", "lo", "up")
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	return syscall.Exec(unshare, slices.Concat([]string{"unshare", "--net", "--mount"}, asNobody, os.Args), append(os.Environ(), isolatedVariable+"=1"))
}

// bridge joins the nodes' networks to this process's, which is host 254 of the subnet.
func (c *Cluster) bridge() error {
	if os.Getenv(isolatedVariable) == "" {
		return errors.New("a cluster with networks of its own needs Isolate")
	}
	err := run(fmt.Sprintf("link add br%[1]s type bridge\naddress add %[1]s.254/24 dev br%[1]s\nlink set br%[1]s up\n", c.subnet), "ip", "-batch", "-")
	for _, n := range c.Nodes {
		err = errors.Join(err, c.plugIn(&n.machine, n.Address))
	}
	return err
}

func (c *Cluster) plugIn(m *machine, address string) error {
	cable := fmt.Sprintf("link add v%[1]s type veth peer name e%[1]s netns %[2]d\nlink set v%[1]s master br%[3]s up\n", address, m.unshare.Process.Pid, c.subnet)
	return errors.Join(run(cable, "ip", "-batch", "-"),
		m.configure(fmt.Sprintf("link set lo up\naddress add %[1]s/24 dev e%[1]s\nlink set e%[1]s up\n", address), "ip", "-batch", "-"))
}

// A Host is a machine for the clients of partitionable clusters. Its folder is its TARN_HOME.
type Host struct {
	machine
	Address string
}

// NewHost boots a host that has this number, from 4 to 253, in each cluster's subnet.
func NewHost(dir string, number int, clusters ...*Cluster) (*Host, error) {
	h := &Host{machine: machine{Dir: dir}}
	if err := h.boot(true); err != nil {
		return nil, err
	}
	for _, c := range clusters {
		h.Address = fmt.Sprint(c.subnet, ".", number)
		if err := c.plugIn(&h.machine, h.Address); err != nil {
			return nil, errors.Join(err, h.halt())
		}
	}
	return h, nil
}

// Export sets variables, as NAME=WORD, for the programs that start later.
func (h *Host) Export(variables ...string) error {
	_, err := fmt.Fprintln(h.input, "export", strings.Join(variables, " "))
	return err
}

// Close ends every process.
func (h *Host) Close() error { return h.halt() }

// CutOff drops the machine's packets to and from peers, or, with none, everyone.
func (m *machine) CutOff(peers ...*Node) error {
	inward, outward := "iif != lo", "oif != lo"
	if len(peers) > 0 {
		var set []string
		for _, peer := range peers {
			set = append(set, peer.Address)
		}
		inward, outward = "ip saddr {"+strings.Join(set, ",")+"}", "ip daddr {"+strings.Join(set, ",")+"}"
	}
	return m.configure(fmt.Sprintf(`table inet partition {
		chain inward { type filter hook input priority 0; %s drop; }
		chain outward { type filter hook output priority 0; %s drop; }
	}`, inward, outward), "nft", "-f", "-")
}

// Reconnect ends a CutOff.
func (m *machine) Reconnect() error { return m.configure("", "nft", "delete table inet partition") }

func (m *machine) configure(input string, words ...string) error {
	if !m.ownNetwork {
		return errors.New("the machine has no network of its own")
	}
	return run(input, append([]string{"nsenter", "--net", "--target", strconv.Itoa(m.unshare.Process.Pid)}, words...)...)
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
