package service

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	label   = "com.github.tarnmem.tarn"
	logFile = "Library/Logs/tarn.log"

	unloadPoll  = 100 * time.Millisecond
	unloadLimit = 35 * time.Second // longer than ExitTimeOut
)

// Launchd is the user's login session on macOS.
type Launchd struct {
	Home  string
	User  int
	Run   Run
	Clock ports.Clock
}

// File implements [Manager].
func (l Launchd) File() string { return path.Join(l.Home, "Library/LaunchAgents", label+".plist") }

// Logs implements [Manager].
func (Launchd) Logs() string { return "tail ~/" + logFile }

const plist = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- %s -->
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array>
%s	</array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ExitTimeOut</key><integer>30</integer>
	<key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`

func (l Launchd) render(d Definition) string {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	var command, environment strings.Builder
	for _, word := range d.Command {
		fmt.Fprintf(&command, "\t\t<string>%s</string>\n", escape(word))
	}
	for _, name := range d.variables() {
		fmt.Fprintf(&environment, "\t\t<key>%s</key><string>%s</string>\n", name, escape(d.Environment[name]))
	}
	return fmt.Sprintf(plist, mark, label, &command, &environment, escape(path.Join(l.Home, logFile)))
}

func (l Launchd) domain() string { return "gui/" + strconv.Itoa(l.User) }

func (l Launchd) target() string { return l.domain() + "/" + label }

func (l Launchd) launchctl(ctx context.Context, args ...string) error {
	if _, err := l.Run(ctx, "launchctl", args...); err != nil {
		return ErrManager.Withf("`launchctl %s` failed", args[0]).WithHint("run this while logged in at the desktop, not through sudo").Wrap(err)
	}
	return nil
}

func (l Launchd) start(ctx context.Context) error {
	if err := l.stop(ctx); err != nil {
		return err
	}
	if err := l.launchctl(ctx, "enable", l.target()); err != nil {
		return err
	}
	return l.launchctl(ctx, "bootstrap", l.domain(), l.File())
}

// stop waits, since bootout may return, or fail, while the process is still ending.
func (l Launchd) stop(ctx context.Context) error {
	loaded := func() bool { return l.launchctl(ctx, "print", l.target()) == nil }
	if !loaded() {
		return ctx.Err()
	}
	refusal := l.launchctl(ctx, "bootout", l.target())
	for began := l.Clock.Now(); loaded(); {
		if l.Clock.Now().Sub(began) > unloadLimit {
			return ErrManager.Withf("launchd does not stop %s", label).WithHint("run `launchctl bootout %s`", l.target()).Wrap(refusal)
		}
		if err := l.Clock.Sleep(ctx, unloadPoll); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (Launchd) forget(context.Context) error { return nil }

func (l Launchd) running(ctx context.Context) bool {
	report, err := l.Run(ctx, "launchctl", "print", l.target())
	return err == nil && strings.Contains(report, "state = running")
}
