// Package memory holds the rules of memories: what makes two of them one, the
// operations that change them, and how they are saved, imported and exported.
package memory

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnmem/tarn/domain/redact"
	"github.com/tarnmem/tarn/ports"
)

// The limits of one memory, in bytes. Together they fit one record.
const (
	MaxTextBytes  = 256 << 10
	maxLabelBytes = 2 << 10
	maxFilesBytes = 64 << 10
)

// The errors of memories.
var (
	ErrInvalid = ports.NewError(ports.Invalid, "memory_invalid", "the memory cannot be stored", "")
	ErrUnknown = ports.NewError(ports.NotFound, "memory_unknown", "no such memory", "`tarn recall search` shows the IDs of memories")
)

var kinds = ports.MemoryKinds()

// JSON can write no other years.
var (
	earliest = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
)

// IDOf returns the ID that a memory has on every device.
func IDOf(content ports.Content) ports.MemoryID {
	lengths := binary.BigEndian.AppendUint32(nil, uint32(len(content.Project)))
	lengths = binary.BigEndian.AppendUint32(lengths, uint32(len(content.Ref)))
	sum := ports.HashOf("tarn/v1/memory-id", lengths, []byte(string(content.Project)+content.Ref+content.Text))
	return ports.MemoryID(sum[:])
}

// ParseIDs reads the IDs of memories as a person gave them.
func ParseIDs(texts []string) ([]ports.MemoryID, error) {
	ids := make([]ports.MemoryID, len(texts))
	for i, text := range texts {
		var ok bool
		if ids[i], ok = ports.ParseMemoryID(strings.TrimSpace(text)); !ok {
			return nil, ErrUnknown.Withf("%.60q is not a memory's ID", text)
		}
	}
	return ids, nil
}

// admit is the way in for all that this device stores: it removes secrets,
// checks what is left, and names the memory.
func (d *draft) admit() error {
	if err := check(d.Content, d.Details); err != nil {
		return err
	}
	for _, field := range [...]*string{&d.Text, &d.Ref, &d.By, &d.Conversation, &d.Source} {
		*field = redact.Text(*field)
	}
	d.Files = ports.JoinPaths(ports.Map(d.Files.List(), redact.Text))
	d.id = IDOf(d.Content)
	return check(d.Content, d.Details) // a marker may be longer than its secret
}

// check holds every memory to the same rules, whichever way it came in, so that
// each can be exported and imported again.
func check(content ports.Content, details ports.Details) error {
	switch {
	case strings.Trim(content.Text, " \t\r\n") == "":
		return errors.New("the text is missing or empty")
	case content.Project == "":
		return errors.New("the project is empty")
	case !slices.Contains(kinds, details.Kind):
		return fmt.Errorf("the kind %.40q is none of %s", details.Kind, ports.Join(kinds))
	}
	for _, field := range [...]struct {
		name, value string
		limit       int
	}{
		{"the text", content.Text, MaxTextBytes},
		{"the project", string(content.Project), maxLabelBytes},
		{"the ref", content.Ref, maxLabelBytes},
		{`"by"`, details.By, maxLabelBytes},
		{"the conversation", details.Conversation, maxLabelBytes},
		{"the source", details.Source, maxLabelBytes},
		{"the list of files", string(details.Files), maxFilesBytes},
	} {
		if len(field.value) > field.limit {
			return fmt.Errorf("%s is longer than %d KiB", field.name, field.limit>>10)
		}
		if !utf8.ValidString(field.value) {
			return fmt.Errorf("%s is not UTF-8", field.name)
		}
	}
	return checkTime(details.Time)
}

func checkTime(t time.Time) error {
	if t.Before(earliest) || t.After(latest) {
		return errors.New("the time is not in the years 0 to 9999")
	}
	return nil
}

// isAbsolute knows the paths of every platform, since memories travel.
func isAbsolute(file string) bool {
	drive := len(file) > 2 && file[1] == ':' && (file[2] == '/' || file[2] == '\\')
	return drive || strings.HasPrefix(file, "/") || strings.HasPrefix(file, `\`) ||
		strings.HasPrefix(file, "~/") || strings.HasPrefix(file, "file://")
}

func baseName(file string) string {
	return strings.Trim(path.Base(strings.ReplaceAll(file, `\`, "/")), "/")
}

// portable keeps only the last name of each absolute path, which would tell a
// pool how this machine is laid out.
func portable(files ports.Paths) ports.Paths {
	list := files.List()
	for i, file := range list {
		if isAbsolute(file) {
			list[i] = baseName(file)
		}
	}
	return ports.JoinPaths(slices.DeleteFunc(list, func(file string) bool { return file == "" }))
}
