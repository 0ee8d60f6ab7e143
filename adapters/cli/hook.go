package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/redact"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

const (
	// A hook's work is cancelled at hookLimit, and abandoned hookGrace later.
	// Both end before the client's own timeout.
	hookLimit  = 1500 * time.Millisecond
	hookGrace  = 300 * time.Millisecond
	maxPayload = 32 << 20
)

var (
	errHookUsage   = ports.NewError(ports.Invalid, "hook_usage", "a hook's command is not `tarn hook claude-code` or `tarn hook codex`", "correct it in the client's settings, or run `tarn setup`")
	errHookPayload = ports.NewError(ports.Invalid, "hook_payload", "the client did not send a hook's JSON on stdin", "if this lasts, upgrade tarn")
	errHookLate    = ports.NewError(ports.Busy, "hook_timeout", "a hook ran out of time", "a later one catches up; `tarn capture` does so now, or names the cause")
)

// hookCommand only documents the command. A client's call never meets the
// parser, whose errors would block the agent.
type hookCommand struct {
	Client ports.AgentClient `arg:"" enum:"claude-code,codex" help:"claude-code or codex."`
}

// IsHook reports whether a command line is a client's call of a hook.
func IsHook(args []string) bool {
	command := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	return command >= 0 && args[command] == "hook" && !slices.Contains(args, "--help") && !slices.Contains(args, "-h")
}

// A HookRunner runs a hook so that nothing can harm the agent.
type HookRunner struct {
	Terminal *Terminal
	Journal  setup.Journal
	Backlog  capture.Backlog
	// Call runs a function as it would a command's Run method.
	Call func(ctx context.Context, run reflect.Value) error
}

// Run returns on time whatever happens, and leaves its fault in the journal.
func (h HookRunner) Run(ctx context.Context, args []string) {
	if os.Getenv(ports.InternalVariable) != "" {
		return // the agent is tarn's own extraction model
	}
	client, usage := hookClient(args)
	ctx, cancel := context.WithTimeout(ctx, hookLimit)
	defer cancel()
	outcome := make(chan error, 1)
	go func() {
		defer func() {
			if failure := recover(); failure != nil {
				outcome <- ports.ErrInternal.Wrap(fmt.Errorf("%v", failure))
			}
		}()
		outcome <- errors.Join(usage, h.serve(ctx))
	}()
	var fault error = errHookLate
	select {
	case fault = <-outcome:
	case <-time.After(hookLimit + hookGrace):
	}
	_ = h.Journal.Fired(client, storable(fault)) // there is nobody left to tell
}

func hookClient(args []string) (client ports.AgentClient, _ error) {
	client = setup.UnknownClient
	for _, known := range []ports.AgentClient{ports.ClaudeCode, ports.Codex} {
		if slices.Contains(args, string(known)) {
			client = known
		}
	}
	if client == setup.UnknownClient || slices.ContainsFunc(args, func(arg string) bool { return arg != "hook" && arg != "--json" && arg != string(client) }) {
		return client, errHookUsage
	}
	return client, nil
}

func storable(fault error) *ports.Error {
	if fault == nil {
		return nil
	}
	if errors.Is(fault, context.DeadlineExceeded) || errors.Is(fault, context.Canceled) {
		fault = errHookLate
	}
	known := ports.Classify(fault)
	return ports.NewError(known.Kind, known.Code, redact.Text(fault.Error()), known.Hint)
}

func (h HookRunner) serve(ctx context.Context) error {
	call := hookCall{backlog: h.Backlog}
	var fault error
	if err := json.NewDecoder(io.LimitReader(h.Terminal.Stdin, maxPayload)).Decode(&call.hookPayload); err != nil || call.Event == "" {
		fault = errHookPayload // the decoder's own words could quote a prompt
	}
	// The leads come first: if all else fails, a later hook follows them.
	for _, path := range []string{call.AgentTranscript, call.Transcript} {
		if path, ok := transcriptPath(path); ok {
			call.transcripts = append(call.transcripts, path)
			fault = errors.Join(fault, h.Backlog.Add(path))
		}
	}
	return errors.Join(fault, h.Call(ctx, reflect.ValueOf(call.run)))
}

// transcriptPath spells a path as the capture command does, and accepts only what
// can be a transcript's, since it is stored unredacted.
func transcriptPath(given string) (string, bool) {
	path, err := filepath.Abs(given)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved, given != ""
	}
	return path, err == nil && strings.HasSuffix(path, ".jsonl") && redact.Text(path) == path
}
