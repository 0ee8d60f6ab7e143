package conformance

import (
	"errors"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// inLocal runs work in a transaction of its own.
func inLocal(t *testing.T, store ports.LocalStore, work func(ports.LocalTx) error) {
	t.Helper()
	if err := store.Update(t.Context(), work); err != nil {
		t.Fatal(err)
	}
}

// wantRows returns a check of what a store's method returned.
func wantRows[T any](t *testing.T, want ...T) func([]T, error) {
	return func(got []T, err error) {
		t.Helper()
		if err != nil || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func sampleDetails() ports.Details {
	return ports.Details{
		Author: ports.PublicKey{7}, Time: time.UnixMilli(-1234).UTC(), Kind: ports.Fix,
		By: "by\x00\xff", Conversation: "talk", Source: "import", Files: ports.JoinPaths([]string{"a.go", "b/c.go"}),
	}
}

func sampleMemory(seq byte, project ports.Project) ports.Memory {
	return ports.Memory{
		Seq: ports.MemorySeq(seq), ID: ports.MemoryID{100 - seq}, State: ports.Active,
		Content: ports.Content{Project: project, Ref: "ref", Text: "'; --\x00\xff"}, Details: sampleDetails(),
	}
}

func TestMemoriesAreStoredWhole(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		first, second, third := sampleMemory(1, "a"), sampleMemory(2, "b"), sampleMemory(3, "a")
		third.Ref, third.Details = "", ports.Details{Time: third.Time, Kind: ports.Fact}
		inLocal(t, store, func(tx ports.LocalTx) error {
			if last, err := tx.Memories().LastSeq(ctx); last != 0 || err != nil {
				t.Errorf("last of none = %d, %v", last, err)
			}
			return tx.MemoryWriter().Put(ctx, []ports.Memory{first, second, third})
		})
		second.State, second.By = ports.Superseded, "another"
		inLocal(t, store, func(tx ports.LocalTx) error { return tx.MemoryWriter().Put(ctx, []ports.Memory{second}) })
		inLocal(t, store, func(tx ports.LocalTx) error {
			memories := tx.Memories()
			wantRows(t, first, third)(memories.ByID(ctx, []ports.MemoryID{third.ID, {1}, first.ID, first.ID}))
			wantRows[ports.Memory](t)(memories.ByID(ctx, nil))
			wantRows(t, second, third)(memories.BySeq(ctx, []ports.MemorySeq{3, 9, 2}))
			wantRows(t, first, second)(memories.Page(ctx, ports.AllProjects, 0, 2))
			wantRows(t, third)(memories.Page(ctx, "a", 1, 5))
			shelf := ports.MemoryWindow{Project: "a", Time: first.Time, Limit: 5}
			wantRows(t, ports.MemoryPoint{Time: first.Time, Seq: 1})(memories.Shelf(ctx, shelf, ports.Active, ports.Fix))
			wantRows[ports.MemoryPoint](t)(memories.Shelf(ctx, shelf, ports.Superseded, ports.Fix))
			shelf.Backward = true
			wantRows[ports.MemoryPoint](t)(memories.Shelf(ctx, shelf, ports.Active, ports.Fix))
			shelf.Seq = 2
			wantRows(t, ports.MemoryPoint{Time: first.Time, Seq: 1})(memories.Shelf(ctx, shelf, ports.Active, ports.Fix))
			for after, want := range map[ports.Project]ports.Project{"": "a", "a": "b", "b": ""} {
				if next, err := memories.NextProject(ctx, after); next != want || err != nil {
					t.Errorf("after %q comes %q, %v", after, next, err)
				}
			}
			if count, err := memories.CountActive(ctx); count != 2 || err != nil {
				t.Errorf("active = %d, %v", count, err)
			}
			if last, err := memories.LastSeq(ctx); last != 3 || err != nil {
				t.Errorf("last = %d, %v", last, err)
			}
			return nil
		})
	})
}

func TestHistoriesTakeEachRowOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		ctx, store := t.Context(), engine.Open(t, ports.RoleLocal).Local()
		private := ports.Copy{Memory: 1, ID: ports.OperationID{2}, Details: sampleDetails()}
		shared, other := private, private
		shared.Pool, other.Memory, other.ID = ports.PoolID{1}, 2, ports.OperationID{1}
		supersede := ports.Mark{Target: private.ID, Operation: ports.OperationID{3}, Effect: "supersede", Time: private.Time, Successor: other.ID}
		early := ports.Mark{
			Target: ports.OperationID{9}, Operation: ports.OperationID{4}, Pool: shared.Pool, Effect: "reopen",
			Author: ports.PublicKey{1}, Time: private.Time, Cancels: ports.JoinOperationIDs([]ports.OperationID{{5}, {6}}),
		}
		receipt := ports.Receipt{Record: ports.RecordID{1}, Operation: shared.ID}
		for range 2 {
			inLocal(t, store, func(tx ports.LocalTx) error {
				w := tx.MemoryWriter()
				return errors.Join(
					w.AddCopies(ctx, []ports.Copy{other, shared, private, private}),
					w.AddMarks(ctx, []ports.Mark{early, supersede, early}),
					w.AddReceipts(ctx, shared.Pool, []ports.Receipt{receipt, receipt}))
			})
		}
		inLocal(t, store, func(tx ports.LocalTx) error {
			h := tx.Histories()
			wantRows(t, private, shared, other)(h.CopiesOf(ctx, []ports.MemorySeq{2, 1}))
			wantRows(t, private, shared)(h.CopiesByID(ctx, []ports.OperationID{private.ID, {9}}))
			wantRows(t, supersede, early)(h.MarksOn(ctx, []ports.OperationID{early.Target, private.ID, other.ID}))
			wantRows(t, supersede)(h.MarksBySuccessor(ctx, []ports.OperationID{other.ID, private.ID}))
			return nil
		})
	})
}

func TestLocalUpdatesRunOneAtATime(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		const processes, rounds = 4, 10
		ctx, url := t.Context(), engine.URL(t)
		var group sync.WaitGroup
		for range processes {
			store := testdb.OpenURL(t, url, ports.RoleLocal).Local()
			group.Go(func() {
				for range rounds {
					if err := store.Update(ctx, func(tx ports.LocalTx) error {
						last, err := tx.Memories().LastSeq(ctx)
						return errors.Join(err, tx.MemoryWriter().Put(ctx, []ports.Memory{sampleMemory(byte(last+1), "a")}))
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		store, refusal := testdb.OpenURL(t, url, ports.RoleLocal).Local(), errors.New("refused")
		if err := store.Update(ctx, func(tx ports.LocalTx) error {
			return errors.Join(refusal, tx.MemoryWriter().Put(ctx, []ports.Memory{sampleMemory(99, "a")}))
		}); !errors.Is(err, refusal) {
			t.Errorf("a failed update returned %v", err)
		}
		inLocal(t, store, func(tx ports.LocalTx) error {
			count, err := tx.Memories().CountActive(ctx)
			if count != processes*rounds {
				t.Errorf("%d memories, want %d", count, processes*rounds)
			}
			return err
		})
	})
}
