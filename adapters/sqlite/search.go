package sqlite

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnmem/tarn/adapters/sqlite/localdb"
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
	quote := func(term ports.Term) string { return `"` + strings.ReplaceAll(string(term), `"`, `""`) + `"` }
	anyOf := func(group []ports.Term) string { return "(" + strings.Join(convert(group, quote), " OR ") + ")" }
	var list string
	if query := strings.Join(convert(groups, anyOf), " AND "); last == 0 {
		list, err = s.q.EntryMatch(ctx, query)
	} else {
		list, err = s.q.EntryMatchLast(ctx, localdb.EntryMatchLastParams{Query: query, RowLimit: int64(last)})
	}
	if err != nil || list == "" {
		return nil, s.db.translate(err)
	}
	places := make([]ports.Place, 0, strings.Count(list, ",")+1)
	for number := range strings.SplitSeq(list, ",") {
		place, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return nil, err
		}
		places = append(places, ports.Place(place))
	}
	slices.Sort(places)
	return places, nil
}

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
	rows, err := s.q.ThreadList(ctx, hexList(ids, func(id ports.ThreadID) []byte { return id[:] }))
	lastPlaces := make(map[ports.ThreadID]ports.Place, len(rows))
	for _, row := range rows {
		lastPlaces[ports.ThreadID(row.ID)] = ports.Place(row.LastPlace)
	}
	return lastPlaces, s.db.translate(err)
}

func (s searchIndex) Reset(ctx context.Context, version int64) error {
	script := func(statement string) func(context.Context) error {
		return func(ctx context.Context) error { return s.conn.script(ctx, statement) }
	}
	// Dropping the whole index erases as well as deleting securely, and far sooner.
	for _, empty := range []func(context.Context) error{script(indexPlainDelete), s.q.EntryClear, script(indexDeleteAll), s.q.ThreadClear, s.q.CountClear} {
		if err := empty(ctx); err != nil {
			return s.db.translate(err)
		}
	}
	return s.db.translate(s.q.SearchVersionSet(ctx, version))
}

func (s searchIndex) PutEntries(ctx context.Context, entries []ports.IndexEntry) error {
	return s.db.translate(s.q.EntryPut(ctx, jsonList(entries, func(list []byte, entry ports.IndexEntry) []byte {
		list = append(strconv.AppendInt(append(list, '['), int64(entry.Place), 10), ',')
		list = append(strconv.AppendInt(list, int64(entry.Memory), 10), ',')
		return append(appendTerms(list, entry.Terms), ']')
	})))
}

func (s searchIndex) ReplaceEntries(ctx context.Context, entries []ports.IndexEntry) error {
	if err := s.conn.script(ctx, indexSecureDelete); err != nil {
		return s.db.translate(err)
	}
	return s.PutEntries(ctx, entries)
}

func (s searchIndex) PutThreads(ctx context.Context, lastPlaces map[ports.ThreadID]ports.Place) error {
	for id, place := range lastPlaces {
		if err := s.q.ThreadPut(ctx, localdb.ThreadPutParams{ID: id[:], LastPlace: int64(place)}); err != nil {
			return s.db.translate(err)
		}
	}
	return nil
}

func (s searchIndex) AddCounts(ctx context.Context, project ports.ProjectKey, amounts map[ports.Term]int64) error {
	object, err := json.Marshal(amounts) // sorted, as the table is
	if err == nil {
		err = s.q.CountAdd(ctx, localdb.CountAddParams{Project: int64(project), Amounts: string(object)})
	}
	return s.db.translate(err)
}

func (s searchIndex) PruneCounts(ctx context.Context, terms []ports.Term) error {
	if err := s.q.CountPrune(ctx, termList(terms)); err != nil || !s.conn.erased {
		return s.db.translate(err)
	}
	var remnant bool
	if err := s.conn.QueryRowContext(ctx, indexHasRemnant).Scan(&remnant); err != nil || !remnant {
		return s.db.translate(err)
	}
	return s.db.translate(s.conn.script(ctx, indexRebuild))
}

func termList(terms []ports.Term) string { return jsonList(terms, appendTerms) }

// appendTerms quotes terms, which hold nothing that JSON escapes.
func appendTerms[T ~string](list []byte, terms T) []byte {
	return append(append(append(list, '"'), terms...), '"')
}

func entryOf(row localdb.SearchEntry) ports.IndexEntry {
	return ports.IndexEntry{Place: ports.Place(row.Place), Memory: ports.MemorySeq(row.Memory), Terms: row.Terms}
}

func termCountOf(row localdb.SearchCount) ports.TermCount {
	return ports.TermCount{Term: ports.Term(row.Term), Project: ports.ProjectKey(row.Project), Amount: row.Amount}
}
