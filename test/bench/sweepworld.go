package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarnmem/tarn/ports"
)

// What a world of the usual size has.
const (
	usualMemories      = 3000 // and as many records in the relay's largest pool
	usualProjects      = 30
	usualChain         = 100 // memories that supersede one another
	usualConversations = 100 // of ten turns
	usualOwnPools      = 10  // on the device, each linked to a project
	usualTeammates     = 2
	usualRelayPools    = 100 // each with a grant, a move and a job
	usualRelayDevices  = 10
)

// A world is a relay and one developer's instance, on one engine.
type world struct {
	scale    int
	dev      developer
	relay    *relay
	operator visitor
	// Started once the commands have been measured, whose work they would take over.
	agent   *mcp.ClientSession
	console visitor
	local   *process
	servers []int

	chainEnd string // a memory's ID
	calls    int
}

func (h *harness) newWorld(ctx context.Context, dialect ports.Dialect, scale int, notes []note) (*world, error) {
	progress("building a world of %d memories on %s", scale*usualMemories, dialect)
	w := &world{scale: scale}
	team, err := newPool(scale * usualRelayDevices)
	if err != nil {
		return nil, err
	}
	if w.relay, err = h.startRelay(ctx, dialect, team); err != nil {
		return nil, err
	}
	if err := team.fill(ctx, scale*usualMemories, &ledger{log: w.relay}); err != nil {
		return nil, err
	}
	if w.operator, err = w.relay.serveConsole(ctx, scale*usualRelayPools); err != nil {
		return nil, err
	}
	if w.dev, err = h.emptyDeveloper(ctx); err != nil {
		return nil, err
	}
	if dialect == ports.Postgres {
		if w.dev.database, err = h.createDatabase(ctx); err != nil {
			return nil, err
		}
		if err := w.dev.ask(ctx, new(any), nil, "migrate", "up", "--local"); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(w.joinPools(ctx), w.storeMemories(ctx, notes), w.captureConversations(ctx, notes), w.dev.ask(ctx, new(any), nil, "sync")); err != nil {
		return nil, err
	}
	if dialect == ports.Postgres {
		err = settleDatabase(ctx, w.dev.database)
	}
	return w, err
}

func (w *world) projectFolder(n int) string {
	return filepath.Join(w.relay.dir, fmt.Sprint("project", n%(w.scale*usualOwnPools)))
}

func (w *world) joinPools(ctx context.Context) error {
	for n := range w.scale * usualOwnPools {
		there, name := w.dev, fmt.Sprint("pool", n)
		there.folder = w.projectFolder(n)
		grant, err := w.relay.issueGrant(ctx)
		if err := errors.Join(err, os.Mkdir(there.folder, 0o700),
			there.ask(ctx, new(any), nil, "pool", "create", name, "--relay", "http://"+w.relay.address, "--grant", grant),
			there.ask(ctx, new(any), nil, "pool", "link", name, "--yes")); err != nil {
			return err
		}
	}
	for range w.scale * usualTeammates {
		var invitation printed
		teammate, err := w.relay.harness.newInstance()
		if err := errors.Join(err, w.dev.ask(ctx, &invitation, nil, "pool", "invite", "pool0", "--no-wait")); err != nil {
			return err
		}
		if _, err := teammate.run(ctx, "pool", "join", invitation.Code, "--no-wait"); err != nil {
			return err
		}
	}
	return nil
}

// storeMemories puts half of them in the developer's own project. One in a hundred
// is long, and only the oldest has an author, or is in pool1.
func (w *world) storeMemories(ctx context.Context, notes []note) error {
	type line struct {
		note
		ID         string   `json:"id,omitempty"`
		Project    string   `json:"project,omitempty"`
		Supersedes []string `json:"supersedes,omitempty"`
	}
	lines := make([]line, w.scale*usualMemories)
	for i := range lines {
		l := line{note: notes[i*(len(notes)/len(lines))]}
		if l.Kind = notes[i].Kind; i%2 == 1 {
			l.Project = fmt.Sprint("example.com/acme/p", i/2%(w.scale*usualProjects))
		}
		for n := 0; i%100 == 50 && n < 100; n++ {
			l.Text += "\n" + notes[(i+n)%len(notes)].Text
		}
		lines[i] = l
	}
	for n := range w.scale * usualChain {
		l := line{note: note{Text: fmt.Sprintf("The quota is %d zebras", n), Time: notes[n].Time}, ID: fmt.Sprint("quota", n)}
		if n > 0 {
			l.Supersedes = []string{fmt.Sprint("quota", n-1)}
		}
		lines = append(lines, l)
	}
	oldest := note{Text: "The first function returns an error", By: "ada", Time: notes[0].Time.AddDate(-1, 0, 0)}
	var page struct{ Results []struct{ ID string } }
	if err := errors.Join(w.dev.ask(ctx, new(any), jsonLines(oldest), "import", "-", "--pool", "pool1"), w.dev.ask(ctx, new(any), jsonLines(lines...), "import", "-"),
		w.dev.ask(ctx, &page, nil, "recall", "search", `"zebras"`)); err != nil || len(page.Results) == 0 {
		return errors.Join(errors.New("cannot store the memories"), err)
	}
	w.chainEnd = page.Results[0].ID
	return nil
}

// captureConversations holds only the oldest in the developer's own project.
func (w *world) captureConversations(ctx context.Context, notes []note) error {
	folder, count := filepath.Join(w.relay.dir, "transcripts"), w.scale*usualConversations
	err := os.Mkdir(folder, 0o700)
	for c := 0; err == nil && c < count; c++ {
		var transcript []byte
		cwd := w.projectFolder(c)
		if c == 0 {
			cwd = w.dev.dir
		}
		for n := range 10 {
			transcript = append(transcript, turn(fmt.Sprint(c), n, cwd, notes[c*10+n].Text, time.Now().Add(time.Duration((c-count)*10+n)*time.Minute))...)
		}
		err = os.WriteFile(filepath.Join(folder, fmt.Sprint(c, ".jsonl")), transcript, 0o600)
	}
	return errors.Join(err, w.dev.ask(ctx, new(any), nil, "capture", folder))
}

// turn returns a prompt and its answer, as Claude Code writes them.
func turn(session string, n int, cwd, text string, at time.Time) []byte {
	return jsonLines(ports.Map([]string{"user", "assistant"}, func(role string) map[string]any {
		message := map[string]any{"content": []map[string]string{{"type": "text", "text": text}}}
		return map[string]any{"type": role, "uuid": fmt.Sprint(session, role, n), "sessionId": session, "cwd": cwd, "timestamp": at, "message": message}
	})...)
}

// spell fills in a text's {n}, which is new each time, and its {id}.
func (w *world) spell(text string) string {
	w.calls++
	return strings.NewReplacer("{n}", fmt.Sprint(w.calls), "{id}", w.chainEnd, "{team}", w.relay.pool.id.String(), "{dir}", w.relay.dir).Replace(text)
}
