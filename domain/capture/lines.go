package capture

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"strings"
)

const (
	// maxString is how much of one JSON string is read. An image or a log can
	// be far longer, and the rest of its line still counts.
	maxString = 256 << 10
	// cutMark ends a string that was cut.
	cutMark = "\uFFFF"
	// maxLine bounds a line whose strings are cut. A longer one is skipped.
	maxLine = 8 << 20
	// windowBytes is how much of what was read before a quick check looks at.
	windowBytes = 4 << 10
)

// A position is an offset, with checksums of all that lies before it and of the
// last few bytes.
type position struct {
	offset int64
	whole  uint32
	window []byte
}

func (p *position) Write(read []byte) (int, error) {
	p.offset += int64(len(read))
	p.whole = crc32.Update(p.whole, crc32.IEEETable, read)
	p.window = append(p.window, read[max(0, len(read)-windowBytes):]...)
	p.window = p.window[max(0, len(p.window)-windowBytes):]
	return len(read), nil
}

func (p *position) fingerprint() int64 {
	return int64(p.whole)<<32 | int64(crc32.ChecksumIEEE(p.window))
}

// lines reads JSON lines in bounded memory. After an error, its position is of
// no use.
type lines struct {
	position
	from *bufio.Reader
}

// next returns a line without its ends, and whether it is a JSON object. A last
// line that is not one yet is still being written, and counts as [io.EOF].
// Within a long line, it asks stop whether to give up.
func (l *lines) next(stop func() error) (line string, valid bool, err error) {
	chunk, err := l.from.ReadSlice('\n')
	_, _ = l.Write(chunk)
	if errors.Is(err, bufio.ErrBufferFull) {
		var short shortener
		for short.add(chunk); errors.Is(err, bufio.ErrBufferFull); short.add(chunk) {
			if reason := stop(); reason != nil {
				return "", false, reason
			}
			chunk, err = l.from.ReadSlice('\n')
			_, _ = l.Write(chunk)
		}
		chunk = short.kept
	}
	chunk = bytes.TrimSpace(bytes.TrimPrefix(chunk, []byte("\uFEFF")))
	line = string(chunk)
	valid = strings.HasPrefix(line, "{") && json.Valid(chunk)
	if valid && errors.Is(err, io.EOF) {
		err = nil
	}
	return line, valid, err
}

// A shortener copies a line of JSON, without the ends of its long strings.
type shortener struct {
	kept     []byte
	inString bool
	length   int // of the string so far
	escaped  bool
	digits   int // still to come in a \u escape
	dropping bool
}

func (s *shortener) add(chunk []byte) {
	for _, b := range chunk {
		switch {
		case !s.inString:
			s.inString, s.length = b == '"', 0
		case s.escaped:
			if s.escaped = false; b == 'u' {
				s.digits = 4
			}
		case b == '"':
			s.inString, s.dropping, s.digits = false, false, 0
		case s.digits > 0:
			s.digits--
		default:
			if !s.dropping && s.length >= maxString && len(s.kept) < maxLine {
				s.kept, s.dropping = append(s.kept, cutMark...), true
			}
			s.escaped = b == '\\'
		}
		s.length++
		if !s.dropping && len(s.kept) < maxLine {
			s.kept = append(s.kept, b)
		}
	}
}
