package setup_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/adapters/claudecode"
	"github.com/tarnmem/tarn/adapters/codex"
	"github.com/tarnmem/tarn/domain/setup"
)

const (
	oldProgram = "/old place/it's/tarn"
	newProgram = "/new/tarn"
)

func apply(t *testing.T, edit func(string) (string, error), text string) string {
	t.Helper()
	edited, err := edit(text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return edited
}

var jsonSettings = []string{
	"{}\n",
	`{"model":"x","n":1.0,"big":12345678901234567890}`,
	"\uFEFF {\r\n\t\"z\": \"<\\u00e9>\",\r\n\t\"permissions\": {\"allow\": [\"Bash\"], \"deny\": []}\r\n}",
	`{
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say done; tarn hook claude-code"}]}],
        "PreToolUse": []
    },
    "mcpServers": {"other": {"command": "x"}}
}
`,
}

var tomlSettings = []string{
	"", "model = 'x' # no newline", "\uFEFF# mine\r\nmodel = \"x\"\r\n", "[mcp_servers.other]\ncommand = \"x\"\n\n# the end\n",
}

func TestUndoRestoresEveryByte(t *testing.T) {
	for _, client := range []func(home, program string) setup.Client{claudecode.Client, codex.Client} {
		for i, file := range client("/nowhere", oldProgram).Settings {
			moved, originals := client("/nowhere", newProgram).Settings[i], jsonSettings
			if strings.HasSuffix(file.Path, ".toml") {
				originals = tomlSettings
			}
			for _, original := range originals {
				added := apply(t, file.Add, original)
				if again := apply(t, file.Add, added); again != added || !strings.Contains(added, "/old place/") {
					t.Errorf("%s\nbecame\n%s", added, again)
				}
				repointed := apply(t, moved.Add, added)
				if want := apply(t, moved.Add, original); repointed != want {
					t.Errorf("got\n%s\nwant\n%s", repointed, want)
				}
				if undone := apply(t, file.Remove, repointed); undone != original {
					t.Errorf("got %q, want %q", undone, original)
				}
			}
		}
	}
}

func TestUndoKeepsWhatWasAddedSince(t *testing.T) {
	files := codex.Client("/nowhere", newProgram).Settings
	for i, want := range []struct{ before, after string }{
		{
			`{"hooks":{"Stop":[{"hooks":[{"command":"tarn hook codex"}]}, {"hooks":[{"command":"/a/tarn hook codex"},{"command":"mine"}]}]},"a":1}`,
			`{"hooks":{"Stop":[ {"hooks":[{"command":"mine"}]}]},"a":1}`,
		},
		{
			"a = 1\n\n[mcp_servers.tarn]\ncommand = 'tarn'\n# why\nargs = [\n  'mcp',\n]\n\n[mcp_servers.tarn.env]\nA = 'b'\n\n# mine\n[hooks.state]\n",
			"a = 1\n\n# mine\n[hooks.state]\n",
		},
	} {
		if got := apply(t, files[i].Remove, want.before); got != want.after {
			t.Errorf("got %q, want %q", got, want.after)
		}
	}
}

func TestSettingsThatCannotBeEditedAreRefused(t *testing.T) {
	files := codex.Client("/nowhere", newProgram).Settings
	for i, texts := range [][]string{
		{"{", "[]", "{} // note", `{"hooks":[]}`, `{"hooks":null}`, `{"hooks":{"Stop":{}}}`, "\xff\xfe{\x00}\x00"},
		{"a = ", "mcp_servers = {other = {command = 'x'}}", "mcp_servers.tarn.command = 'x'"},
	} {
		for _, text := range texts {
			if got, err := files[i].Add(text); err == nil {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func FuzzJSONStaysValid(f *testing.F) {
	for _, text := range jsonSettings {
		f.Add(text)
	}
	file := claudecode.Client("/nowhere", newProgram).Settings[0]
	f.Fuzz(func(t *testing.T, text string) {
		added, err := file.Add(text)
		if err != nil {
			return
		}
		for _, edited := range []string{added, apply(t, file.Remove, added)} {
			if !json.Valid([]byte(strings.TrimPrefix(edited, "\uFEFF"))) {
				t.Fatalf("%q became %q", text, edited)
			}
		}
	})
}
