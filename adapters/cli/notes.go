package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/extract"
)

func isMarkdown(name string) bool {
	return slices.Contains([]string{".md", ".markdown", ".mdc"}, strings.ToLower(filepath.Ext(name)))
}

func (c importCommand) isNotes() bool {
	info, err := os.Stat(c.File)
	return c.Markdown || isMarkdown(c.File) || err == nil && info.IsDir()
}

// notesAsLines holds the JSON lines that Markdown notes amount to.
type notesAsLines struct{ *bytes.Reader }

func (notesAsLines) Close() error { return nil }

func (c importCommand) openNotes(stdin io.Reader, root string) (io.ReadSeekCloser, error) {
	var out bytes.Buffer
	add := func(name string, content io.Reader, changed time.Time) error {
		lines, err := extract.Notes{Name: name, Content: content, Changed: changed, Root: root}.Lines()
		for _, line := range lines {
			_ = json.NewEncoder(&out).Encode(line) // strings into memory cannot fail
		}
		return err
	}
	var err error
	if c.File == "-" {
		err = add("the input", stdin, time.Now())
	} else {
		err = eachNotes(c.File, add)
	}
	return notesAsLines{bytes.NewReader(out.Bytes())}, err
}

// eachNotes visits a file, or the Markdown files directly in a folder.
func eachNotes(path string, visit func(name string, content io.Reader, changed time.Time) error) error {
	file, err := os.Open(path)
	if err != nil {
		return errInput.Wrap(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return errInput.Wrap(err)
	}
	if !info.IsDir() {
		return visit(path, file, info.ModTime())
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return errInput.Wrap(err)
	}
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return entry.IsDir() || !isMarkdown(entry.Name()) || strings.HasPrefix(entry.Name(), ".")
	})
	if len(entries) == 0 {
		return errInput.Withf("%s holds no Markdown file", path).WithHint("name a file, or the folder that directly holds the notes")
	}
	for _, entry := range entries {
		if err := eachNotes(filepath.Join(path, entry.Name()), visit); err != nil {
			return err
		}
	}
	return nil
}
