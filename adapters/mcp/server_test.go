package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarnmem/tarn/adapters/mcp"
	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func connect(t *testing.T, store ports.LocalStore) *sdk.ClientSession {
	self, clock, sharing := func() (ports.PublicKey, error) { return ports.PublicKey{1}, nil }, ports.SystemClock{}, replica.Sharing{}
	noFiles := func(context.Context, string, []string, time.Time) map[string]time.Time { return nil }
	server := mcp.Server{
		Here:     func() (ports.Workspace, error) { return ports.Workspace{Project: "shop", Root: "/shop"}, nil },
		Searcher: recall.NewSearcher(store), Comparison: recall.NewComparison(store, clock), Reader: memory.NewReader(store, sharing),
		Keeper: memory.NewKeeper(store, sharing, self, clock), Briefer: briefing.NewBriefer(store, sharing, self, noFiles, clock), Clock: clock,
	}
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ended := make(chan error)
	go func() { ended <- server.Serve(context.WithoutCancel(t.Context()), serverIn, serverOut) }()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = session.Close()
		<-ended
	})
	return session
}

func TestTheFiveToolsAreDescribedInUnderThreeKilobytes(t *testing.T) {
	list, err := connect(t, nil).ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if encoded, err := json.Marshal(list.Tools); err != nil || len(list.Tools) != 5 || len(encoded) >= 3000 {
		t.Errorf("%d tools in %d bytes: %v", len(list.Tools), len(encoded), err)
	}
	for _, tool := range list.Tools {
		if writes := tool.Name == "memory_save" || tool.Name == "memory_resolve"; tool.Annotations.ReadOnlyHint == writes {
			t.Errorf("%s has the wrong hint", tool.Name)
		}
	}
}

func TestAnAgentSavesFindsCorrectsAndResolves(t *testing.T) {
	session, id := connect(t, testdb.SQLite.Open(t, ports.RoleLocal).Local()), ""
	for _, step := range [][3]string{
		{"search", `{"query": "packages"}`, `^Nothing matches`},
		{"save", `{"text": "Install packages with npm"}`, `^Saved as`},
		{"save", `{"text": "Install packages\nwith pnpm", "kind": "decision", "files": ["/shop/package.json"], "supersedes": "ID"}`, `^Saved as`},
		{"search", `{"query": "how do we install a package?"}`, `^ID \(decision, .*"package.json" is gone\): Install packages with pnpm$`},
		{"get", `{"ids": ["ID"]}`, `(?s)files: package.json\nsupersedes: mem_.*packages\nwith pnpm$`},
		{"timeline", `{"around": "ID", "state": "all"}`, `superseded\): .* npm\nID .* pnpm$`},
		{"timeline", `{"state": "all", "limit": 1}`, `pnpm\nCursor for earlier: \w+$`},
		{"resolve", `{"id": "ID"}`, `^Resolved`},
		{"search", `{"query": "pnpm", "since": "1d"}`, `^Nothing matches`},
		{"search", `{"query": "pnpm", "state": "resolved"}`, `^ID `},
		{"search", `{"query": "pnpm", "since": "lately"}`, `^error: .*not a time\nwrite 2026`},
		{"get", `{"ids": ["7"]}`, `^error: .*not a memory's ID`},
		{"save", `{"text": " "}`, `^error: .*empty`},
		{"save", `{}`, `^error: .*text`},
	} {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "memory_" + step[0], Arguments: json.RawMessage(strings.ReplaceAll(step[1], "ID", id))})
		if err != nil {
			t.Fatal(err)
		}
		got := result.Content[0].(*sdk.TextContent).Text
		if result.IsError {
			got = "error: " + got
		}
		if saved, ok := strings.CutPrefix(got, "Saved as "); ok {
			id = strings.TrimSuffix(saved, ".")
		}
		if !regexp.MustCompile(strings.ReplaceAll(step[2], "ID ", id+" ")).MatchString(got) {
			t.Errorf("%s %s gives %q", step[0], step[1], got)
		}
	}
}

func TestNoAnswerIsLongerThanAClientShows(t *testing.T) {
	session := connect(t, testdb.SQLite.Open(t, ports.RoleLocal).Local())
	call := func(tool string, arguments any) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "memory_" + tool, Arguments: arguments})
		if err != nil || result.IsError {
			t.Fatalf("%s: %v, %v", tool, result, err)
		}
		text := result.Content[0].(*sdk.TextContent).Text
		if len(text) > 30_000 {
			t.Errorf("%s gives %d bytes", tool, len(text))
		}
		return text
	}
	var ids []string
	for i := range 50 {
		length := 1000
		if i == 1 {
			length = 30_000
		}
		saved := call("save", map[string]string{"text": fmt.Sprint("note ", i, strings.Repeat("数", length))})
		ids = append(ids, strings.TrimSuffix(strings.TrimPrefix(saved, "Saved as "), "."))
	}
	for tool, arguments := range map[string]string{"search": `{"query": "note", "limit": 50}`, "timeline": `{"limit": 50}`} {
		if rows := strings.Count(call(tool, json.RawMessage(arguments)), "): note "); rows != 50 {
			t.Errorf("%s gives %d rows", tool, rows)
		}
	}
	read := 0
	for next, more := `{"ids": ["`+strings.Join(ids[:20], `", "`)+`"]}`, true; more; {
		var part string
		part, next, more = strings.Cut(call("get", json.RawMessage(next)), "call memory_get with ")
		read += strings.Count(part, "数")
	}
	if want := 19*1000 + 30_000; read != want {
		t.Errorf("the parts hold %d characters of %d", read, want)
	}
}

// A stuckStore's views end only when they are cancelled.
type stuckStore struct {
	ports.LocalStore
	began, ended chan struct{}
}

func (s stuckStore) View(ctx context.Context, _ func(ports.LocalView) error) error {
	close(s.began)
	<-ctx.Done()
	close(s.ended)
	return ctx.Err()
}

func TestACancelledSearchStops(t *testing.T) {
	store := stuckStore{began: make(chan struct{}), ended: make(chan struct{})}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-store.began
		cancel()
	}()
	if _, err := connect(t, store).CallTool(ctx, &sdk.CallToolParams{Name: "memory_search", Arguments: map[string]string{"query": "slow"}}); err == nil {
		t.Error("the search succeeded")
	}
	<-store.ended
}
