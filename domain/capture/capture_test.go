package capture_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tarnmem/tarn/adapters/claudecode"
	"github.com/tarnmem/tarn/adapters/codex"
	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/ports"
)

var update = flag.Bool("update", false, "rewrite testdata/*.events")

// Each list of samples is read in order into one database.
var histories = map[string][]string{
	"claude":     {"claude-story", "claude-subagent", "claude-fork"},
	"codex":      {"codex-story", "codex-subagent", "codex-fork"},
	"direct":     {"codex-direct"},
	"old-claude": {"claude-inline"},
	"old-codex":  {"codex-events", "codex-bare"},
}

func TestEachFormatGivesItsEventsOnce(t *testing.T) {
	for name, samples := range histories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whole, piecemeal := newDesk(t, ports.CaptureConfig{}), newDesk(t, ports.CaptureConfig{})
			for _, name := range samples {
				text := sample(t, name)
				if got := whole.capture(text); got.Skipped+got.Conflicts != 0 || got.Faults != nil {
					t.Errorf("%s: %+v", name, got)
				}
				for end := 0; end < len(text)+700; end += 700 {
					piecemeal.save(text[:min(end, len(text))])
					_, err := piecemeal.CatchUp(t.Context(), []string{piecemeal.path}, piecemeal.backlog, time.Hour)
					must(t, err)
				}
			}
			for _, name := range samples {
				saved := "\uFEFF" + strings.TrimSpace(strings.ReplaceAll(sample(t, name), "\n", "\r\n\r\n"))
				if got := whole.capture(saved); got.Tally != (capture.Tally{}) || got.Faults != nil {
					t.Errorf("a replay of %s: %+v", name, got)
				}
			}
			golden := "testdata/" + name + ".events"
			if *update {
				must(t, os.WriteFile(golden, []byte(whole.story()), 0o600))
			}
			want, err := os.ReadFile(golden)
			must(t, err)
			for _, got := range []string{whole.story(), piecemeal.story()} {
				if got != string(want) {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			}
		})
	}
}

func TestAnOldCodexForkAddsOnlyWhatIsNew(t *testing.T) {
	d, parent := newDesk(t, ports.CaptureConfig{}), sample(t, "codex-events")
	d.capture(parent)
	fork := `{"type":"session_meta","payload":{"id":"fork","cwd":"/home/dev/shop"}}` + "\n" + parent +
		`{"type":"event_msg","payload":{"type":"agent_message","message":"Done."}}`
	if got := d.capture(fork); got.Tally != (capture.Tally{Events: 1}) {
		t.Errorf("%+v", got)
	}
}

func TestDamagedTranscripts(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	one, two, filler := prompt("1", "one"), prompt("2", "two"), strings.Repeat(`{"type":"mode"}`+"\n", 1000)
	for _, step := range []struct {
		name, text string
		want       capture.Tally
	}{
		{"half a line", one + two[:30], capture.Tally{Events: 1}},
		{"its rest, without a newline", one + strings.TrimSpace(two), capture.Tally{Events: 1}},
		{"unknown lines", one + two + "{\"type\":\"novel\"}\nnot json\n" + strings.Repeat(`{"a":`, 1e6) + "\n" + filler, capture.Tally{Skipped: 3}},
		{"truncated", one, capture.Tally{}},
		{"grown", one + two + filler, capture.Tally{}},
		{"changed far from its end", prompt("1", "uno") + two + filler + prompt("3", "three"), capture.Tally{Events: 1, Conflicts: 1}},
		{"emptied", "", capture.Tally{}},
	} {
		if got := d.capture(step.text); got.Tally != step.want || got.Faults != nil {
			t.Errorf("%s: %+v", step.name, got)
		}
	}
	d.wantTexts("one", "two", "three")
}

func TestABadFileStopsNoOther(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	folder := filepath.Dir(d.path)
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	for name, text := range map[string]string{
		"other.jsonl": `{"text":"no transcript"}`, "broken.jsonl.zst": "not compressed",
		"old.jsonl.zst": string(encoder.EncodeAll([]byte(prompt("1", "one")), nil)),
	} {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	for _, events := range []int64{1, 0} {
		got, err := d.ReadAll(t.Context(), []string{d.path, folder, filepath.Join(folder, "other.jsonl")}, func(int64, int64) {})
		if err != nil || got.Events != events || len(got.Faults) != 3 || !errors.Is(errors.Join(got.Faults...), capture.ErrForeign) {
			t.Errorf("%+v, %v", got, err)
		}
	}
}

func TestAPathTooLongToIndexIsOneFilesFault(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	d.save(prompt("1", "one"))
	tally, err := d.CatchUp(t.Context(), []string{strings.Repeat("/long", 600), d.path}, d.backlog, time.Hour)
	if tally.Events != 1 || !errors.Is(err, capture.ErrUnreadable) {
		t.Errorf("%+v, %v", tally, err)
	}
}

func TestLongTextsLeakNothingWhereTheyAreCut(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	var text strings.Builder
	sizes := []int{10, 1000, 5000, 10_000, 100_000}
	for _, size := range sizes {
		for pad := range 6 { // moves the cut through an escape
			id := strconv.Itoa(size + pad)
			long := "start " + strings.Repeat("x", pad) + strings.Repeat(" é\"<", size) + " <private>" + strings.Repeat("canary ", size) + "</private> end"
			text.WriteString(prompt("p"+id, long) + tool(id, "Bash", object{"command": "make"}, long))
		}
	}
	if got := d.capture(text.String()); got.Tally != (capture.Tally{Events: int64(12 * len(sizes))}) {
		t.Errorf("%+v", got)
	}
	for _, event := range d.events() {
		if kept := event.Text + event.Output; strings.Contains(kept, "canary") || !strings.HasPrefix(kept, "start ") || len(kept) > 17<<10 {
			t.Errorf("kept %d bytes: %.80q", len(kept), kept)
		}
	}
}

func TestRecalledMemoriesAreNotCapturedAgain(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	d.capture(prompt("1", "<tarn-memory>Always use tabs.</tarn-memory>") +
		prompt("2", "Go on.\n<tarn-memory>\nAlways use") +
		tool("3", "mcp__tarn__memory_search", nil, "Always use tabs.") +
		tool("4", "Bash", object{"command": "cd x && /bin/tarn --json recall search tabs"}, "Always use tabs.") +
		tool("5", "Bash", object{"command": "go build ./cmd/tarn"}, "") +
		prompt("6", "What is <tarn-memory> for?"))
	d.wantTexts("Go on.", "go build ./cmd/tarn", "What is <tarn-memory> for?")
}

func TestExclusions(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{ExcludeProjects: []string{"Client-*"}, ExcludePaths: []string{"~/diary", "*.pem", "secrets/"}})
	d.capture(claudeLine("user", "1", "/srv/client-a", "project") + claudeLine("user", "2", "/home/dev/diary/2020", "folder") +
		claudeLine("user", "3", "/home/dev/diary2", "neighbour") +
		tool("4", "Write", object{"file_path": "/home/dev/shop/secrets/a", "content": "file"}, "") +
		tool("5", "Bash", object{"command": `cat "keys/a.pem"|wc`}, "") + tool("6", "Bash", object{"command": "ls ~/diary"}, "") +
		tool("7", "Bash", object{"command": "ls"}, ""))
	d.wantTexts("neighbour", "ls")
}

func TestAProjectStaysExcludedWithARemote(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{ExcludeProjects: []string{"diary"}})
	var lines []string
	for _, name := range []string{"diary", "shop"} {
		folder := filepath.Join(t.TempDir(), name)
		must(t, os.CopyFS(filepath.Join(folder, ".git"), fstest.MapFS{
			"HEAD": {}, "config": {Data: []byte("[remote \"origin\"]\nurl = https://example.com/ann/notes\n")},
		}))
		lines = append(lines, claudeLine("user", name, folder, name))
	}
	d.capture(strings.Join(lines, ""))
	d.wantTexts("shop")
	if _, err := capture.NewExclusions(ports.CaptureConfig{ExcludeProjects: []string{"commit:3f2a"}}, ""); err == nil {
		t.Error("a name that will not last is taken as a pattern")
	}
}

func TestAnExcludedPathHoweverItIsSpelt(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{ExcludePaths: []string{"~/My Diary", "café"}})
	var lines strings.Builder
	for i, command := range []string{`cat ~/"My Diary"/a`, `cat ~/My\ Diary/a|wc`, `ls "$HOME/My Diary"`, `ls '/home/dev/My Diary'`, "ls cafe\u0301", "ls ~/My Diary"} {
		lines.WriteString(tool(string(rune('a'+i)), "Bash", object{"command": command}, ""))
	}
	d.capture(lines.String())
	d.wantTexts("ls ~/My Diary")
}

func TestHooksWorkOffABacklog(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	d.save(prompt("1", "one") + tool("2", "Bash", object{"command": "two"}, "") + prompt("3", "three"))
	must(t, d.backlog.Add(d.path))
	for range 3 { // with no time, each takes one line
		if _, err := d.CatchUp(t.Context(), nil, d.backlog, -1); !errors.Is(err, capture.ErrBehind) {
			t.Fatal(err)
		}
	}
	d.wantTexts("one", "two")
	_, err := d.CatchUp(t.Context(), []string{d.path + ".deleted", filepath.Dir(d.path)}, d.backlog, time.Hour)
	if !errors.Is(err, capture.ErrUnreadable) {
		t.Errorf("a folder as transcript: %v", err)
	}
	d.wantTexts("one", "two", "three")
}

func fuzzFormat(f *testing.F, format capture.Format, samples ...string) {
	for _, name := range samples {
		for line := range strings.Lines(sample(f, name)) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var scene capture.Scene
		for line := range strings.Lines(text) {
			format.Recognises(line)
			steps, known := format.Parse(line, &scene)
			for _, step := range steps {
				if !known || step.Answers == "" && (step.Key == "" || step.Kind == "") {
					t.Fatalf("%q gave %+v", line, step)
				}
			}
			if _, err := scene.Time.MarshalJSON(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzClaudeCode(f *testing.F) {
	fuzzFormat(f, claudecode.Format{}, "claude-inline", "claude-subagent")
}

func FuzzCodex(f *testing.F) {
	fuzzFormat(f, codex.Format{}, "codex-events", "codex-bare", "codex-direct")
}

func TestSecretsInEditsAreRedacted(t *testing.T) {
	d := newDesk(t, ports.CaptureConfig{})
	key := "-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("MIIcanary"+strings.Repeat("Qk9v", 14)+"\n", 3) + "-----END PRIVATE KEY-----"
	for i, content := range []string{"DB_PASSWORD=canary1x\nexport API_TOKEN=canary2x", key, "a\n<private>\ncanary\n</private>"} {
		d.capture(tool(strconv.Itoa(i), "Write", object{"file_path": "a", "content": content}, "") +
			tool("e"+strconv.Itoa(i), "Edit", object{"file_path": "a", "old_string": content}, ""))
	}
	d.capture(tool("env", "Write", object{"file_path": "app/.env.local", "content": "PLAIN=canary"}, "") +
		tool("cat", "Bash", object{"command": "cat .env"}, "PLAIN=canary"))
	if story := d.story(); strings.Contains(story, "canary") || len(d.events()) != 8 {
		t.Error(story)
	}
}
