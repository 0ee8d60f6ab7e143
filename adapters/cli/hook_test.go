package cli

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/ports"
)

func TestAHookSurvivesAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where the hook never runs out of time
		var printed bytes.Buffer
		journal := agentfiles.NewJournal(ports.Home{DataDir: t.TempDir()})
		HookRunner{
			Terminal: &Terminal{Stdin: strings.NewReader(`{"hook_event_name":"Stop"}`), Stdout: &printed, Stderr: &printed},
			Journal:  journal, Backlog: journal,
			Call: func(context.Context, reflect.Value) error { panic("in <private>canary</private>") },
		}.Run(t.Context(), []string{"hook", "codex"})
		fault := journal.Record(ports.Codex).Fault
		if fault == nil || !errors.Is(fault, ports.ErrInternal) || strings.Contains(fault.Message, "canary") || printed.Len() > 0 {
			t.Errorf("recorded %v, printed %q", fault, &printed)
		}
	})
}
