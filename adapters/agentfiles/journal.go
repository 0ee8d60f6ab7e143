package agentfiles

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

const (
	setUpFile = ".setup"
	// The last hook's fault, or null. The file's time is the hook's.
	outcomeFile = ".json"
	leadsFolder = "leads"
)

// A Journal is the folder where hooks leave their outcomes, and the paths of the
// transcripts that they were told of. Nothing in it is worth a flush to disk.
type Journal struct{ folder string }

// NewJournal returns the journal in home.
func NewJournal(home ports.Home) Journal { return Journal{filepath.Join(home.DataDir, "hooks")} }

// Record implements [setup.Journal].
func (j Journal) Record(client ports.AgentClient) setup.Record {
	name := filepath.Join(j.folder, string(client))
	record := setup.Record{SetUp: Machine{}.Exists(name + setUpFile)}
	if info, err := os.Stat(name + outcomeFile); err == nil {
		record.Fired = info.ModTime().UTC()
		text, _ := os.ReadFile(name + outcomeFile)
		_ = json.Unmarshal(text, &record.Fault) // a crash can leave it empty
	}
	return record
}

// Reset implements [setup.Journal].
func (j Journal) Reset(client ports.AgentClient, setUp bool) error {
	err := errors.Join(j.remove(string(client)+outcomeFile), j.remove(string(client)+setUpFile))
	if err != nil || !setUp {
		return err
	}
	return j.write(string(client)+setUpFile, nil)
}

// Fired implements [setup.Journal].
func (j Journal) Fired(client ports.AgentClient, fault *ports.Error) error {
	text, err := json.Marshal(fault)
	return errors.Join(err, j.write(string(client)+outcomeFile, text))
}

// Add implements [capture.Backlog].
func (j Journal) Add(path string) error { return j.write(leadName(path), []byte(path)) }

// Drop implements [capture.Backlog].
func (j Journal) Drop(path string) error { return j.remove(leadName(path)) }

// Leads implements [capture.Backlog].
func (j Journal) Leads() (leads []capture.Lead, _ error) {
	entries, err := os.ReadDir(filepath.Join(j.folder, leadsFolder))
	for _, entry := range entries {
		path, _ := os.ReadFile(filepath.Join(j.folder, leadsFolder, entry.Name())) // another hook may have dropped it
		if info, err := entry.Info(); err == nil && entry.Name() == filepath.Base(leadName(string(path))) {
			leads = append(leads, capture.Lead{Path: string(path), Named: info.ModTime()})
		}
	}
	slices.SortFunc(leads, func(a, b capture.Lead) int { return b.Named.Compare(a.Named) })
	return leads, unlessAbsent(err)
}

func leadName(path string) string {
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(leadsFolder, hex.EncodeToString(sum[:12]))
}

// write overwrites a file in place. Truncating it first, or renaming another over
// it, would make some file systems flush.
func (j Journal) write(name string, text []byte) error {
	path := filepath.Join(j.folder, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Close())
}

func (j Journal) remove(name string) error {
	return unlessAbsent(os.Remove(filepath.Join(j.folder, name)))
}
