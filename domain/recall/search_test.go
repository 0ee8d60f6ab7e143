package recall_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

type library struct {
	t     testing.TB
	store ports.LocalStore
}

func newLibrary(t testing.TB, lines string) library {
	l := library{t, testdb.SQLite.Open(t, ports.RoleLocal).Local()}
	l.add(lines)
	return l
}

func (l library) add(lines string) {
	l.t.Helper()
	keeper := memory.NewKeeper(l.store, nil, func() (ports.PublicKey, error) { return ports.PublicKey{}, nil }, ports.SystemClock{})
	job := memory.Import{File: strings.NewReader(lines), Here: ports.Workspace{Project: "here", Root: "/here"}, Progress: func(int64, int64) {}}
	if _, err := keeper.Import(l.t.Context(), job); err != nil {
		l.t.Fatal(err)
	}
}

func (l library) page(request recall.Request) (refs []string, next recall.Cursor) {
	l.t.Helper()
	page, err := recall.NewSearcher(l.store).Search(l.t.Context(), request)
	if err != nil {
		l.t.Fatalf("%q: %v", request.Query, err)
	}
	for _, m := range page.Memories {
		refs = append(refs, m.Ref)
	}
	return refs, page.Next
}

func (l library) find(query string) []string {
	l.t.Helper()
	refs, _ := l.page(recall.Request{Query: query, Project: "here", Limit: recall.MaxLimit})
	return refs
}

const corpus = `{"ref": "a", "text": "auth uses JWT"}
{"ref": "b", "text": "getUserById caches its result in src/store/user_cache.go"}
{"ref": "c", "text": "Never push with --force; --force-with-lease is fine, and so is go test -race"}
{"ref": "d", "text": "\u001b[31mTS2345\u001b[0m and ERR_CONN_RESET came with Node 20.11.1"}
{"ref": "e", "text": "Zoë's café is on Hauptstraße"}
{"ref": "f", "text": "数据库连接超时，需要重试"}
{"ref": "g", "text": "デプロイは金曜日にしない。배포는 금요일에 하지 않는다"}
{"ref": "h", "text": "We chose the connection pool of PostgreSQL, after running the configuration twice"}
{"ref": "i", "text": "The pool party has no connection to C++ or GitHub Actions 🚀"}
{"ref": "j", "text": "To be or not to be"}
{"ref": "k", "text": "Миграции запускаются автоматически", "files": ["db/schema.sql"]}
{"ref": "l", "text": "An education in C"}
{"ref": "m", "text": "auth used cookies", "state": "superseded"}
{"ref": "n", "text": "auth uses Kerberos, and pools", "project": "elsewhere"}
`

func TestWhatAQueryFinds(t *testing.T) {
	l := newLibrary(t, corpus)
	// A "…" after the refs allows further, weaker matches.
	for query, want := range map[string]string{
		"How does the auth session work?": "a", "why did we choose it": "h", "caching": "b",
		"getUserById": "b", "get_user_by_id": "b", "getuserbyid": "b", "user": "b", "UserCache": "b", "store/user_cache.go": "b…",
		"--force-with-lease": "c", "--force": "c", `"-race"`: "c", "schema.sql": "k…",
		"ts2345": "d", "2345": "d", "TS2346": "", "err_conn_reset": "d", "20.11.1": "d",
		"zoe": "e", "CAFE\u0301": "e", "hauptstrasse": "e", "ＪＷＴ": "a", "миграции": "k", "🚀": "i",
		"连接": "f", "库": "f", "数据库为什么超时": "f", `"连接超时"`: "f", `"超时连接"`: "", "金曜日": "g", "ﾃﾞﾌﾟﾛｲ": "g", "금요일": "g",
		"c++": "il", `"c++"`: "i", "c -c++": "l", "postgres": "h", "postgresql": "h", `"github actions"`: "i",
		"connection pool": "hi", `"connection pool"`: "h", `“connection pools” party`: "h", `"pool connection"`: "",
		`"connection pool" "pool party"`: "", `"connection pool" OR "pool party"`: "ih", `"pool party" OR jwt`: "ia", "jwt OR nothing": "a",
		"pool -party": "h", `pool -"connection pool"`: "i", "pool -postgres*": "i", "-party": "", "auth -": "a",
		"config*": "h", "configurat*": "h", "runn*": "h", `"connection po*"`: "h", "zzz*": "", "**jwt**": "a",
		"to be or not to be": "j…", `"not to be"`: "j",
		"educaton": "l", "cofniguration": "h", "xonfiguration": "h", "postgrsqql": "h", "atuh": "a", "миграцыи": "k", "cookies": "",
		"kerberos": "", `"auth`: "a", "OR": "ji", `(auth) AND {x}: ^ NEAR/2 ' \`: "a", "": "", `" * - ""`: "", "\xff\x00": "",
	} {
		got := strings.Join(l.find(query), "")
		if best, more := strings.CutSuffix(want, "…"); got != want && (!more || !strings.HasPrefix(got, best)) {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
	if got, _ := l.page(recall.Request{Query: "auth", Project: ports.AllProjects, Limit: 5}); !slices.Equal(got, []string{"a", "n"}) {
		t.Errorf("all projects give %q", got)
	}
}

// In each case, the memory that must win would lose a tie, as the older one.
func TestALongQueryIsObeyedOrRefused(t *testing.T) {
	l, filler := newLibrary(t, corpus), strings.Repeat("zzz ", 600)
	for query, want := range map[string]string{
		"pool " + strings.Repeat("-zzz ", 31) + "-party": "h",
		"pool " + filler + "-party":                      "h",
		"auth " + filler + `"pool party"`:                "i",
		"auth " + filler:                                 "a",
	} {
		if got := strings.Join(l.find(query), ""); got != want {
			t.Errorf("…%q finds %q, want %q", query[len(query)-20:], got, want)
		}
	}
	for _, query := range []string{
		"pool " + strings.Repeat("-zzz ", 32) + "-party",
		strings.Repeat(`"pool" `, 32) + `"party"`,
		`pool -"` + filler + `"`,
		filler + `"pool party" OR jwt`,
		filler + `jwt OR "pool party"`,
	} {
		_, err := recall.NewSearcher(l.store).Search(t.Context(), recall.Request{Query: query, Project: "here", Limit: 1})
		if !errors.Is(err, recall.ErrQueryTooLong) {
			t.Errorf("…%q gives %v", query[len(query)-20:], err)
		}
	}
}

func TestWhatRanksFirst(t *testing.T) {
	const win, lose = `{"ref": "w", "time": "2026-03-10", `, `{"ref": "l", "time": "2026-06-10", `
	for query, lines := range map[string][]string{
		"rare common":              {win + `"text": "rare"}`, lose + `"text": "common"}`, `{"text": "common too"}`},
		"side by":                  {win + `"text": "side"}`, lose + `"text": "side of a much longer text than that"}`},
		"dead letter":              {win + `"text": "dead letter queue"}`, lose + `"text": "letter queue dead"}`},
		"what did Ann say on lint": {win + `"text": "lint early", "by": "Ann Lee"}`, lose + `"text": "lint late", "by": "Bob"}`},
		"deploy in March 2026":     {win + `"text": "deploy one"}`, lose + `"text": "deploy two"}`},
		"deploy 9th of Mar, 2026":  {win + `"text": "deploy one"}`, `{"time": "2026-03-25", "text": "deploy two"}`},
		"fix flaky checkout": {
			`{"text": "checkout hangs at times", "conversation": "1"}`, `{"text": "flaky login", "conversation": "2"}`,
			win + `"text": "fix flaky one", "conversation": "1"}`, lose + `"text": "fix flaky two", "conversation": "2"}`,
		},
	} {
		if got := newLibrary(t, strings.Join(lines, "\n")).find(query); len(got) < 2 || got[0] != "w" {
			t.Errorf("%q finds %q", query, got)
		}
	}
}

func numbered(from, to int) string {
	var lines strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&lines, `{"ref": "%d", "text": "common %s", "conversation": "c%d"}`+"\n", i, strings.Repeat([]string{"red ", "green ", "blue "}[i%3], 1+i%5), i%7)
	}
	return lines.String()
}

func TestPagesNeitherRepeatNorSkipWhileMemoriesChange(t *testing.T) {
	const size = 520
	l := newLibrary(t, numbered(0, size))
	request := recall.Request{Query: "common red", Project: "here", Limit: 70}
	want := l.find(request.Query)
	var got []string
	for round := 1; round == 1 || request.Cursor != ""; round++ {
		refs, next := l.page(request)
		got, request.Cursor = append(got, refs...), next
		l.add(numbered(round*1000, round*1000+40))
		page, _ := recall.NewSearcher(l.store).Search(t.Context(), recall.Request{Query: "red", Limit: 1})
		if ref := page.Memories[0].Ref; slices.Contains(got, ref) || !slices.Contains(want, ref) {
			l.add(fmt.Sprintf(`{"text": "red %d", "supersedes": %q}`, round, page.Memories[0].ID))
		}
	}
	if len(want) != size || !slices.Equal(got, want) {
		t.Errorf("pages give %q\nat once %q", got, want)
	}

	request.Cursor = ""
	_, cursor := l.page(request)
	for _, wrong := range []recall.Request{
		{Query: "other", Project: "here", Limit: 1, Cursor: cursor},
		{Query: request.Query, Limit: 1, Cursor: cursor},
		{Query: request.Query, Project: "here", Limit: 1, Cursor: "b" + cursor},
	} {
		if _, err := recall.NewSearcher(l.store).Search(t.Context(), wrong); !errors.Is(err, recall.ErrCursor) {
			t.Errorf("%+v: %v", wrong, err)
		}
	}
}

func TestACommonWordPastTheBudgetStillRanks(t *testing.T) {
	var lines strings.Builder
	lines.WriteString(`{"ref": "w", "text": "rare first y", "time": "2020-01-01"}` + "\n" + `{"ref": "l", "text": "rare first other"}` + "\n")
	for i := range 40_000 {
		fmt.Fprintf(&lines, `{"text": "y", "ref": "%d"}`+"\n", i)
	}
	if got := newLibrary(t, lines.String()).find("rare first y"); !slices.Equal(got, []string{"w", "l"}) {
		t.Errorf("found %.5q", got[:min(5, len(got))])
	}
}

func TestAPrefixFindsEveryWordThatItStarts(t *testing.T) {
	var lines strings.Builder
	for i := range 300 {
		fmt.Fprintf(&lines, `{"text": "see ticket%dx"}`+"\n", i)
	}
	l := newLibrary(t, lines.String())
	for query, want := range map[string]int{"tick*": 300, `"see ticket1*"`: 111, "see -ticket1*": 189} {
		if got := len(l.find(query)); got != want {
			t.Errorf("%q finds %d, want %d", query, got, want)
		}
	}
}

func TestAnotherAnalysersIndexIsRebuilt(t *testing.T) {
	l := newLibrary(t, corpus+numbered(0, 600))
	want := l.find("pool red")
	for _, touch := range []func(){func() {}, func() { l.add(corpus) }} {
		if err := l.store.Update(t.Context(), func(tx ports.LocalTx) error { return tx.IndexWriter().Reset(t.Context(), 99) }); err != nil {
			t.Fatal(err)
		}
		touch()
		if got := l.find("pool red"); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("after a rebuild: %q, want %q", got, want)
		}
	}
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{`"a b" OR c* -d -"e f"`, "数据库 3 May 2026", `-"*" OR OR "`, "İ_ǅ.x++", "1ſt of ſep 2026"} {
		f.Add(seed)
	}
	searcher := recall.NewSearcher(newLibrary(f, corpus).store)
	f.Fuzz(func(t *testing.T, query string) {
		if _, err := searcher.Search(t.Context(), recall.Request{Query: query, Project: "here", Limit: 3}); err != nil && !errors.Is(err, recall.ErrQueryTooLong) {
			t.Fatal(err)
		}
	})
}
