package conformance

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestIndexMatchesTermsExactly(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		entries := []ports.IndexEntry{
			{Place: 1, Memory: 3, Terms: "running and c++ | main.go @ann p:1"},
			{Place: 2, Memory: 2, Terms: "run or c 数据 é main go ann"},
			{Place: 1 << 40, Memory: 1, Terms: "run c# 🚀 e ω"},
		}
		memory := sampleMemory(1, "a")
		inLocal(t, store, func(tx ports.LocalTx) error {
			return errors.Join(tx.MemoryWriter().Put(ctx, []ports.Memory{memory}), tx.IndexWriter().PutEntries(ctx, entries))
		})
		inLocal(t, store, func(tx ports.LocalTx) error {
			index := tx.Index()
			for term, place := range map[ports.Term]ports.Place{
				"running": 1, "and": 1, "c++": 1, "main.go": 1, "@ann": 1, "p:1": 1,
				"or": 2, "c": 2, "数据": 2, "é": 2, "main": 2, "ann": 2, "c#": 1 << 40, "🚀": 1 << 40, "e": 1 << 40, "ω": 1 << 40,
			} {
				wantRows(t, place)(index.Match(ctx, [][]ports.Term{{term}}, 0))
			}
			wantRows[ports.Place](t)(index.Match(ctx, [][]ports.Term{{"ru"}}, 0))
			wantRows[ports.Place](t, 1, 2, 1<<40)(index.Match(ctx, [][]ports.Term{{"run", "running"}}, 0))
			wantRows[ports.Place](t, 2, 1<<40)(index.Match(ctx, [][]ports.Term{{"run", "running"}}, 2))
			wantRows[ports.Place](t, 2)(index.Match(ctx, [][]ports.Term{{"run"}, {"c", "c++"}}, 0))
			wantRows(t, entries[2], entries[0])(index.Entries(ctx, []ports.MemorySeq{3, 1, 8}))
			wantRows(t, ports.Candidate{IndexEntry: entries[2], ID: memory.ID, State: memory.State, Time: memory.Time})(index.Candidates(ctx, []ports.Place{7, 1 << 40}))

			err := tx.IndexWriter().ReplaceEntries(ctx, []ports.IndexEntry{{Place: 2, Memory: 2, Terms: "walk"}})
			wantRows[ports.Place](t, 1<<40)(index.Match(ctx, [][]ports.Term{{"run"}}, 0))
			wantRows[ports.Place](t, 2)(index.Match(ctx, [][]ports.Term{{"walk"}}, 0))
			return err
		})
	})
}

func TestIndexKeepsCountsAndThreadsUntilReset(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		const big = ports.ProjectKey(1 << 62)
		inLocal(t, store, func(tx ports.LocalTx) error {
			w := tx.IndexWriter()
			return errors.Join(
				w.PutEntries(ctx, []ports.IndexEntry{{Place: 1, Memory: 1, Terms: "ab"}}),
				w.AddCounts(ctx, big, map[ports.Term]int64{"ab": 1, "aé": 1, "a.z": 1, "007": 1, "b": 1}),
				w.AddCounts(ctx, 1, map[ports.Term]int64{"ab": 5}),
				w.AddCounts(ctx, big, map[ports.Term]int64{"ab": 2, "b": -1}),
				w.PruneCounts(ctx, []ports.Term{"ab", "b"}),
				w.PutThreads(ctx, map[ports.ThreadID]ports.Place{{1}: 1, {2}: 2}),
				w.PutThreads(ctx, map[ports.ThreadID]ports.Place{{1}: 9}))
		})
		inLocal(t, store, func(tx ports.LocalTx) error {
			index := tx.Index()
			count := func(term ports.Term, project ports.ProjectKey, amount int64) ports.TermCount {
				return ports.TermCount{Term: term, Project: project, Amount: amount}
			}
			wantRows(t, count("007", big, 1), count("ab", 1, 5), count("ab", big, 3))(index.Counts(ctx, []ports.Term{"b", "ab", "007", "7"}))
			wantRows(t, count("a.z", big, 1), count("ab", 1, 5), count("ab", big, 3))(index.CountsBetween(ctx, "a", "aé", 9))
			wantRows(t, count("a.z", big, 1))(index.CountsBetween(ctx, "a", "b", 1))
			threads, err := index.Threads(ctx, []ports.ThreadID{{1}, {3}})
			if err != nil || !maps.Equal(threads, map[ports.ThreadID]ports.Place{{1}: 9}) {
				t.Errorf("threads = %v, %v", threads, err)
			}
			for _, next := range []int64{4, 5} {
				err = errors.Join(err, tx.IndexWriter().Reset(ctx, next))
				if version, err := index.Version(ctx); version != next || err != nil {
					t.Errorf("version = %d, %v", version, err)
				}
			}
			wantRows[ports.Place](t)(index.Match(ctx, [][]ports.Term{{"ab"}}, 0))
			wantRows[ports.TermCount](t)(index.CountsBetween(ctx, "", "z", 9))
			if threads, err := index.Threads(ctx, []ports.ThreadID{{1}}); len(threads) > 0 || err != nil {
				t.Errorf("threads after a reset = %v, %v", threads, err)
			}
			return err
		})
	})
}

// Random letters do not compress, so they meet an index's limit on a row in full.
func TestTheLongestKeysAndQueriesFitEveryEngine(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store, random := t.Context(), engine.Open(t, ports.RoleLocal).Local(), rand.New(rand.NewPCG(3, 4))
		letters := func(count int) string {
			text := make([]byte, count)
			for i := range text {
				text[i] = byte('a' + random.IntN(26))
			}
			return string(text)
		}
		label, word, stems := letters(2<<10), letters(4000), make([]string, 5000)
		for i := range stems {
			stems[i] = "zq" + letters(8)
		}
		phrase := strings.Join(stems[:500], " ")
		keeper := memory.NewKeeper(store, nil, func() (ports.PublicKey, error) { return ports.PublicKey{}, nil }, ports.SystemClock{})
		line := fmt.Sprintf(`{"project": %q, "ref": %[1]q, "by": %[1]q, "conversation": %[1]q, "text": "%s \u0000 %s"}`, label, word, strings.Join(stems, " "))
		if _, err := keeper.Import(ctx, memory.Import{File: strings.NewReader(line), Progress: func(int64, int64) {}}); err != nil {
			t.Fatal(err)
		}
		inLocal(t, store, func(tx ports.LocalTx) error {
			return errors.Join(tx.LinkWriter().Put(ctx, ports.Link{Project: ports.Project(label)}), tx.EventWriter().PutSource(ctx, ports.Source{Path: label}))
		})
		if _, err := recall.NewSearcher(store).Search(ctx, recall.Request{Query: strings.Repeat("a", recall.MaxQueryBytes+1), Limit: 1}); !errors.Is(err, recall.ErrQueryTooLong) {
			t.Errorf("a query past the limit gives %v", err)
		}
		for _, query := range []string{word, "zq*", `"` + phrase + `"`, `"` + phrase + ` zq*"`, strings.Join(stems, " OR "), "\x00\xff " + stems[0]} {
			page, err := recall.NewSearcher(store).Search(ctx, recall.Request{Query: query, Project: ports.Project(label), Limit: 1})
			if err != nil || len(page.Memories) != 1 {
				t.Errorf("%.40q finds %d: %v", query, len(page.Memories), err)
			}
		}
	})
}

func TestEnginesGiveTheSamePages(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	vocabulary := strings.Fields(`the cache caching cached retry retries queue deploy getUserById user_id main.go --force
		E0308 café 数据库 連接 c++ timeout Postgres ann 1.2.3 🚀 über`)
	some := func(most int) string {
		words := make([]string, 1+random.IntN(most))
		for i := range words {
			words[i] = vocabulary[random.IntN(len(vocabulary))]
		}
		return strings.Join(words, " ")
	}
	var lines strings.Builder
	for i := range 900 {
		fmt.Fprintf(&lines, `{"text": %q, "project": "p%d", "conversation": "c%d", "by": %q, "time": "2026-01-0%d"}`+"\n", some(9), i%2, i/30, some(1), 1+i%3)
	}
	// The longest text there is, with as many terms as it can have.
	lines.WriteString(`{"project": "p0", "time": "2026-01-01", "text": "cache `)
	for range (memory.MaxTextBytes - 6) / 3 {
		lines.WriteRune(rune(0x4e00 + random.IntN(20000)))
	}
	lines.WriteString(`"}`)
	queries := []string{`"cache retry" OR "user_id"`, "ca* -queue", "timeuot", "数据", "the", "deploy 2026-01-02"}
	for range 6 {
		queries = append(queries, some(4))
	}

	var want []recall.Page
	for _, engine := range testdb.Engines(t) {
		store := engine.Open(t, ports.RoleLocal).Local()
		keeper := memory.NewKeeper(store, nil, func() (ports.PublicKey, error) { return ports.PublicKey{}, nil }, ports.SystemClock{})
		if _, err := keeper.Import(t.Context(), memory.Import{File: strings.NewReader(lines.String()), Progress: func(int64, int64) {}}); err != nil {
			t.Fatal(err)
		}
		var pages []recall.Page
		for i, query := range queries {
			request := recall.Request{Query: query, Project: []ports.Project{"p0", ports.AllProjects}[i%2], Limit: 150}
			for more := true; more; more = request.Cursor != "" {
				page, err := recall.NewSearcher(store).Search(t.Context(), request)
				if err != nil || len(page.Memories) == 0 {
					t.Fatalf("%s: %q finds nothing: %v", engine.Name, query, err)
				}
				pages, request.Cursor = append(pages, page), page.Next
			}
		}
		if want == nil {
			want = pages
		} else if !reflect.DeepEqual(pages, want) {
			t.Errorf("%s and SQLite give different pages", engine.Name)
		}
	}
}
