// Package tailscale asks the installed Tailscale client about this machine.
package tailscale

import (
	"context"
	"net/netip"
	"os/exec"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	patience = 10 * time.Second
	// The macOS app puts nothing on the PATH.
	macProgram = "/Applications/Tailscale.app/Contents/MacOS/Tailscale"
)

var errNoAddress = ports.NewError(ports.Invalid, "tailscale_unavailable", "`tailscale ip` gives no address",
	"install Tailscale and run `tailscale up`, or give an address with --listen")

// Address returns the first address that the client lists, which is IPv4 if
// the machine has one.
func Address(ctx context.Context) (netip.Addr, error) {
	program := "tailscale"
	if _, err := exec.LookPath(macProgram); err == nil {
		if _, err := exec.LookPath(program); err != nil {
			program = macProgram
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	printed, err := exec.CommandContext(ctx, program, "ip").Output()
	if err != nil {
		return netip.Addr{}, errNoAddress.Wrap(err)
	}
	first, _, _ := strings.Cut(strings.TrimSpace(string(printed)), "\n")
	address, err := netip.ParseAddr(strings.TrimSpace(first))
	if err != nil {
		return netip.Addr{}, errNoAddress.Wrap(err)
	}
	return address, nil
}
