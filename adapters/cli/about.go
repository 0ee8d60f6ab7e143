package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/tarnmem/tarn/ports"
)

// release is set by the linker, in packaging/build.
var release string

// Version returns the release's version, or else the one that Go recorded.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && release == "" {
		return cmp.Or(build.Main.Version, "(devel)")
	}
	return release
}

type versionCommand struct{}

func (versionCommand) Run(terminal *Terminal) error {
	version, platform := Version(), runtime.GOOS+"/"+runtime.GOARCH
	return terminal.print(map[string]string{"version": version, "go": runtime.Version(), "platform": platform}, func(p *page) {
		p.linef("tarn %s %s %s", version, runtime.Version(), platform)
	})
}

type configCommand struct{}

func (configCommand) Run(terminal *Terminal, home ports.Home, config ports.Config) error {
	shown := struct {
		ports.Home
		ports.Config
	}{home, config}
	return terminal.print(shown, func(p *page) {
		p.row("Configuration and keys", home.ConfigDir)
		p.row("Data", home.DataDir)
		p.row("Instance database", config.Database.Local.URL)
		p.row("Relay control database", config.Database.Relay.Control.URL)
		for _, shard := range config.Database.Relay.Shards {
			p.row(fmt.Sprintf("Relay shard %s %v", shard.Name, shard.Roles), shard.URL)
		}
		p.row("Relay address", config.Relay.Listen)
		p.row("Relay metrics address", cmp.Or(config.Relay.MetricsListen, "off"))
		p.row("Relay rate limit", fmt.Sprintf("%d at once, then %g a second", config.Relay.RateLimit.Burst, config.Relay.RateLimit.PerSecond))
	})
}
