package conformance

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func sampleEvent(seq, conversation byte, kind ports.EventKind, second int64) ports.Event {
	return ports.Event{
		Seq: ports.EventSeq(seq), EventStamp: ports.EventStamp{ID: ports.EventID{100 - seq}, Digest: -int64(seq)},
		Conversation: ports.ConversationID{conversation}, Kind: kind, Time: time.Unix(second, 0).UTC(),
		EventBody: ports.EventBody{Text: "'; --\x00", Files: []string{"a.go"}, Exit: 2, Todos: []ports.TodoItem{{Text: "x", Done: true}}},
	}
}

func TestEventsAreListedAndErased(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		a, b := sampleEvent(1, 1, ports.EventPrompt, 30), sampleEvent(2, 2, ports.EventPrompt, 10)
		c, d := sampleEvent(3, 1, ports.EventTool, 30), sampleEvent(4, 1, ports.EventReply, 40)
		c.Agent = "helper\xff"
		inLocal(t, store, func(tx ports.LocalTx) error {
			w := tx.EventWriter()
			return errors.Join(w.Add(ctx, []ports.Event{a, b, c, d}),
				w.PutConversation(ctx, ports.Conversation{ID: a.Conversation, Project: "one", LastEvent: 4}),
				w.PutConversation(ctx, ports.Conversation{ID: b.Conversation, Project: "two", LastEvent: 2}),
				w.SetExtracted(ctx, a.Conversation, 1))
		})
		inLocal(t, store, func(tx ports.LocalTx) error {
			events := tx.Events()
			if last, err := events.LastSeq(ctx); last != 4 || err != nil {
				t.Errorf("last = %d, %v", last, err)
			}
			wantRows(t, a, c)(events.BySeq(ctx, []ports.EventSeq{3, 9, 1}))
			wantRows(t, c)(events.Of(ctx, a.Conversation, 1, 1))
			wantRows(t, a, b)(events.Prompts(ctx, 0, 9))
			wantRows(t, c, d)(events.Window(ctx, ports.EventWindow{Time: a.Time, Seq: a.Seq, Limit: 9}))
			wantRows(t, a, b)(events.Window(ctx, ports.EventWindow{Time: c.Time, Seq: c.Seq, Backward: true, Limit: 9}))
			wantRows(t, a)(events.Window(ctx, ports.EventWindow{Project: "one", Time: c.Time, Seq: c.Seq, Backward: true, Limit: 9}))
			wantRows(t, b, a, c)(events.Window(ctx, ports.EventWindow{Farthest: c.Time, Limit: 9}))
			wantRows(t, c, a)(events.Window(ctx, ports.EventWindow{Time: d.Time, Backward: true, Farthest: a.Time, Limit: 9}))
			wantRows(t, a)(events.Expired(ctx, d.Time, 9))
			wantRows[ports.Event](t)(events.Expired(ctx, a.Time, 9))
			return tx.EventWriter().Erase(ctx, []ports.EventSeq{1})
		})
		a.Erased, a.EventBody = true, ports.EventBody{}
		inLocal(t, store, func(tx ports.LocalTx) error {
			events := tx.Events()
			wantRows(t, a, c, d)(events.Of(ctx, a.Conversation, 0, 9))
			wantRows(t, a.EventStamp, b.EventStamp)(events.Stamps(ctx, []ports.EventID{b.ID, {1}, a.ID}))
			wantRows(t, b)(events.Prompts(ctx, 0, 9))
			wantRows(t, b, c)(events.Window(ctx, ports.EventWindow{Limit: 2}))
			wantRows[ports.Event](t)(events.Expired(ctx, d.Time, 9))
			return nil
		})
	})
}

func TestConversationsKeepTheirExtractionMark(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
		talk := ports.Conversation{
			ID: ports.ConversationID{1}, Client: ports.Codex, Session: "s\x00", Project: "p", Root: "/r\xff",
			Started: at(10), Updated: at(20), LastEvent: 5,
		}
		inLocal(t, store, func(tx ports.LocalTx) error {
			w, read := tx.EventWriter(), tx.Conversations()
			err := w.PutConversation(ctx, talk)
			wantRows(t, talk)(read.Unextracted(ctx, 0, 9))
			wantRows[ports.Conversation](t)(read.Unextracted(ctx, 5, 9))
			err = errors.Join(err, w.SetExtracted(ctx, talk.ID, 5))
			wantRows[ports.Conversation](t)(read.Unextracted(ctx, 0, 9))
			err = errors.Join(err, w.PutConversation(ctx, ports.Conversation{ID: talk.ID, Started: at(15), Updated: at(30), LastEvent: 7}))
			talk.Updated, talk.LastEvent, talk.Extracted = at(30), 7, 5
			wantRows(t, talk)(read.Unextracted(ctx, 0, 9))
			wantRows(t, talk)(read.ByID(ctx, []ports.ConversationID{{2}, talk.ID}))
			err = errors.Join(err, w.PutConversation(ctx, ports.Conversation{ID: ports.ConversationID{2}, Project: "p", Started: at(5), Updated: at(6)}),
				w.PutConversation(ctx, ports.Conversation{ID: ports.ConversationID{3}, Project: "q", Started: at(1), Updated: at(99)}))
			if first, last, err := read.Span(ctx, "p"); !first.Equal(at(5)) || !last.Equal(at(30)) {
				t.Errorf("the project spans %v to %v, %v", first, last, err)
			}
			if _, _, err := read.Span(ctx, "none"); !errors.Is(err, ports.ErrNoRow) {
				t.Errorf("a project without conversations gave %v", err)
			}
			return err
		})
	})
}

func TestSourcesKeepTheirOffsets(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		source := ports.Source{Path: "/a\xff", Client: ports.Codex, Offset: 1 << 40, Fingerprint: -1, State: []byte("{}"), Skipped: 2, Conflicts: 3}
		inLocal(t, store, func(tx ports.LocalTx) error {
			if _, err := tx.Sources().Get(ctx, source.Path); !errors.Is(err, ports.ErrNoRow) {
				t.Errorf("an unknown source gave %v", err)
			}
			w := tx.EventWriter()
			return errors.Join(w.PutSource(ctx, ports.Source{Path: source.Path}), w.PutSource(ctx, source), w.PutSource(ctx, ports.Source{Path: "/b", Skipped: 1}))
		})
		inLocal(t, store, func(tx ports.LocalTx) error {
			if got, err := tx.Sources().Get(ctx, source.Path); err != nil || !reflect.DeepEqual(got, source) {
				t.Errorf("got %+v, %v", got, err)
			}
			if got, err := tx.Sources().Totals(ctx); err != nil || got != (ports.CaptureTotals{Sources: 2, Skipped: 3, Conflicts: 3}) {
				t.Errorf("totals = %+v, %v", got, err)
			}
			return nil
		})
	})
}
