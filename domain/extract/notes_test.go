package extract_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

const guide = `# CLAUDE.md

@AGENTS.md

<!-- not a note -->
The shop sells tea,
from /home/ann/shop/src.

Testing
-------

To run everything:

~~~sh
# not a heading
make test
~~~

Never touch:
- generated files
  - such as api.go
- [Style](style.md) - a pointer

<private>

- canary

</private>

## Plans

1. [ ] Add gift cards
2. [x] Add tea
`

func notesIn(text string) ([]string, error) {
	lines, err := extract.Notes{Name: "a.md", Content: strings.NewReader(text), Root: root}.Lines()
	return ports.Map(lines, func(l memory.Line) string { return string(l.Kind) + "/" + string(l.State) + " " + l.Text }), err
}

func TestNotesHoweverTheyWereSaved(t *testing.T) {
	for text, want := range map[string][]string{
		guide: {
			"fact/ The shop sells tea,\nfrom src.",
			"fact/ Testing: To run everything:\n~~~sh\n# not a heading\nmake test\n~~~",
			"preference/ Testing: Never touch: generated files\n  - such as api.go",
			"todo/active Plans: Add gift cards",
			"todo/resolved Plans: Add tea",
		},
		"---\nname: db\ndescription: tests: real\ntype: feedback\n---\n\nNo mocks.\n\n**Why:** they lied.\n": {"preference/ No mocks.\n\n**Why:** they lied."},
		"Ask at the café:\n\n# Next\n": {"fact/ Ask at the café:"},
	} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, wide, "\uFEFF" + strings.ReplaceAll(text, "\n", " \r\n"), "\n" + strings.TrimSpace(text),
			strings.NewReplacer(" ", "\u00A0", "é", "e\u0301").Replace(text)} {
			if got, err := notesIn(saved); err != nil || !slices.Equal(got, want) {
				t.Errorf("got  %q, %v\nwant %q", got, err, want)
			}
		}
	}
	for _, bad := range []string{"caf\xe9", "a\x00b\x00", strings.Repeat("> - ", 50) + "a", strings.Repeat("a\n\n", 1<<19), strings.Repeat("a", 1<<19)} {
		if _, err := notesIn(bad); !errors.Is(err, extract.ErrNotes) {
			t.Errorf("%.10q: %v", bad, err)
		}
	}
}

func FuzzNotes(f *testing.F) {
	f.Add(guide)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := notesIn(text); err != nil && !errors.Is(err, extract.ErrNotes) {
			t.Error(err)
		}
	})
}
