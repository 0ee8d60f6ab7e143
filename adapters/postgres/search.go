package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnmem/tarn/adapters/postgres/localdb"
	"github.com/tarnmem/tarn/ports"
)

func (tx localTx) Index() ports.IndexReader       { return searchIndex(tx) }
func (tx localTx) IndexWriter() ports.IndexWriter { return searchIndex(tx) }

type searchIndex localTx

func (s searchIndex) Version(ctx context.Context) (int64, error) {
	version, err := s.q.SearchVersionGet(ctx)
	return version, s.db.translate(err)
}

func (s searchIndex) Match(ctx context.Context, groups [][]ports.Term, last int) (_ []ports.Place, err error) {
	quote := func(term ports.Term) string { return "'" + lexemeEscapes.Replace(string(term)) + "'" }
	anyOf := func(group []ports.Term) string { return "(" + strings.Join(convert(group, quote), " | ") + ")" }
	var places []int64
	if query := strings.Join(convert(groups, anyOf), " & "); last == 0 {
		places, err = s.q.EntryMatch(ctx, query)
	} else {
		places, err = s.q.EntryMatchLast(ctx, localdb.EntryMatchLastParams{Query: query, RowLimit: int64(last)})
	}
	slices.Sort(places)
	return convert(places, func(place int64) ports.Place { return ports.Place(place) }), s.db.translate(err)
}

var lexemeEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`)

func (s searchIndex) Candidates(ctx context.Context, places []ports.Place) ([]ports.Candidate, error) {
	rows, err := s.q.EntryListByPlace(ctx, numberList(places))
	return convert(rows, func(row localdb.EntryListByPlaceRow) ports.Candidate {
		return ports.Candidate{
			IndexEntry: entryOf(localdb.SearchEntry{Place: row.Place, Memory: row.Memory, Terms: row.Terms}),
			ID:         ports.MemoryID(row.ID), State: ports.MemoryState(row.State), Time: time.UnixMilli(row.MadeAt).UTC(),
		}
	}), s.db.translate(err)
}

func (s searchIndex) Entries(ctx context.Context, seqs []ports.MemorySeq) ([]ports.IndexEntry, error) {
	rows, err := s.q.EntryListByMemory(ctx, numberList(seqs))
	return convert(rows, entryOf), s.db.translate(err)
}

func (s searchIndex) Counts(ctx context.Context, terms []ports.Term) ([]ports.TermCount, error) {
	rows, err := s.q.CountListByTerm(ctx, termList(terms))
	return convert(rows, termCountOf), s.db.translate(err)
}

func (s searchIndex) CountsBetween(ctx context.Context, low, high ports.Term, limit int) ([]ports.TermCount, error) {
	rows, err := s.q.CountListByRange(ctx, localdb.CountListByRangeParams{Low: string(low), High: string(high), RowLimit: int64(limit)})
	return convert(rows, termCountOf), s.db.translate(err)
}

func (s searchIndex) Threads(ctx context.Context, ids []ports.ThreadID) (map[ports.ThreadID]ports.Place, error) {
	rows, err := s.q.ThreadList(ctx, convert(ids, func(id ports.ThreadID) []byte { return id[:] }))
	lastPlaces := make(map[ports.ThreadID]ports.Place, len(rows))
	for _, row := range rows {
		lastPlaces[ports.ThreadID(row.ID)] = ports.Place(row.LastPlace)
	}
	return lastPlaces, s.db.translate(err)
}

func (s searchIndex) Reset(ctx context.Context, version int64) error {
	for _, empty := range []func(context.Context) error{s.q.EntryClear, s.q.ThreadClear, s.q.CountClear} {
		if err := empty(ctx); err != nil {
			return s.db.translate(err)
		}
	}
	return s.db.translate(s.q.SearchVersionSet(ctx, version))
}

func (s searchIndex) PutEntries(ctx context.Context, entries []ports.IndexEntry) error {
	var batch localdb.EntryPutParams
	for _, entry := range entries {
		batch.Places = append(batch.Places, int64(entry.Place))
		batch.Seqs = append(batch.Seqs, int64(entry.Memory))
		batch.Terms = append(batch.Terms, entry.Terms)
	}
	return s.db.translate(s.q.EntryPut(ctx, batch))
}

func (s searchIndex) ReplaceEntries(ctx context.Context, entries []ports.IndexEntry) error {
	return s.PutEntries(ctx, entries)
}

func (s searchIndex) PutThreads(ctx context.Context, lastPlaces map[ports.ThreadID]ports.Place) error {
	var batch localdb.ThreadPutParams
	for id, place := range lastPlaces {
		batch.Ids = append(batch.Ids, id[:])
		batch.Places = append(batch.Places, int64(place))
	}
	return s.db.translate(s.q.ThreadPut(ctx, batch))
}

func (s searchIndex) AddCounts(ctx context.Context, project ports.ProjectKey, amounts map[ports.Term]int64) error {
	terms := slices.Sorted(maps.Keys(amounts)) // as the index is
	return s.db.translate(s.q.CountAdd(ctx, localdb.CountAddParams{
		Project: int64(project), Terms: termList(terms), Amounts: convert(terms, func(term ports.Term) int64 { return amounts[term] }),
	}))
}

func (s searchIndex) PruneCounts(ctx context.Context, terms []ports.Term) error {
	return s.db.translate(s.q.CountPrune(ctx, termList(terms)))
}

func termList(terms []ports.Term) []string {
	return convert(terms, func(term ports.Term) string { return string(term) })
}

func entryOf(row localdb.SearchEntry) ports.IndexEntry {
	return ports.IndexEntry{Place: ports.Place(row.Place), Memory: ports.MemorySeq(row.Memory), Terms: row.Terms}
}

func termCountOf(row localdb.SearchCount) ports.TermCount {
	return ports.TermCount{Term: ports.Term(row.Term), Project: ports.ProjectKey(row.Project), Amount: row.Amount}
}
