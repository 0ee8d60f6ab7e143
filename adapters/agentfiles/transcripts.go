// Package agentfiles reads and writes the files between tarn and the agents'
// clients: transcripts, settings, and what hooks leave for one another.
package agentfiles

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/tarnmem/tarn/domain/capture"
)

const compressed = ".zst"

// Transcripts implements [capture.Files].
type Transcripts struct{}

// Open implements [capture.Files].
func (Transcripts) Open(path string, offset int64) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file") // a pipe would block
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var opened io.ReadCloser = file
	if strings.HasSuffix(path, compressed) {
		opened, err = decompress(file, offset)
	} else {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return opened, nil
}

func decompress(file *os.File, offset int64) (io.ReadCloser, error) {
	// With no concurrency, the decoder holds nothing that needs closing.
	text, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	if err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(text, offset))
	}
	return struct {
		io.Reader
		io.Closer
	}{text, file}, err
}

// Find implements [capture.Files].
func (Transcripts) Find(path string) (found []capture.Transcript, _ error) {
	root, err := filepath.Abs(path)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, err
	}
	var failures error
	err = filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		failures = errors.Join(failures, err)
		if name != root && !strings.HasSuffix(strings.TrimSuffix(name, compressed), ".jsonl") {
			return nil
		}
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			found = append(found, capture.Transcript{Path: name, Size: info.Size(), Changed: info.ModTime(), Named: name == root})
		}
		return nil
	})
	return found, errors.Join(failures, err)
}
