package capture

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	batchEvents = 500
	// batchBytes bounds what an interrupted reading has to read again.
	batchBytes = 32 << 20
	// idleBytes of lines without an event cost a hook less to read again than
	// to commit.
	idleBytes = 64 << 10
	// foreignLines that no client wrote show that a file is no transcript.
	foreignLines = 100
	// A path is a key, and PostgreSQL indexes none of more than 2,700 bytes.
	maxPathBytes = 2 << 10
)

// The faults of one transcript, which stop no other.
var (
	ErrUnreadable = ports.NewError(ports.Invalid, "transcript_unreadable", "", "check the file's path and permissions")
	ErrForeign    = ports.NewError(ports.Invalid, "transcript_unknown", "", "give the JSON lines, in UTF-8, that Claude Code or Codex wrote")
)

// A Capturer reads transcripts into the instance's database.
type Capturer struct {
	store    ports.LocalStore
	files    Files
	formats  []Format
	locate   Locator
	excluded Exclusions
	clock    ports.Clock
}

// NewCapturer returns a Capturer of transcripts in these formats.
func NewCapturer(store ports.LocalStore, files Files, formats []Format, locate Locator, excluded Exclusions, clock ports.Clock) *Capturer {
	return &Capturer{store, files, formats, locate, excluded, clock}
}

// A Tally counts what readings added and met.
type Tally struct{ Events, Skipped, Conflicts int64 }

// read captures one transcript. With a deadline it stops on time, and looks for
// changes only near the offset.
func (c *Capturer) read(ctx context.Context, path string, deadline time.Time, tally *Tally, progress func(int64)) error {
	if len(path) > maxPathBytes {
		return ErrUnreadable.Withf("the path %.200s… is longer than 2 KiB", path).WithHint("move the file to a shorter one")
	}
	r, err := c.resume(ctx, path)
	if err != nil {
		return err
	}
	hurried := !deadline.IsZero()
	file, at, err := r.open(hurried)
	if err != nil {
		return unreadable(path, err)
	}
	defer func() { _ = file.Close() }()

	in := &lines{at, bufio.NewReaderSize(file, maxString)}
	saved, skipped := at.offset, r.source.Skipped
	stop := func() error {
		// The first line may take longer, or a huge one would never be passed.
		if hurried && r.source.Offset > at.offset && c.clock.Now().After(deadline) {
			return ErrBehind
		}
		return ctx.Err()
	}
	for {
		end := r.fill(ctx, in, stop)
		if r.format == nil && r.source.Skipped > 0 {
			return ErrForeign.Withf("%s is not a transcript", path)
		}
		unsaved, atEnd := r.source.Offset-saved, errors.Is(end, io.EOF)
		idle := len(r.events) == 0 && hurried && atEnd && unsaved < idleBytes
		if r.format != nil && unsaved > 0 && !idle {
			if err := r.commit(ctx, tally); err != nil {
				return err
			}
			tally.Skipped += r.source.Skipped - skipped
			saved, skipped = r.source.Offset, r.source.Skipped
			progress(saved)
		}
		switch {
		case atEnd:
			return nil
		case ctx.Err() != nil, errors.Is(end, ErrBehind):
			return cmp.Or(ctx.Err(), end)
		case end != nil:
			return unreadable(path, end)
		}
	}
}

// fill reads lines until it has a batch, or returns why it ended sooner.
func (r *reading) fill(ctx context.Context, in *lines, stop func() error) error {
	for limit := in.offset + batchBytes; len(r.events) < batchEvents && in.offset < limit; {
		if _, err := in.from.Peek(1); err != nil {
			return err
		}
		if err := stop(); err != nil {
			return err
		}
		line, valid, err := in.next(stop)
		if err != nil {
			return err
		}
		r.take(ctx, line, valid)
		r.source.Offset, r.source.Fingerprint = in.offset, in.fingerprint()
		if r.format == nil && r.source.Skipped >= foreignLines {
			break
		}
	}
	return nil
}

func unreadable(path string, err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return ErrUnreadable.Withf("cannot read %s", path).Wrap(err)
}

// resume returns the reading of a transcript as it was last committed.
func (c *Capturer) resume(ctx context.Context, path string) (*reading, error) {
	r := c.begin(path)
	err := c.store.View(ctx, func(view ports.LocalView) (err error) {
		r.source, err = view.Sources().Get(ctx, path)
		return err
	})
	if err != nil && !errors.Is(err, ports.ErrNoRow) {
		return nil, err
	}
	i := slices.IndexFunc(c.formats, func(f Format) bool { return f.Client() == r.source.Client })
	if i < 0 || json.Unmarshal(r.source.State, &r.state) != nil {
		return c.begin(path), nil
	}
	r.format = c.formats[i]
	return r, nil
}

func (c *Capturer) begin(path string) *reading {
	return &reading{Capturer: c, source: ports.Source{Path: path}, conversations: map[ports.ConversationID]ports.Conversation{}}
}

// open returns the transcript at the reading's offset. If what lies before that
// has changed, the reading starts over.
func (r *reading) open(hurried bool) (io.ReadCloser, position, error) {
	var at position
	if hurried {
		at.offset = max(0, r.source.Offset-windowBytes)
	}
	partial := at.offset > 0
	file, err := r.files.Open(r.source.Path, at.offset)
	if err != nil {
		return nil, at, err
	}
	_, err = io.CopyN(&at, file, r.source.Offset-at.offset)
	if partial {
		at.whole = uint32(r.source.Fingerprint >> 32)
	}
	if err == nil && at.fingerprint() == r.source.Fingerprint {
		return file, at, nil
	}
	_ = file.Close()
	*r = *r.begin(r.source.Path)
	return r.open(hurried)
}
