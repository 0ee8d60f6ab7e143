package ports

import (
	"context"
	"time"
)

// Term is a unit of the search index: UTF-8 without spaces or upper-case
// ASCII, whose only ASCII punctuation is among .+#@:|
type Term string

// Place is an entry's key in the search index.
type Place int64

// ProjectKey stands for a project in the search index.
type ProjectKey int64

// ThreadID stands for one project's conversation in the search index.
type ThreadID [16]byte

// An IndexEntry is what the index holds of one memory.
type IndexEntry struct {
	Place  Place
	Memory MemorySeq
	Terms  string // at least one, with one space between them
}

// A Candidate is an entry, with all that ranking needs of its memory.
type Candidate struct {
	IndexEntry
	ID    MemoryID
	State MemoryState
	Time  time.Time
}

// A TermCount is a number that the index keeps for a term in one project.
type TermCount struct {
	Term    Term
	Project ProjectKey
	Amount  int64
}

// An IndexReader reads the search index. It finds, and never ranks.
type IndexReader interface {
	// Version returns the version of the analyser that filled the index, or 0.
	Version(ctx context.Context) (int64, error)
	// Match returns, in ascending order, the places of the entries that hold a
	// term of every group. There is at least one group, and none is empty. It
	// returns only the last so many places, unless last is 0.
	Match(ctx context.Context, groups [][]Term, last int) ([]Place, error)
	// Candidates returns the entries at these places, in order of place.
	Candidates(ctx context.Context, places []Place) ([]Candidate, error)
	// Entries returns the entries of these memories, in order of memory.
	Entries(ctx context.Context, memories []MemorySeq) ([]IndexEntry, error)
	// Counts returns the counts of these terms, in order of term and project.
	Counts(ctx context.Context, terms []Term) ([]TermCount, error)
	// CountsBetween returns the first counts with low <= term < high, in the
	// same order. Terms compare as bytes.
	CountsBetween(ctx context.Context, low, high Term, limit int) ([]TermCount, error)
	// Threads returns the last place of each of these threads that has one.
	Threads(ctx context.Context, ids []ThreadID) (map[ThreadID]Place, error)
}

// An IndexWriter writes the search index.
type IndexWriter interface {
	// Reset empties the index, and sets its version.
	Reset(ctx context.Context, version int64) error
	// PutEntries adds entries, which come in ascending order of place.
	PutEntries(ctx context.Context, entries []IndexEntry) error
	// ReplaceEntries is PutEntries for places that are taken. The old terms leave
	// the index at once.
	ReplaceEntries(ctx context.Context, entries []IndexEntry) error
	PutThreads(ctx context.Context, lastPlaces map[ThreadID]Place) error
	// AddCounts adds to one project's counts.
	AddCounts(ctx context.Context, project ProjectKey, amounts map[Term]int64) error
	// PruneCounts deletes the counts of these terms that are zero.
	PruneCounts(ctx context.Context, terms []Term) error
}
