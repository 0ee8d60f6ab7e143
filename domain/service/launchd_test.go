package service_test

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/adapters/process"
	"github.com/tarnmem/tarn/domain/service"
	"github.com/tarnmem/tarn/ports"
)

// Like launchd, the stand-in refuses to load a service twice, and unloads one only
// some time after bootout has returned.
const launchctl = `#!/bin/sh
cd "${0%/*}"
case "$1 $2" in
"print gui/501/com.github.tarnmem.tarn")
	[ -s state ] && read -r state <state || exit 113
	[ "$state" = running ] || : >state
	echo "state = $state" ;;
"bootout gui/501/com.github.tarnmem.tarn") echo exiting >state ;;
"enable gui/501/com.github.tarnmem.tarn") ;;
"bootstrap gui/501")
	if [ -s state ] || [ -e refuse ] || [ ! -f "$3" ]; then echo "Bootstrap failed: 5" >&2; exit 5; fi
	echo running >state ;;
*) exit 64 ;;
esac
`

func TestLaunchd(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	bin, ctx := t.TempDir(), t.Context()
	must(os.WriteFile(filepath.Join(bin, "launchctl"), []byte(launchctl), 0o700))
	t.Setenv("PATH", bin)
	manager := service.Launchd{Home: filepath.Join(t.TempDir(), "Ana & <Bo>"), User: 501, Run: process.Run, Clock: ports.SystemClock{}}
	installer := service.Installer{Manager: manager, Files: agentfiles.Machine{}}
	expectStatus := func(want bool) {
		t.Helper()
		if status, err := installer.Status(ctx); err != nil || status.Installed != want || status.Running != want {
			t.Fatalf("got %+v, %v; want both %v", status, err, want)
		}
	}
	odd := `/Users/a b/"q" 'r' <&amp;> ]]> $x %y é`
	definition := service.Definition{Command: []string{odd + "/tarn", "serve", "local"}, Environment: map[string]string{"TARN_HOME": odd}}

	expectStatus(false)
	must(installer.Install(ctx, service.Definition{Command: []string{"/old/tarn"}}))
	must(installer.Install(ctx, definition))
	expectStatus(true)
	text, err := os.ReadFile(manager.File())
	must(err)
	var parsed struct {
		Command []string `xml:"dict>array>string"`
		Values  []string `xml:"dict>dict>string"`
	}
	must(xml.Unmarshal(text, &parsed))
	if !slices.Equal(parsed.Command, definition.Command) || !slices.Equal(parsed.Values, []string{odd}) {
		t.Errorf("got %q", parsed)
	}

	for _, want := range []bool{true, false} {
		if removed, err := installer.Remove(ctx); err != nil || removed != want {
			t.Fatalf("got %v, %v; want %v", removed, err, want)
		}
		expectStatus(false)
	}
	if state, _ := os.ReadFile(filepath.Join(bin, "state")); len(state) > 0 {
		t.Errorf("the service is still %s", state)
	}

	if err := installer.Install(ctx, service.Definition{Command: []string{"/two\nlines"}}); !errors.Is(err, service.ErrValue) {
		t.Errorf("a line break: got %v", err)
	}
	must(os.WriteFile(filepath.Join(bin, "refuse"), nil, 0o600))
	if err := installer.Install(ctx, definition); !errors.Is(err, service.ErrManager) || !strings.Contains(err.Error(), "Bootstrap failed") {
		t.Errorf("a refusal: got %v", err)
	}
	expectStatus(false)
}
