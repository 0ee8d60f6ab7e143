package memory

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

const (
	// A line may spell each byte of a full memory as an escape of six.
	maxLineBytes = 4 << 20
	batchLines   = 2000
	batchBytes   = 4 << 20
)

// ErrImportLine names the line that stopped an import.
var ErrImportLine = ports.NewError(ports.Invalid, "import_invalid", "",
	`nothing was imported; correct the line and run the import again. Each line is one object, like {"text": "..."}; notes need --markdown`)

// An Import is a file of JSON lines to store.
type Import struct {
	// File is read twice: no lock is taken before every line is known to be good.
	File     io.ReadSeeker
	Here     ports.Workspace
	Pool     string // a name or an ID; private if empty
	Progress ports.Progress
}

// Imported counts the lines of an import.
type Imported struct {
	Imported int64 `json:"imported"`
	Skipped  int64 `json:"skipped"`
	// Shared counts the skipped lines whose memory was new to the pool.
	Shared int64 `json:"shared,omitempty"`
}

// A link is a line's claim to supersede what another line, or an ID, names.
type link struct {
	line      int
	successor ports.MemoryID
	name      label
	// fresh is set if the line added its memory here or to the pool.
	fresh bool
}

type importer struct {
	Import
	now   time.Time
	total int64
	// named has a key for each name that some line supersedes.
	named  map[label]ports.MemoryID
	links  []link
	counts Imported
}

// Import stores every line of a file, or none.
func (k *Keeper) Import(ctx context.Context, job Import) (Imported, error) {
	im := &importer{Import: job, now: k.now(), named: map[label]ports.MemoryID{}}
	err := im.scan(ctx, func(_ int, e entry) error {
		im.total++
		for _, name := range e.supersedes {
			im.named[name] = ports.MemoryID{}
		}
		return nil
	})
	if err != nil {
		return Imported{}, err
	}
	err = k.update(ctx, job.Pool, func(e *editor) error {
		e.importing = true
		if err := lineage.Note(ctx, e.tx, job.Here); err != nil {
			return err
		}
		if err := im.store(ctx, e); err != nil {
			return err
		}
		for links := range slices.Chunk(im.links, batchLines) {
			if err := im.link(ctx, e, links); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return Imported{}, err
	}
	return im.counts, nil
}

// scan calls visit with each line that is not blank, and its number.
func (im *importer) scan(ctx context.Context, visit func(number int, e entry) error) error {
	if _, err := im.File.Seek(0, io.SeekStart); err != nil {
		return err
	}
	lines := bufio.NewScanner(transform.NewReader(im.File, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	number := 1
	for ; lines.Scan(); number++ {
		// Files that were joined have a byte order mark inside.
		raw := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(raw) == 0 {
			continue
		}
		e, err := parseLine(raw, im.Here, im.now)
		if err != nil {
			return cmp.Or(lines.Err(), badLine(number, err)) // a failed read cuts its line short
		}
		if err := visit(number, e); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return badLine(number, fmt.Errorf("it is longer than %d MiB", maxLineBytes>>20))
	}
	return lines.Err()
}

func badLine(number int, cause error) error {
	return ErrImportLine.Withf("line %d", number).Wrap(cause)
}

func (im *importer) store(ctx context.Context, e *editor) error {
	var entries []entry
	var numbers []int
	var ids []ports.MemoryID
	size := 0
	flush := func() error {
		err := e.edit(ctx, ids, func() error {
			for i := range entries {
				im.save(e, numbers[i], entries[i])
			}
			return nil
		})
		entries, numbers, ids, size = entries[:0], numbers[:0], ids[:0], 0
		im.Progress(im.counts.Imported+im.counts.Skipped, im.total)
		return err
	}
	err := im.scan(ctx, func(number int, line entry) error {
		if err := e.inherit(ctx, &line.draft, func(twin ports.Memory) bool {
			return twin.State != ports.Forgotten && slices.Contains(ports.Map(line.supersedes, im.meant), twin.ID)
		}); err != nil {
			return err
		}
		if known, wanted := im.named[line.name]; wanted {
			if known != (ports.MemoryID{}) && known != line.id {
				return badLine(number, fmt.Errorf("an earlier line has the id %.60q too, and a line supersedes it", line.name))
			}
			im.named[line.name] = line.id
		}
		entries, numbers, ids = append(entries, line), append(numbers, number), append(ids, line.ids()...)
		if size += len(line.Text) + len(line.Files); size < batchBytes && len(entries) < batchLines {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (im *importer) save(e *editor, number int, line entry) {
	saved := e.save(line.draft)
	switch saved {
	case savedNew:
		im.counts.Imported++
	case savedShared:
		im.counts.Shared++
		fallthrough
	case savedBefore:
		im.counts.Skipped++
	}
	for _, name := range line.supersedes {
		im.links = append(im.links, link{number, line.id, name, saved != savedBefore})
	}
}

// meant returns the memory of the line that has a name, or else the ID that it spells.
func (im *importer) meant(name label) ports.MemoryID {
	id, _ := ports.ParseMemoryID(string(name))
	return cmp.Or(im.named[name], id)
}

// link runs after every line is stored, since a line may name a later one.
func (im *importer) link(ctx context.Context, e *editor, links []link) error {
	replaced := make([]ports.MemoryID, len(links))
	var ids []ports.MemoryID
	for i, l := range links {
		replaced[i] = im.meant(l.name)
		ids = append(ids, l.successor, replaced[i])
	}
	return e.edit(ctx, ids, func() error {
		for i, l := range links {
			old, successor := e.batch.byID[replaced[i]], e.batch.byID[l.successor]
			switch {
			case old == nil:
				return badLine(l.line, fmt.Errorf("it supersedes %.60q, which is no line's id and no stored memory", l.name))
			case old == successor:
				return badLine(l.line, errors.New("it supersedes itself"))
			case l.fresh || successor.State == ports.Active: // an old file must not undo what happened since
				if err := e.supersede(ctx, old, successor); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
