package capture_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/adapters/claudecode"
	"github.com/tarnmem/tarn/adapters/codex"
	"github.com/tarnmem/tarn/adapters/git"
	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// A desk is a database, and one transcript to capture into it.
type desk struct {
	*testing.T
	*capture.Capturer
	store   ports.LocalStore
	backlog agentfiles.Journal
	path    string
}

func newDesk(t *testing.T, config ports.CaptureConfig) desk {
	excluded, err := capture.NewExclusions(config, "/home/dev")
	must(t, err)
	store, folder := testdb.SQLite.Open(t, ports.RoleLocal).Local(), t.TempDir()
	formats := []capture.Format{claudecode.Format{}, codex.Format{}}
	return desk{
		t, capture.NewCapturer(store, agentfiles.Transcripts{}, formats, git.LocatePast, excluded, ports.SystemClock{}),
		store, agentfiles.NewJournal(ports.Home{DataDir: folder}), filepath.Join(folder, "talk.jsonl"),
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".jsonl")
	must(t, err)
	return string(text)
}

func (d desk) save(text string) { must(d.T, os.WriteFile(d.path, []byte(text), 0o600)) }

// capture reads the transcript after it has become text.
func (d desk) capture(text string) capture.History {
	d.Helper()
	d.save(text)
	history, err := d.ReadAll(d.Context(), []string{d.path}, func(int64, int64) {})
	must(d.T, err)
	return history
}

func (d desk) events() (events []ports.Event) {
	must(d.T, d.store.View(d.Context(), func(view ports.LocalView) (err error) {
		events, err = view.Events().Window(d.Context(), ports.EventWindow{Limit: 1e6})
		return err
	}))
	slices.SortFunc(events, func(a, b ports.Event) int { return int(a.Seq - b.Seq) })
	return events
}

// story is the events, one a line.
func (d desk) story() string {
	var story strings.Builder
	for _, event := range d.events() {
		if event.Agent != "" {
			story.WriteString("delegated ")
		}
		fmt.Fprintf(&story, "%s %s\n", event.Kind, event.Payload())
	}
	return story.String()
}

func (d desk) wantTexts(want ...string) {
	d.Helper()
	got := ports.Map(d.events(), func(event ports.Event) string { return event.Text + event.Command })
	if !slices.Equal(got, want) {
		d.Errorf("captured %.200q, want %q", got, want)
	}
}

type object = map[string]any

func claudeLine(role, uuid, folder string, content any) string {
	line, _ := json.Marshal(object{"type": role, "uuid": uuid, "sessionId": "s", "cwd": folder, "message": object{"content": content}})
	return string(line) + "\n"
}

func prompt(uuid, text string) string { return claudeLine("user", uuid, "/home/dev/shop", text) }

func tool(uuid, name string, input object, output string) string {
	return claudeLine("assistant", uuid, "/home/dev/shop", []object{{"type": "tool_use", "id": uuid, "name": name, "input": input}}) +
		claudeLine("user", uuid+"r", "/home/dev/shop", []object{{"type": "tool_result", "tool_use_id": uuid, "content": output, "is_error": true}})
}
