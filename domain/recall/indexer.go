package recall

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tarnmem/tarn/ports"
)

// A place is a thread's number, then a position in the thread. So the places
// that hold a term tell, without another look-up, which memories are neighbours
// in a conversation. A thread's number is the Seq of its first memory.
const (
	positionBits = 10
	lastPosition = 1<<positionBits - 1
)

func threadOf(place ports.Place) ports.Place { return place >> positionBits }

const (
	largeBatch       = 100
	rebuildBatch     = 500
	maxPendingCounts = 200_000
)

// An Indexer keeps the index in step with the memories that one transaction
// writes. Call [Indexer.Flush] before the transaction ends.
type Indexer struct {
	tx      ports.LocalTx
	pending map[ports.ProjectKey]tally
}

// NewIndexer first rebuilds an index that another analyser made.
func NewIndexer(ctx context.Context, tx ports.LocalTx) (*Indexer, error) {
	ix := &Indexer{tx: tx, pending: map[ports.ProjectKey]tally{}}
	version, err := tx.Index().Version(ctx)
	if err == nil && version != analyserVersion {
		err = ix.rebuild(ctx)
	}
	return ix, err
}

func (ix *Indexer) rebuild(ctx context.Context) error {
	clear(ix.pending)
	if err := ix.tx.IndexWriter().Reset(ctx, analyserVersion); err != nil {
		return err
	}
	for after := ports.MemorySeq(0); ; {
		memories, err := ix.tx.Memories().Page(ctx, ports.AllProjects, after, rebuildBatch)
		if err != nil {
			return err
		}
		if len(memories) == 0 {
			return ix.Flush(ctx)
		}
		if err := ix.Add(ctx, memories); err != nil {
			return err
		}
		after = memories[len(memories)-1].Seq
	}
}

// Add indexes new memories, which come in order of Seq.
func (ix *Indexer) Add(ctx context.Context, memories []ports.Memory) error {
	return ix.Prepare(memories)(ctx)
}

// Prepare returns the call of [Indexer.Add]. Until then, another core analyses a
// large batch, which the caller must not change.
func (ix *Indexer) Prepare(memories []ports.Memory) (add func(context.Context) error) {
	terms := sync.OnceValue(func() []string { return termsOfAll(memories) })
	if len(memories) >= largeBatch {
		go terms()
	}
	return func(ctx context.Context) error {
		places, err := ix.place(ctx, memories)
		if err != nil {
			return err
		}
		return ix.put(ctx, memories, terms(), places, ix.tx.IndexWriter().PutEntries)
	}
}

func termsOfAll(memories []ports.Memory) []string {
	a := analysers.Get().(*analyser)
	defer analysers.Put(a)
	return ports.Map(memories, func(m ports.Memory) string { return a.entryTerms(&m, projectTerm(keyOf(m.Project))) })
}

// Replace indexes memories again whose text or details have changed. They come in order
// of Seq.
func (ix *Indexer) Replace(ctx context.Context, memories []ports.Memory) error {
	if len(memories) == 0 {
		return nil
	}
	entries, err := ix.tx.Index().Entries(ctx, seqsOf(memories))
	if err != nil {
		return err
	}
	if len(entries) != len(memories) {
		return ix.rebuild(ctx) // the index has lost rows
	}
	places := make([]ports.Place, len(entries))
	for i, entry := range entries {
		places[i] = entry.Place
		ix.tallyOf(keyOf(memories[i].Project)).add(entry.Terms, -1)
	}
	return ix.put(ctx, memories, termsOfAll(memories), places, ix.tx.IndexWriter().ReplaceEntries)
}

// place puts each memory after the last one of its conversation.
func (ix *Indexer) place(ctx context.Context, memories []ports.Memory) ([]ports.Place, error) {
	places := make([]ports.Place, len(memories))
	threads := make([]ports.ThreadID, len(memories))
	wanted := map[ports.ThreadID]bool{}
	for i := range memories {
		memory := &memories[i]
		places[i] = ports.Place(memory.Seq) << positionBits
		if memory.Conversation != "" {
			sum := ports.HashOf("tarn/v1/search-thread", []byte(string(memory.Project)+"\x00"+memory.Conversation))
			threads[i] = ports.ThreadID(sum[:])
			wanted[threads[i]] = true
		}
	}
	if len(wanted) == 0 {
		return places, nil
	}
	last, err := ix.tx.Index().Threads(ctx, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return nil, err
	}
	for i, thread := range threads {
		if wanted[thread] {
			if before, ok := last[thread]; ok && before&lastPosition != lastPosition {
				places[i] = before + 1
			}
			last[thread] = places[i]
		}
	}
	return places, ix.tx.IndexWriter().PutThreads(ctx, last)
}

func (ix *Indexer) put(ctx context.Context, memories []ports.Memory, terms []string, places []ports.Place, write func(context.Context, []ports.IndexEntry) error) error {
	if len(memories) == 0 {
		return nil
	}
	entries := make([]ports.IndexEntry, len(memories))
	for i := range memories {
		entries[i] = ports.IndexEntry{Place: places[i], Memory: memories[i].Seq, Terms: terms[i]}
		ix.tallyOf(keyOf(memories[i].Project)).add(terms[i], 1)
	}
	slices.SortFunc(entries, func(a, b ports.IndexEntry) int { return cmp.Compare(a.Place, b.Place) })
	if err := write(ctx, entries); err != nil {
		return err
	}
	pending := 0
	for _, counts := range ix.pending {
		pending += len(counts)
	}
	if pending > maxPendingCounts {
		return ix.Flush(ctx)
	}
	return nil
}

// Flush writes the term counts, which wait so that a long import writes a
// common term's once.
func (ix *Indexer) Flush(ctx context.Context) error {
	var lowered []ports.Term
	for project, counts := range ix.pending {
		amounts := make(map[ports.Term]int64, len(counts))
		for term, count := range counts {
			if count.amount != 0 {
				amounts[term] = count.amount
			}
			if count.amount < 0 {
				lowered = append(lowered, term)
			}
		}
		if err := ix.tx.IndexWriter().AddCounts(ctx, project, amounts); err != nil {
			return err
		}
	}
	clear(ix.pending)
	if len(lowered) == 0 {
		return nil
	}
	return ix.tx.IndexWriter().PruneCounts(ctx, lowered)
}

func (ix *Indexer) tallyOf(project ports.ProjectKey) tally {
	if ix.pending[project] == nil {
		ix.pending[project] = newTally()
	}
	return ix.pending[project]
}

// A tally counts the entries that hold each term.
type tally map[ports.Term]*count

type count struct {
	amount int64
	// visit is the last call of add that counted the term.
	visit int64
}

func newTally() tally { return tally{entriesTerm: {}, wordsTerm: {}} }

// add counts an entry in, or with a sign of -1, out.
func (t tally) add(terms string, sign int64) {
	entries := t[entriesTerm]
	entries.amount += sign
	entries.visit++
	t[wordsTerm].amount += sign * int64(wordCount(terms))
	for term := range strings.SplitSeq(terms, " ") {
		found := t[ports.Term(term)]
		if found == nil {
			found = &count{}
			t[ports.Term(strings.Clone(term))] = found
		}
		if found.visit != entries.visit {
			found.visit = entries.visit
			found.amount += sign
		}
	}
}
