package system

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// An agentHost runs hooks as a client does.
type agentHost struct {
	host
	home, transcripts string
}

func newAgentHost(t *testing.T) agentHost {
	a := agentHost{newHost(t), filepath.Join(t.TempDir(), "unborn"), t.TempDir()}
	return a.with("TARN_HOME=" + a.home)
}

func (a agentHost) with(variable string) agentHost {
	a.env = append(slices.Clone(a.env), variable)
	return a
}

func (a agentHost) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

type fields = map[string]any

// say adds a prompt to a session's transcript, and returns its Stop hook's payload.
func (a agentHost) say(session, text string) fields {
	return a.record(session, "user", text)
}

func (a agentHost) record(session, role string, content any) fields {
	path := filepath.Join(a.transcripts, session+".jsonl")
	earlier, _ := os.ReadFile(path)
	line, _ := json.Marshal(fields{
		"type": role, "uuid": fmt.Sprint(session, "/", len(earlier)), "sessionId": session, "cwd": a.transcripts, "message": fields{"content": content},
	})
	if err := os.WriteFile(path, slices.Concat(earlier, line, []byte("\n")), 0o600); err != nil {
		a.t.Error(err)
	}
	return fields{"hook_event_name": "Stop", "session_id": session, "transcript_path": path, "cwd": a.transcripts}
}

// fire requires that a hook does no harm, and returns what it printed.
func (a agentHost) fire(payload fields, prepare ...func(*exec.Cmd)) string {
	a.t.Helper()
	var stderr bytes.Buffer
	text, _ := json.Marshal(payload)
	command := a.command("hook", "claude-code")
	command.Stdin, command.Stderr = bytes.NewReader(text), &stderr
	for _, change := range prepare {
		change(command)
	}
	output, err := command.Output()
	if err != nil || stderr.Len() > 0 || len(output) > 0 && (payload["hook_event_name"] == "Stop" || !json.Valid(output)) {
		a.t.Errorf("the hook gave %v, stdout %q, stderr %q", err, output, &stderr)
	}
	return string(output)
}

// fireInTime is fire, repeated while the machine is too busy for the hook's time
// limit. It also waits for the processes that the hook leaves running.
func (a agentHost) fireInTime(payload fields) (printed string) {
	a.t.Helper()
	until(a.t, time.Millisecond, func() error {
		// They inherit the third descriptor, and so keep stderr's pipe open.
		if printed = a.fire(payload, underShell("exec 3>&2")); slices.Contains([]string{"hook_timeout", "capture_behind"}, a.fault()) {
			return errors.New("each hook runs out of time")
		}
		return nil
	})
	return printed
}

// fault returns the code of what status holds against the hooks.
func (a agentHost) fault() string {
	var status struct{ Problems []struct{ Code string } }
	if a.run(&status, "status"); len(status.Problems) == 0 {
		return ""
	}
	return status.Problems[0].Code
}

// settle fires another session's hooks until one finishes, which on a busy
// machine need not be the first. Then all must have been captured.
func (a agentHost) settle(events int64) {
	a.t.Helper()
	for attempt := 0; ; attempt++ {
		if a.fire(fields{"hook_event_name": "Stop"}); a.fault() == "" {
			break
		} else if attempt == 20 {
			a.t.Fatalf("hooks go on failing: %s", a.fault())
		}
	}
	var stored int64
	a.check(testdb.Raw(a.t, a.database()).QueryRow("SELECT count(*) FROM events").Scan(&stored))
	if stored != events {
		a.t.Errorf("%d events are stored, want %d", stored, events)
	}
}

func (a agentHost) database() ports.DatabaseURL {
	return ports.SQLiteURL(filepath.Join(a.home, "tarn.db"))
}

func underShell(first string) func(*exec.Cmd) {
	return func(command *exec.Cmd) {
		command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", first + `; exec "$@"`, "sh"}, command.Args...)
	}
}

func TestALaterHookMakesUpForAFault(t *testing.T) {
	faults := map[string]func(agentHost, fields){
		"locked": func(a agentHost, payload fields) {
			holder, err := testdb.Raw(a.t, a.database()).Conn(a.t.Context())
			a.check(err)
			defer holder.Close()
			_, err = holder.ExecContext(a.t.Context(), "BEGIN IMMEDIATE")
			a.check(err)
			a.fire(payload)
			_, err = holder.ExecContext(a.t.Context(), "ROLLBACK")
			a.check(err)
		},
		"full": func(a agentHost, payload fields) { a.fire(payload, underShell("ulimit -f 8")) },
		"read-only": func(a agentHost, payload fields) {
			// Unlike a file's mode, a newer write version in its header also stops root.
			file, err := os.OpenFile(filepath.Join(a.home, "tarn.db"), os.O_WRONLY, 0)
			a.check(err)
			defer file.Close()
			_, _ = file.WriteAt([]byte{3}, 18)
			a.fire(payload)
			_, _ = file.WriteAt([]byte{2}, 18)
		},
		"unreachable": func(a agentHost, payload fields) {
			a.with("TARN_DATABASE_URL=postgres:///tarn?host=" + a.transcripts).fire(payload)
		},
		"half migrated": func(a agentHost, payload fields) {
			db := testdb.Raw(a.t, a.database())
			_, err := db.Exec("UPDATE tarn_migrations SET dirty = true")
			a.check(err)
			a.fire(payload)
			_, err = db.Exec("UPDATE tarn_migrations SET dirty = false")
			a.check(err)
		},
	}
	for name, fire := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAgentHost(t)
			a.run(nil, "status")
			if fire(a, a.say("s", "Hello.")); a.fault() == "" {
				t.Error("status knows of no fault")
			}
			a.settle(1)
		})
	}
}

func TestAHookDoesNotWaitForItsPayload(t *testing.T) {
	t.Parallel()
	a := newAgentHost(t)
	silent, open, err := os.Pipe()
	a.check(err)
	defer open.Close()
	defer silent.Close()
	if a.fire(nil, func(command *exec.Cmd) { command.Stdin = silent }); a.fault() != "hook_timeout" {
		t.Errorf("the fault is %q", a.fault())
	}
}

func TestTenAgentsStartAtOnce(t *testing.T) {
	a := newAgentHost(t)
	var agents sync.WaitGroup
	for agent := range 10 {
		agents.Go(func() {
			for turn := range 3 {
				a.fire(a.say(fmt.Sprint("agent", agent), fmt.Sprint("Turn ", turn)))
			}
		})
	}
	agents.Wait()
	a.settle(30)
}

func TestFirstCommandsAtOnceAllSucceed(t *testing.T) {
	a := newAgentHost(t)
	a.say("s", "Hello.")
	a.atOnce("capture", a.transcripts)
	a.settle(1)
}

func TestPrivateSpansAreStoredNowhere(t *testing.T) {
	a := newAgentHost(t)
	const private = "Always use <private>canary</private> tabs."
	a.say("s", private)
	input := fields{"command": private, "file_path": private, "content": private, "todos": []fields{{"content": private}}}
	for _, tool := range []string{"Bash", "Write", "TodoWrite", private} {
		a.record("s", "assistant", []fields{{"type": "text", "text": private}, {"type": "tool_use", "id": "1", "name": tool, "input": input}})
		a.run(nil, "capture", a.transcripts) // with the call still open
		a.record("s", "user", []fields{{"type": "tool_result", "tool_use_id": "1", "content": private}})
	}
	for _, event := range []string{"SessionStart", "UserPromptSubmit", "Stop", private} {
		payload := a.say("s", private)
		for _, field := range []string{"prompt", "last_assistant_message", "tool_input", "tool_response", "source", "session_id", "cwd", "agent_transcript_path"} {
			payload[field] = private
		}
		payload["hook_event_name"] = event
		a.fire(payload)
	}
	a.settle(13)
	a.check(filepath.WalkDir(a.home, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("canary")) {
			t.Errorf("%s holds the span", path)
		}
		return err
	}))
}

func TestTarnDoesNotLearnFromItself(t *testing.T) {
	a := newAgentHost(t)
	payload := a.say("first", "Always indent with tabs in this repo.")
	a.run(nil, "capture", a.transcripts)
	payload["hook_event_name"], payload["session_id"] = "SessionStart", "second"
	var answer struct {
		HookSpecificOutput struct{ HookEventName, AdditionalContext string }
	}
	a.check(json.Unmarshal([]byte(a.fireInTime(payload)), &answer))
	briefing := answer.HookSpecificOutput
	if briefing.HookEventName != "SessionStart" || !strings.Contains(briefing.AdditionalContext, "indent with tabs") {
		t.Fatalf("the briefing is %+v", briefing)
	}
	a.fire(a.say("second", briefing.AdditionalContext))
	a.with(ports.InternalVariable + "=1").fire(a.say("extractor", "Always answer in JSON."))
	a.settle(1)
}
