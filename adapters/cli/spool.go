package cli

import (
	"errors"
	"io"
	"os"
)

// A spool lets a stream be read again. It copies the stream as it is read, so
// that an endless bad input fails at its first line, and fills no disk.
type spool struct {
	kept   *os.File
	stream io.Closer
	unread io.Reader
}

// newSpool keeps the copy in folder, since the system's temporary one may be in
// memory. The file has no name, so that no crash leaves it behind.
func newSpool(stream io.ReadCloser, folder string) (io.ReadSeekCloser, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	kept, err := os.CreateTemp(folder, "import-")
	if err != nil {
		return nil, err
	}
	// A MultiReader stays at its end, where a terminal would wait for more.
	return spool{kept, stream, io.MultiReader(io.TeeReader(stream, kept))}, os.Remove(kept.Name())
}

func (s spool) Read(into []byte) (int, error) {
	n, err := io.MultiReader(s.kept, s.unread).Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errInput.Wrap(err)
	}
	return n, err
}

func (s spool) Seek(offset int64, whence int) (int64, error) { return s.kept.Seek(offset, whence) }

func (s spool) Close() error { return errors.Join(s.kept.Close(), s.stream.Close()) }
