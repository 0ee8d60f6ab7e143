package conformance

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestExtractionsKeepJobsOriginsAndCalls(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		at := func(second int64) time.Time { return time.Unix(second, 0).UTC() }
		jobs := []ports.Extraction{
			{State: []byte("\xff"), Rules: ports.Setback{Attempts: 2, RetryAt: at(7), Fault: "rules\x00"}},
			{State: []byte("{}"), Modelled: 4, Model: ports.Setback{Attempts: 1, RetryAt: at(50), Fault: "model"}},
			{State: []byte("{}"), Modelled: 5},
		}
		a, b, c := ports.Origin{Memory: ports.MemoryID{1}, Event: 2}, ports.Origin{Memory: ports.MemoryID{1}, Event: 9}, ports.Origin{Memory: ports.MemoryID{2}, Event: 2}
		inLocal(t, store, func(tx ports.LocalTx) (err error) {
			w := tx.ExtractionWriter()
			for i := range jobs {
				id := ports.ConversationID{byte(i)}
				jobs[i].Conversation = id
				err = errors.Join(err, w.Put(ctx, ports.Extraction{Conversation: id}), w.Put(ctx, jobs[i]),
					tx.EventWriter().PutConversation(ctx, ports.Conversation{ID: id, Updated: at(int64(10 + i)), LastEvent: 9}),
					tx.EventWriter().SetExtracted(ctx, id, 5))
			}
			return errors.Join(err, w.AddOrigins(ctx, []ports.Origin{b, c, b}), w.AddOrigins(ctx, []ports.Origin{a, b}),
				w.CountModelCall(ctx, "2026-03-01"), w.CountModelCall(ctx, "2026-03-01"))
		})
		inLocal(t, store, func(tx ports.LocalTx) error {
			r := tx.Extractions()
			if got, err := r.Get(ctx, jobs[1].Conversation); err != nil || !reflect.DeepEqual(got, jobs[1]) {
				t.Errorf("job = %+v, %v", got, err)
			}
			if _, err := r.Get(ctx, ports.ConversationID{9}); !errors.Is(err, ports.ErrNoRow) {
				t.Errorf("an unknown job: %v", err)
			}
			wantRows(t, jobs[0], jobs[1])(r.Troubled(ctx, 9))
			wantRows(t, jobs[1].Conversation, jobs[0].Conversation)(r.Unmodelled(ctx, at(12), at(50), 9))
			wantRows(t, jobs[0].Conversation)(r.Unmodelled(ctx, at(12), at(49), 9))
			wantRows(t, jobs[0].Conversation)(r.Unmodelled(ctx, at(10), at(50), 9))
			wantRows(t, a, b)(r.Origins(ctx, []ports.MemoryID{{1}, {7}}))
			for day, want := range map[string]int64{"2026-03-01": 2, "2026-03-02": 0} {
				if calls, err := r.ModelCalls(ctx, day); calls != want || err != nil {
					t.Errorf("calls on %s = %d, %v", day, calls, err)
				}
			}
			return nil
		})
	})
}
