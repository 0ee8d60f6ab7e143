// Package capture reads the agents' transcripts into events: once each,
// redacted, and from where the last reading stopped.
package capture

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A Format reads one client's transcripts. Each line that it is given is a
// valid JSON object.
type Format interface {
	Client() ports.AgentClient
	// Recognises reports whether only this client writes such a line.
	Recognises(line string) bool
	// Parse returns a line's steps, and brings scene up to date. A line that is
	// known to hold nothing worth keeping has no steps.
	Parse(line string, scene *Scene) (steps []Step, known bool)
}

// A Scene is what a transcript has said so far of the lines that follow. It is
// stored between readings, and so holds nothing that anybody wrote or said.
type Scene struct {
	Session string    `json:"session,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Folder  string    `json:"folder,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	// Project is set where the transcript names its git remote.
	Project ports.Project `json:"project,omitempty"`

	// Origin is the earliest thread whose history the transcript holds.
	Origin string `json:"origin,omitempty"`
	// Inherited is the ordinal of the first line that is no copy of a parent's.
	Inherited int64 `json:"inherited,omitempty"`
	// Messages counts those that have no ID of their own.
	Messages int64 `json:"messages,omitempty"`
	// Itemized is set where each finished tool call has one line to itself.
	Itemized bool `json:"itemized,omitempty"`
}

// SetTime moves the scene to a line's timestamp, if that is one.
func (s *Scene) SetTime(timestamp string) {
	if at, err := time.Parse(time.RFC3339, timestamp); err == nil && at.Year() > 0 && at.Year() < 9999 {
		s.Time = at.UTC().Truncate(time.Millisecond)
	}
}

// A Step is an event, or half of a tool call, as its client wrote it.
type Step struct {
	// Key is the same in every copy of the step, and differs from any other's.
	Key  string
	Kind ports.EventKind
	// Awaits names a call that becomes an event when a step that Answers it
	// brings its Exit and Output.
	Awaits, Answers string
	ports.EventBody
}

// Message returns the step of a prompt, a reply or a summary.
func Message(key string, kind ports.EventKind, text string) Step {
	return Step{Key: key, Kind: kind, EventBody: ports.EventBody{Text: text}}
}

// Signed puts sign before each line of text, as a diff does.
func Signed(sign, text string) string {
	if text == "" {
		return ""
	}
	return sign + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+sign) + "\n"
}

// Files opens transcripts.
type Files interface {
	// Find returns the file at path, or the files of JSON lines below it, and
	// what it could not look into.
	Find(path string) ([]Transcript, error)
	// Open reads a file from an offset, which may lie past its end. It returns
	// [fs.ErrNotExist] for a file that is not there.
	Open(path string, offset int64) (io.ReadCloser, error)
}

// A Locator finds the workspace of a folder, which need not exist. Recorded is
// the project that a transcript names, if any. Firm is false where the project
// is only a folder's name.
type Locator func(ctx context.Context, folder string, recorded ports.Project) (workspace ports.Workspace, firm bool)
