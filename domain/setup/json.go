package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Document is a file of JSON. Its edits splice the text, so that all else
// stays as its owner wrote it, and removing what was added restores every byte.
// A path is a list of plain keys and indexes with dots between them.
type Document struct {
	text string
	err  error
}

// EditJSON returns text after edit, or the reason to leave it alone.
func EditJSON(text string, edit func(*Document)) (string, error) {
	body, marked := strings.CutPrefix(text, "\uFEFF")
	if strings.TrimSpace(body) == "" {
		body = "{}\n"
	}
	if err := json.Unmarshal([]byte(body), new(json.RawMessage)); err != nil {
		syntax, _ := errors.AsType[*json.SyntaxError](err)
		return "", fmt.Errorf("line %d is not valid JSON in UTF-8", 1+strings.Count(body[:syntax.Offset], "\n"))
	}
	d := &Document{text: body}
	if !d.Get("").IsObject() {
		return "", errors.New("it does not hold a JSON object")
	}
	if edit(d); d.err != nil || d.text == body {
		return text, d.err
	}
	if marked {
		return "\uFEFF" + d.text, nil
	}
	return d.text, nil
}

// Get returns the value at path, which knows where in the text it is.
func (d *Document) Get(path string) gjson.Result {
	if path == "" {
		start := len(d.text) - len(strings.TrimLeft(d.text, space))
		return gjson.Result{Type: gjson.JSON, Raw: strings.TrimSpace(d.text), Index: start}
	}
	return gjson.Get(d.text, path)
}

// Set puts value, which is JSON, at path.
func (d *Document) Set(path, value string) {
	if old := d.Get(path); old.Exists() {
		d.splice(old.Index, old.Index+len(old.Raw), value)
		return
	}
	parent, key := split(path)
	if !d.Get(parent).Exists() {
		d.Set(parent, "{}")
	}
	if !d.Get(parent).IsObject() {
		d.err = fmt.Errorf("%q is not an object", parent)
		return
	}
	d.add(parent, Quote(key)+": ", value)
}

// Append adds value, which is JSON, to the array at path.
func (d *Document) Append(path, value string) {
	if !d.Get(path).Exists() {
		d.Set(path, "[]")
	}
	if d.Get(path).IsArray() {
		d.add(path, "", value)
	} else if d.err == nil {
		d.err = fmt.Errorf("%q is not an array", path)
	}
}

// Remove takes out the value at path, and whatever that leaves empty.
func (d *Document) Remove(path string) {
	value := d.Get(path)
	if !value.Exists() {
		return
	}
	parentPath, _ := split(path)
	parent := d.Get(parentPath)
	var ends []int
	parent.ForEach(func(_, member gjson.Result) bool {
		ends = append(ends, member.Index+len(member.Raw))
		return true
	})
	end := value.Index + len(value.Raw)
	switch i := slices.Index(ends, end); {
	case i > 0:
		d.splice(ends[i-1], end, "")
	case len(ends) > 1:
		d.splice(parent.Index+1, end+strings.IndexByte(d.text[end:], ',')+1, "")
	case parentPath != "":
		d.Remove(parentPath)
	default:
		d.splice(parent.Index, parent.Index+len(parent.Raw), "{}")
	}
}

const space = " \t\r\n"

// add makes value the last member of a container, indented like the file.
func (d *Document) add(path, label, value string) {
	container := d.Get(path)
	newline, step, depth := "\n", "  ", 0
	if strings.Contains(d.text, "\r\n") {
		newline = "\r\n"
	}
	if _, rest, ok := strings.Cut(d.Get("").Raw, "\n"); ok && indentOf(rest) != "" {
		step = indentOf(rest)
	}
	if path != "" {
		depth = strings.Count(path, ".") + 1
	}
	outer := strings.Repeat(step, depth)
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(value), outer+step, step) // the caller's own JSON
	member := strings.ReplaceAll("\n"+outer+step+label+indented.String(), "\n", newline)

	inside := strings.TrimRight(container.Raw[1:len(container.Raw)-1], space)
	if end := container.Index + 1 + len(inside); inside != "" {
		d.splice(end, end, ","+member)
	} else {
		d.splice(end, container.Index+len(container.Raw)-1, member+newline+outer)
	}
}

func (d *Document) splice(from, to int, text string) { d.text = d.text[:from] + text + d.text[to:] }

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func split(path string) (parent, key string) {
	dot := strings.LastIndexByte(path, '.')
	return path[:max(dot, 0)], path[dot+1:]
}

// Quote spells text as a string of JSON, which is also one of TOML.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}
