package keyfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnmem/tarn/ports"
)

// read returns a file's one line, however an editor has saved it.
func (s Store) read(name string) (string, error) {
	saved, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", ports.ErrKeyMissing.Withf("%s is missing", s.path(name))
	} else if err != nil {
		return "", errFile.Wrap(err)
	}
	return textOf(bytes.NewReader(saved))
}

func textOf(saved io.Reader) (string, error) {
	text, err := io.ReadAll(transform.NewReader(saved, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	return strings.TrimSpace(string(text)), err
}

// write flushes line to a draft before publish gives it its name, so that the
// name never stands for half a file.
func (s Store) write(name, line string, publish func(draft, path string) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return errFile.Wrap(err)
	}
	draft, err := os.CreateTemp(s.dir, "."+name+"-*")
	if err != nil {
		return errFile.Wrap(err)
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(line + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errFile.Wrap(err)
	}
	if err := errors.Join(publish(draft.Name(), s.path(name)), flushDir(s.dir)); err != nil {
		return errFile.Wrap(err)
	}
	_ = flushDir(filepath.Dir(s.dir)) // the folder may be new; its parent need not be readable
	return nil
}

func (s Store) remove(name string) error {
	err := os.Remove(s.path(name))
	if err == nil {
		err = flushDir(s.dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errFile.Wrap(err)
	}
	return nil
}

// keepFirst publishes a draft unless another process was quicker.
func keepFirst(draft, path string) error {
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func flushDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot flush a folder
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
