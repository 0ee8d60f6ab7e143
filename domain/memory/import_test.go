package memory_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

const notes = `{"text": "use pnpm", "supersedes": 7, "kind": "Decision", "later": {"unknown": true}}
{"text": "use npm", "id": 7, "time": "2026-01-02 03:04:05.678912+01:00", "by": "Zoë", "conversation": "c", "files": "a.go"}
{"text": "rotate the keys\u0000 ", "kind": "todo", "state": "resolved", "ref": null}
{"text": "use npm", "ref": "other"}
{"text": "use pnpm"}
`

func TestImportingAgainSkips(t *testing.T) {
	ann := newDevice(t, 1)
	ann.imports(notes, ports.Private, memory.Imported{Imported: 4, Skipped: 1})
	ann.expect("use npm", ports.Superseded)
	ann.expect("rotate the keys\x00 ", ports.Resolved)
	if got := memory.LineOf(ann.get("use npm")).Time; got != "2026-01-02T02:04:05.678Z" {
		t.Errorf("time %s", got)
	}

	ann.remember("use npm", ports.Private, idOf("use pnpm"))
	before := ann.export()
	ann.imports(notes, ports.Private, memory.Imported{Skipped: 5})
	if after := ann.export(); after != before {
		t.Errorf("an old file changed\n%s\ninto\n%s", before, after)
	}
}

func TestImportSharesWhatIsStoredWithItsState(t *testing.T) {
	ann, bob := newDevice(t, 1), newDevice(t, 2)
	ann.imports(notes, ports.Private, memory.Imported{Imported: 4, Skipped: 1})
	before := ann.export()
	ann.imports(notes, team, memory.Imported{Skipped: 5, Shared: 4})
	bob.apply(team, ann.sent[team]...)
	if ann.export() != before || bob.export() != before {
		t.Errorf("before:\n%s\nsharer:\n%s\nteammate:\n%s", before, ann.export(), bob.export())
	}
	sent := len(ann.sent[team])
	ann.imports(notes, team, memory.Imported{Skipped: 5})
	if len(ann.sent[team]) != sent {
		t.Error("a repeated import queued operations")
	}
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := newDevice(t, 1)
	clean.imports(notes, ports.Private, memory.Imported{Imported: 4, Skipped: 1})
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(notes)
	for name, file := range map[string]string{
		"BOM": "\uFEFF" + notes, "UTF-16": utf16, "CRLF": strings.ReplaceAll(notes, "\n", "\r\n"),
		"blank lines": strings.ReplaceAll(notes, "\n", "\n \n"), "no last newline": strings.TrimSpace(notes),
	} {
		d := newDevice(t, 1)
		if _, err := d.tryImport(file, ports.Private); err != nil || d.export() != clean.export() {
			t.Errorf("%s: %v\n%s", name, err, d.export())
		}
	}
}

func TestABadLineIsNamedAndNothingIsImported(t *testing.T) {
	var good strings.Builder
	const goodLines = 2100 // more than one batch
	for i := range goodLines {
		fmt.Fprintf(&good, `{"text": "note %d", "id": "n%d"}`+"\n", i, i)
	}
	ann := newDevice(t, 1)
	for line, want := range map[string]string{
		`{"text": "a"`:                         "not JSON",
		`{"text": "a"} {"text": "b"}`:          "not JSON",
		`["a"]`:                                "JSON array",
		"{\"text\": \"a\"}\r{\"text\": \"b\"}": "CR alone",
		`# notes`:                              "not a JSON object",
		`{"txt": "a"}`:                         "text is missing",
		`{"text": 1}`:                          `"text" cannot be a JSON number`,
		`{"text": "a", "ref": {}}`:             `"ref" cannot be a JSON object`,
		"{\"text\": \"caf\xe9\"}":              "not UTF-8",
		`{"text": "a", "kind": "idea"}`:        "kind",
		`{"text": "a", "state": "gone"}`:       "state",
		`{"text": "a", "time": "01/02/2026"}`:  "time",
		`{"text": "a", "time": "9999-12-31T23:59:59-05:00"}`:       "time",
		`{"text": "a", "files": ["\u0000"]}`:                       "NUL",
		`{"text": "a", "supersedes": "nobody"}`:                    "no line's id",
		`{"text": "a", "id": "a", "supersedes": ["n1", "a"]}`:      "itself",
		`{"text": "a", "id": "n1", "supersedes": "n1"}`:            "earlier line",
		`{"text": "` + strings.Repeat("a", 256<<10+1) + `"}`:       "256 KiB",
		`{"text": "a", "x": "` + strings.Repeat("a", 5<<20) + `"}`: "4 MiB",
	} {
		_, err := ann.tryImport(good.String()+"\n"+line, ports.Private)
		if !errors.Is(err, memory.ErrImportLine) || !strings.HasPrefix(err.Error(), fmt.Sprintf("line %d: ", goodLines+2)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v, want %q", line, err, want)
		}
	}
	if got := ann.export(); got != "" {
		t.Errorf("stored %.200s", got)
	}
}
