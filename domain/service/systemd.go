package service

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

const unitName = "tarn.service"

// Systemd is the user's own instance of systemd.
type Systemd struct {
	ConfigHome string // such as ~/.config
	Run        Run
}

// File implements [Manager].
func (s Systemd) File() string { return path.Join(s.ConfigHome, "systemd/user", unitName) }

// Logs implements [Manager].
func (Systemd) Logs() string { return "journalctl --user --unit " + unitName }

// The colon keeps systemd from reading a dollar sign as a variable.
const unit = `# %s
[Unit]
Description=tarn: capture, extraction and sync

[Service]
Type=exec
ExecStart=:%s
%sRestart=on-failure
RestartSec=5
TimeoutStopSec=30
UMask=0077

[Install]
WantedBy=default.target
`

func (Systemd) render(d Definition) string {
	command := strings.Join(ports.Map(d.Command, unitWord), " ")
	if strings.ContainsAny(d.Command[0], `"'\`) { // systemd takes these only in an argument
		command = `/bin/sh -c 'exec "$0" "$@"' ` + command
	}
	var environment strings.Builder
	for _, name := range d.variables() {
		fmt.Fprintf(&environment, "Environment=%s\n", unitWord(name+"="+d.Environment[name]))
	}
	return fmt.Sprintf(unit, mark, command, &environment)
}

func unitWord(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace(text) + `"`
}

// systemctl runs each command in turn.
func (s Systemd) systemctl(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if _, err := s.Run(ctx, "systemctl", append([]string{"--user"}, args...)...); err != nil {
			return ErrManager.Withf("`systemctl --user %s` failed", strings.Join(args, " ")).Wrap(err).
				WithHint("run this in your own login session, not through sudo; without systemd, start `tarn serve local` another way")
		}
	}
	return nil
}

func (s Systemd) start(ctx context.Context) error {
	return s.systemctl(ctx, []string{"daemon-reload"}, []string{"enable", unitName}, []string{"restart", unitName})
}

func (s Systemd) stop(ctx context.Context) error {
	return s.systemctl(ctx, []string{"disable", "--now", unitName})
}

func (s Systemd) forget(ctx context.Context) error {
	return s.systemctl(ctx, []string{"daemon-reload"})
}

func (s Systemd) running(ctx context.Context) bool {
	return s.systemctl(ctx, []string{"is-active", unitName}) == nil
}
