package memory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnmem/tarn/ports"
)

// A Line is one memory as export writes it and import reads it.
type Line struct {
	ID           label             `json:"id"`
	Text         string            `json:"text"`
	Kind         ports.MemoryKind  `json:"kind"`
	Time         string            `json:"time"`
	Ref          label             `json:"ref,omitempty"`
	Project      string            `json:"project"`
	By           string            `json:"by,omitempty"`
	Conversation label             `json:"conversation,omitempty"`
	Source       string            `json:"source,omitempty"`
	Files        labels            `json:"files,omitempty"`
	State        ports.MemoryState `json:"state"`
	Supersedes   labels            `json:"supersedes,omitempty"`
}

// A label is a string, which other systems may have written as a number.
type label string

func (l *label) UnmarshalJSON(raw []byte) error {
	if raw[0] == '-' || '0' <= raw[0] && raw[0] <= '9' {
		*l = label(raw)
		return nil
	}
	return json.Unmarshal(raw, (*string)(l))
}

// labels is a list, or one label alone.
type labels []label

func (l *labels) UnmarshalJSON(raw []byte) error {
	if raw[0] == '[' || raw[0] == 'n' {
		return json.Unmarshal(raw, (*[]label)(l))
	}
	*l = make(labels, 1)
	return json.Unmarshal(raw, &(*l)[0])
}

// LineOf returns the line that imports as the same memory.
func LineOf(d Description) Line {
	line := Line{
		ID: label(d.ID.String()), Text: d.Text, Kind: d.Kind, Time: d.Time.Format(time.RFC3339Nano), Ref: label(d.Ref),
		Project: string(d.Project), By: d.By, Conversation: label(d.Conversation), Source: d.Source, State: d.State,
	}
	for _, file := range d.Files.List() {
		line.Files = append(line.Files, label(file))
	}
	for _, id := range d.Supersedes {
		line.Supersedes = append(line.Supersedes, label(id.String()))
	}
	return line
}

// An entry is an import line, checked.
type entry struct {
	draft
	name       label
	supersedes []label
}

// parseLine ignores unknown keys, which a later version's export may have.
func parseLine(raw []byte, here ports.Workspace, now time.Time) (entry, error) {
	if !utf8.Valid(raw) {
		return entry{}, errors.New("it is not UTF-8")
	}
	if bytes.HasPrefix(raw, []byte("[")) {
		return entry{}, errors.New("it starts a JSON array, which `jq -c '.[]'` turns into lines")
	}
	if !bytes.HasPrefix(raw, []byte("{")) {
		return entry{}, errors.New("it is not a JSON object")
	}
	var line Line
	if err := json.Unmarshal(raw, &line); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return entry{}, fmt.Errorf("%q cannot be a JSON %s", mismatch.Field, mismatch.Value)
		}
		if bytes.Contains(raw, []byte("}\r{")) {
			return entry{}, errors.New("the file's lines end in CR alone, not in LF or CRLF")
		}
		return entry{}, fmt.Errorf("it is not JSON: %w", err)
	}
	e := entry{name: line.ID, draft: draft{
		Content: ports.Content{Project: projectNamed(line.Project, here), Ref: string(line.Ref), Text: line.Text},
		Details: ports.Details{
			Time: now, Kind: cmp.Or(lower(line.Kind), ports.Fact), By: line.By,
			Conversation: string(line.Conversation), Source: cmp.Or(line.Source, "import"),
		},
		state: cmp.Or(lower(line.State), ports.Active),
	}}
	if e.state != ports.Active && e.state != ports.Resolved && e.state != ports.Superseded {
		return entry{}, fmt.Errorf("the state %.40q is none of [active resolved superseded]", line.State)
	}
	for _, name := range line.Supersedes {
		if name != "" {
			e.supersedes = append(e.supersedes, name)
		}
	}
	var err error
	if e.Files, err = parseFiles(line.Files, here.Root); err != nil {
		return entry{}, err
	}
	if line.Time != "" {
		if e.Time, err = parseTime(line.Time); err != nil {
			return entry{}, err
		}
	}
	err = e.admit()
	return e, err
}

func lower[T ~string](word T) T { return T(strings.ToLower(strings.TrimSpace(string(word)))) }

// parseFiles makes the paths inside root relative to it.
func parseFiles(files labels, root string) (ports.Paths, error) {
	var paths []string
	for _, file := range files {
		if strings.Contains(string(file), "\x00") {
			return "", errors.New("a file's name holds a NUL")
		}
		path, inside := strings.CutPrefix(string(file), root+"/")
		if inside {
			path = strings.TrimLeft(path, "/")
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	return ports.JoinPaths(paths), nil
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly,
}

func parseTime(text string) (time.Time, error) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, strings.Replace(strings.TrimSpace(text), " ", "T", 1)); err == nil {
			return time.UnixMilli(t.UnixMilli()).UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("the time %.40q is not like 2026-03-01T14:30:00Z", text)
}
