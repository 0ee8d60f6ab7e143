// Package lineagefile remembers the lineages of database servers in a file.
package lineagefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/tarnmem/tarn/ports"
)

// Store implements [ports.LineageStore].
type Store struct{ path string }

// New returns the store in home's data folder.
func New(home ports.Home) Store { return Store{filepath.Join(home.DataDir, "lineages.json")} }

type contents struct {
	Hosts map[ports.Host]ports.Lineage `json:"hosts"`
}

// Load implements [ports.LineageStore].
func (s Store) Load() (map[ports.Host]ports.Lineage, error) {
	var file contents
	saved, err := os.ReadFile(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, ports.ErrLineageFile.Withf("cannot read %s", s.path).Wrap(err)
	} else if err == nil {
		if err := json.Unmarshal(saved, &file); err != nil {
			return nil, ports.ErrLineageFile.Withf("%s is damaged", s.path).
				WithHint("make sure that each database's primary is the right one, then delete the file").Wrap(err)
		}
	}
	if file.Hosts == nil {
		file.Hosts = map[ports.Host]ports.Lineage{}
	}
	return file.Hosts, nil
}

// Update implements [ports.LineageStore].
func (s Store) Update(change func(map[ports.Host]ports.Lineage) error) error {
	unwritable, lock := ports.ErrLineageFile.Withf("cannot write %s", s.path), flock.New(s.path+".lock")
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return unwritable.Wrap(err)
	}
	if err := lock.Lock(); err != nil {
		return unwritable.Wrap(err)
	}
	defer lock.Close()
	hosts, err := s.Load()
	if err != nil {
		return err
	}
	if err := change(hosts); err != nil {
		return err
	}
	text, _ := json.MarshalIndent(contents{hosts}, "", "  ") // strings and numbers always encode
	if err := atomic.WriteFile(s.path, bytes.NewReader(append(text, '\n'))); err != nil {
		return unwritable.Wrap(err)
	}
	if dir, err := os.Open(filepath.Dir(s.path)); err == nil {
		_, _ = dir.Sync(), dir.Close() // not every system can flush a folder
	}
	return nil
}
