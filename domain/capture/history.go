package capture

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A Transcript is a file that may be one.
type Transcript struct {
	Path    string
	Size    int64
	Changed time.Time
	// Named is set if it was asked for itself, not found in a folder.
	Named bool
}

// History is the outcome of [Capturer.ReadAll].
type History struct {
	Tally
	Transcripts int
	// Faults are of single files, and stopped no other.
	Faults []error
}

// ReadAll captures what each transcript at or below paths has gained, or all of
// one in which any byte has changed. Progress counts bytes.
func (c *Capturer) ReadAll(ctx context.Context, paths []string, progress ports.Progress) (history History, _ error) {
	var all []Transcript
	for _, path := range paths {
		found, err := c.files.Find(path)
		if all = append(all, found...); err != nil {
			history.Faults = append(history.Faults, unreadable(path, err))
		}
	}
	// Oldest first, so that a fork's copies stay with the conversation they came from.
	slices.SortStableFunc(all, func(a, b Transcript) int { return a.Changed.Compare(b.Changed) })
	var done, total int64
	for _, transcript := range all {
		total += transcript.Size
	}
	for _, transcript := range all {
		err := c.read(ctx, transcript.Path, time.Time{}, &history.Tally, func(offset int64) { progress(done+min(offset, transcript.Size), total) })
		switch {
		case err == nil:
			history.Transcripts++
		case !transcript.Named && (errors.Is(err, ErrForeign) || errors.Is(err, fs.ErrNotExist)):
		case errors.Is(err, ErrForeign) || errors.Is(err, ErrUnreadable):
			history.Faults = append(history.Faults, err)
		default:
			return history, err
		}
		done += transcript.Size
		progress(done, total)
	}
	return history, nil
}
