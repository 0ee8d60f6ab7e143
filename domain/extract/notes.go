package extract

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/redact"
	"github.com/tarnmem/tarn/ports"
)

const (
	maxNotesBytes = 1 << 20
	// maxMargin bounds the markers that start a line: the parser's time grows
	// with the square of the nesting.
	maxMargin   = 40
	longestLead = 300
	// joinedBytes is the size at which a note stops taking in what follows it.
	joinedBytes = 4 << 10
)

// ErrNotes refuses a file of Markdown notes.
var ErrNotes = ports.NewError(ports.Invalid, "import_invalid", "", "nothing was imported; correct the file and run the import again")

// Notes is a Markdown file such as CLAUDE.md.
type Notes struct {
	Name    string
	Content io.Reader
	Changed time.Time
	Root    string // of the project that it is imported into
}

// Lines returns the memories of the notes: each paragraph and each item of a
// list, after its heading.
func (n Notes) Lines() ([]memory.Line, error) {
	source, err := n.read()
	if err != nil {
		return nil, err
	}
	body, whole := cutFrontMatter(source)
	found := []note{{text: strings.TrimSpace(body), kind: whole}}
	if whole == "" {
		found = notesIn([]byte(body))
	}
	var lines []memory.Line
	for _, one := range found {
		if len(one.text) > memory.MaxTextBytes {
			return nil, ErrNotes.Withf("%s has a note longer than %d KiB", n.Name, memory.MaxTextBytes>>10)
		}
		if one.text != "" {
			lines = append(lines, memory.Line{Text: relative(one.text, n.Root), Kind: one.kind, State: one.state, Time: n.Changed.Format(time.RFC3339)})
		}
	}
	return lines, nil
}

// read redacts the file as a whole, since a private span may cover many notes.
func (n Notes) read() (string, error) {
	saved, err := io.ReadAll(io.LimitReader(transform.NewReader(n.Content, unicode.BOMOverride(transform.Nop)), maxNotesBytes+1))
	switch {
	case err != nil:
		return "", ErrNotes.Withf("cannot read %s", n.Name).Wrap(err)
	case len(saved) > maxNotesBytes:
		return "", ErrNotes.Withf("%s is longer than %d MiB", n.Name, maxNotesBytes>>20)
	case !utf8.Valid(saved) || bytes.IndexByte(saved, 0) >= 0:
		return "", ErrNotes.Withf("%s is not UTF-8, nor UTF-16 with a byte order mark", n.Name)
	}
	var clean strings.Builder
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "", "\u00A0", " ").Replace(norm.NFC.String(string(saved)))) {
		margin := line[:len(line)-len(strings.TrimLeft(line, " \t>-+*.)0123456789"))]
		if strings.Count(margin, ">")+len(strings.Fields(margin)) > maxMargin {
			return "", ErrNotes.Withf("%s nests lists or quotations more than %d deep", n.Name, maxMargin)
		}
		clean.WriteString(strings.TrimRight(line, " \t\n") + "\n")
	}
	return redact.Text(strings.TrimLeft(clean.String(), "\n")), nil
}

// cutFrontMatter returns a kind if the file is one memory of Claude Code's.
func cutFrontMatter(source string) (body string, whole ports.MemoryKind) {
	rest, opened := strings.CutPrefix(source, "---\n")
	head, body, closed := strings.Cut(rest, "\n---\n")
	if key, _, _ := strings.Cut(head, ":"); !opened || !closed || strings.ContainsAny(key, " \n") {
		return source, ""
	}
	// Agents write descriptions that are not YAML, so each line is read alone.
	for line := range strings.Lines(head) {
		var field struct{ Type string }
		if yaml.Unmarshal([]byte(line), &field) != nil {
			continue
		}
		switch field.Type {
		case "user", "feedback":
			whole = ports.Preference
		case "project", "reference":
			whole = ports.Fact
		}
	}
	return body, whole
}

type note struct {
	text  string
	kind  ports.MemoryKind
	state ports.MemoryState
}

// A section gathers the notes under the current heading.
type section struct {
	notes   []note
	heading string
	// lead is a paragraph that ends in a colon, and waits for what it introduces.
	lead string
	// open is set while a code block would belong to the last note.
	open bool
}

func notesIn(source []byte) []note {
	document := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...)).Parse(text.NewReader(source))
	var s section
	eachBlock(document, source, func(block ast.Node, written []byte) {
		switch block := block.(type) {
		case *ast.Heading:
			s.close()
			s.heading = strings.Trim(string(block.Lines().Value(source)), "*: \n")
			if strings.HasSuffix(s.heading, ".md") {
				s.heading = ""
			}
		case *ast.List:
			eachBlock(block, source[:lineStart(source, block.Pos())+len(written)], func(_ ast.Node, item []byte) { s.item(string(item)) })
			s.lead, s.open = "", false
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			s.code(strings.TrimRight(string(written), "\n"))
		case *ast.Paragraph, *ast.Blockquote:
			s.paragraph(strings.TrimSpace(string(written)))
		case *ast.HTMLBlock:
			if block.HTMLBlockType != ast.HTMLBlockType2 && bytes.Count(bytes.TrimSpace(written), []byte("\n")) > 0 { // no comment or lone tag
				s.paragraph(strings.TrimSpace(string(written)))
			}
		}
	})
	s.close()
	return s.notes
}

// close keeps a lead that introduced nothing.
func (s *section) close() {
	lead := s.lead
	s.lead = ""
	s.add(note{text: lead})
	s.open = false
}

// eachBlock visits a node's children with the lines that they were written on.
func eachBlock(parent ast.Node, source []byte, visit func(block ast.Node, written []byte)) {
	for block := parent.FirstChild(); block != nil; block = block.NextSibling() {
		start, end := lineStart(source, block.Pos()), len(source)
		if next := block.NextSibling(); next != nil {
			end = max(start, lineStart(source, next.Pos()))
		}
		visit(block, source[start:end])
	}
}

func lineStart(source []byte, at int) int {
	return bytes.LastIndexByte(source[:min(max(at, 0), len(source))], '\n') + 1
}

func (s *section) paragraph(written string) {
	if s.lead != "" {
		written, s.lead = s.lead+"\n"+written, ""
	}
	switch s.open = false; {
	case strings.HasSuffix(strings.TrimRight(written, "*"), ":") && len(written) <= longestLead:
		s.lead = written
	case strings.HasPrefix(written, "@") && !strings.Contains(written, " "), wordsOf(written).starts("this file provides guidance to"):
	default:
		s.add(note{text: written})
	}
}

func (s *section) code(written string) {
	if s.open && len(s.notes[len(s.notes)-1].text) < joinedBytes {
		s.notes[len(s.notes)-1].text += "\n" + written
		return
	}
	s.add(note{text: "\n" + written})
	s.lead = ""
}

func (s *section) item(written string) {
	_, written, _ = strings.Cut(strings.Replace(strings.TrimSpace(written), "\t", " ", 1), " ")
	found := note{text: strings.TrimSpace(written)}
	for box, state := range map[string]ports.MemoryState{"[ ] ": ports.Active, "[x] ": ports.Resolved, "[X] ": ports.Resolved} {
		if task, ok := strings.CutPrefix(found.text, box); ok {
			found = note{task, ports.Todo, state}
			break
		}
	}
	// A line of MEMORY.md only points at a file that is imported itself.
	_, target, _ := strings.Cut(found.text, "](")
	target, _, _ = strings.Cut(target, ")")
	if !strings.HasPrefix(found.text, "[") || !strings.HasSuffix(target, ".md") && !strings.HasPrefix(target, "#") {
		s.add(found)
	}
}

func (s *section) add(found note) {
	said := wordsOf(found.text)
	if said == " " || found.text == redact.Private {
		return
	}
	context := s.lead
	if s.heading != "" {
		context = clip(s.heading, 100) + ": " + context
	}
	found.kind = cmp.Or(found.kind, kindOf(wordsOf(context), said))
	if context = strings.TrimSpace(context); found.text[0] != '\n' {
		context += " "
	}
	found.text = strings.TrimSpace(context + found.text)
	s.notes, s.open = append(s.notes, found), true
}

func kindOf(context, said words) ports.MemoryKind {
	switch {
	case context.has(todoHeadings):
		return ports.Todo
	case context.has("decision|decisions") || said.starts(choices):
		return ports.Decision
	case context.has("rules|conventions|style|guidelines|preferences") || (context + said).has("always|never|must|don't|do not") ||
		said.without(fillers).starts("use|prefer|avoid|keep|follow|only"):
		return ports.Preference
	}
	return ports.Fact
}
