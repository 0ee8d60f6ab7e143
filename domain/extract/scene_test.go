package extract_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

const root = "/home/ann/shop"

// A scene is an instance on a real database, and its own clock.
type scene struct {
	ports.SystemClock
	t      *testing.T
	now    time.Time
	config ports.Config
	store  ports.LocalStore
	keeper *memory.Keeper
}

type noPools struct{ ports.Sharing }

func newScene(t *testing.T) *scene {
	s := &scene{t: t, now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), store: testdb.SQLite.Open(t, ports.RoleLocal).Local()}
	s.keeper = memory.NewKeeper(s.store, noPools{}, func() (ports.PublicKey, error) { return ports.PublicKey{1}, nil }, s)
	return s
}

func (s *scene) Now() time.Time { return s.now }

func (s *scene) update(work func(context.Context, ports.LocalTx) error) {
	s.t.Helper()
	if err := s.store.Update(s.t.Context(), func(tx ports.LocalTx) error { return work(s.t.Context(), tx) }); err != nil {
		s.t.Fatal(err)
	}
}

func conversationID(project ports.Project, session string) ports.ConversationID {
	sum := ports.HashOf(session, []byte(project))
	return ports.ConversationID(sum[:])
}

// capture adds events to a conversation, a second apart.
func (s *scene) capture(project ports.Project, session string, events ...ports.Event) {
	s.update(func(ctx context.Context, tx ports.LocalTx) error {
		last, err := tx.Events().LastSeq(ctx)
		if err != nil {
			return err
		}
		id := conversationID(project, session)
		for i := range events {
			last, s.now = last+1, s.now.Add(time.Second)
			events[i].Seq, events[i].ID, events[i].Conversation, events[i].Time = last, ports.EventID{byte(last), byte(last >> 8)}, id, s.now
		}
		if err := tx.EventWriter().Add(ctx, events); err != nil {
			return err
		}
		return tx.EventWriter().PutConversation(ctx, ports.Conversation{
			ID: id, Session: session, Project: project, Root: root, Started: s.now, Updated: s.now, LastEvent: last,
		})
	})
}

func (s *scene) work(budget time.Duration) int64 {
	s.t.Helper()
	added, err := extract.NewExtractor(s.store, s.keeper, s.config, s).Work(s.t.Context(), budget)
	if err != nil {
		s.t.Fatal(err)
	}
	return added
}

func (s *scene) talk(project ports.Project, session string, events ...ports.Event) {
	s.capture(project, session, events...)
	s.work(extract.Unhurried)
}

func (s *scene) active(project ports.Project) (all []ports.Memory) {
	s.update(func(ctx context.Context, tx ports.LocalTx) (err error) {
		all, err = tx.Memories().Page(ctx, project, 0, 1000)
		return err
	})
	return slices.DeleteFunc(all, func(m ports.Memory) bool { return m.State != ports.Active })
}

// want compares the active memories, each written as "kind: text".
func (s *scene) want(project ports.Project, want ...string) {
	s.t.Helper()
	got := ports.Map(s.active(project), func(m ports.Memory) string { return string(m.Kind) + ": " + m.Text })
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Errorf("%s:\ngot  %q\nwant %q", project, got, want)
	}
}

func (s *scene) erased(seq ports.EventSeq) (erased bool) {
	s.update(func(ctx context.Context, tx ports.LocalTx) error {
		events, err := tx.Events().BySeq(ctx, []ports.EventSeq{seq})
		erased = len(events) == 1 && events[0].Erased && events[0].Text == ""
		return err
	})
	return erased
}

func user(text string) ports.Event {
	return ports.Event{Kind: ports.EventPrompt, EventBody: ports.EventBody{Text: text}}
}

func agent(text string) ports.Event {
	return ports.Event{Kind: ports.EventReply, EventBody: ports.EventBody{Text: text}}
}

func run(command string, exit int, output string) ports.Event {
	return ports.Event{Kind: ports.EventTool, EventBody: ports.EventBody{Action: ports.ToolRun, Command: command, Exit: exit, Output: output}}
}

func edit(file, lines string) ports.Event {
	return ports.Event{Kind: ports.EventTool, EventBody: ports.EventBody{Action: ports.ToolEdit, Files: []string{file}, Text: lines}}
}

func plan(items ...ports.TodoItem) ports.Event {
	return ports.Event{Kind: ports.EventTodos, EventBody: ports.EventBody{Todos: items}}
}
