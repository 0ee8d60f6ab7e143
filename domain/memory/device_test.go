package memory_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

var (
	team, guild = ports.PoolID{1}, ports.PoolID{2}
	owner       = ports.PublicKey{99}
	here        = ports.Workspace{Project: "example.com/shop", Root: "/home/ann/shop"}
)

// A device is an instance on a real database, whose outbox the test carries.
type device struct {
	t      *testing.T
	key    ports.PublicKey
	store  ports.LocalStore
	keeper *memory.Keeper
	reader *memory.Reader

	ports.SystemClock
	now        time.Time
	readOnly   bool
	vetted     int   // calls of WritablePool
	unreadable error // what those fail with
	sent       map[ports.PoolID][]ports.Delivery
}

func newDevice(t *testing.T, key byte) *device {
	d := &device{
		t: t, key: ports.PublicKey{key}, store: testdb.SQLite.Open(t, ports.RoleLocal).Local(),
		now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), sent: map[ports.PoolID][]ports.Delivery{},
	}
	d.keeper = memory.NewKeeper(d.store, d, func() (ports.PublicKey, error) { return d.key, nil }, d)
	d.reader = memory.NewReader(d.store, d)
	return d
}

func (d *device) Now() time.Time {
	d.now = d.now.Add(time.Second)
	return d.now
}

func (d *device) WritablePool(_ context.Context, _ ports.LocalView, name string) (ports.PoolID, error) {
	pool, _ := ports.ParsePoolID(name)
	if d.vetted++; d.readOnly {
		return pool, ports.NewError(ports.Denied, "role", "read only", "")
	}
	return pool, d.unreadable
}

func (d *device) Queue(_ context.Context, _ ports.LocalTx, pool ports.PoolID, operations [][]byte) error {
	for _, operation := range operations {
		d.sent[pool] = append(d.sent[pool], delivery(d.key, operation))
	}
	return nil
}

func (*device) Withdraw(context.Context, ports.LocalTx, ports.PoolID, func([]byte) bool, []byte) error {
	return nil // what it sent is gone
}

func (d *device) Pool(_ context.Context, _ ports.LocalView, name string) (ports.PoolID, ports.MemberRole, error) {
	pool, _ := ports.ParsePoolID(name)
	switch {
	case d.readOnly:
		return pool, ports.Reader, nil
	case d.key == owner:
		return pool, ports.Owner, nil
	}
	return pool, ports.Writer, nil
}

func (*device) DeviceNames(context.Context, ports.LocalView) (map[ports.PublicKey]string, error) {
	return nil, nil
}

func delivery(author ports.PublicKey, operation []byte) ports.Delivery {
	d := ports.Delivery{Author: author, Operation: operation, ByOwner: author == owner}
	_, _ = rand.Read(d.Record[:])
	return d
}

func poolName(pool ports.PoolID) string {
	if pool == ports.Private {
		return ""
	}
	return pool.String()
}

func (d *device) remember(text string, pool ports.PoolID, supersedes ...ports.MemoryID) memory.Remembered {
	d.t.Helper()
	saved, err := d.keeper.Remember(d.t.Context(), memory.Note{Project: here.Project, Text: text, Pool: poolName(pool), Supersedes: supersedes})
	if err != nil {
		d.t.Fatal(err)
	}
	return saved
}

func (d *device) tryImport(lines string, pool ports.PoolID) (memory.Imported, error) {
	return d.keeper.Import(d.t.Context(), memory.Import{File: strings.NewReader(lines), Here: here, Pool: poolName(pool), Progress: func(int64, int64) {}})
}

func (d *device) imports(lines string, pool ports.PoolID, want memory.Imported) {
	d.t.Helper()
	if got, err := d.tryImport(lines, pool); err != nil || got != want {
		d.t.Fatalf("import = %+v, %v; want %+v", got, err, want)
	}
}

func (d *device) apply(pool ports.PoolID, deliveries ...ports.Delivery) (outcomes []ports.Outcome) {
	d.t.Helper()
	if err := d.store.Update(d.t.Context(), func(tx ports.LocalTx) (err error) {
		outcomes, err = d.keeper.Applier().Apply(d.t.Context(), tx, pool, deliveries)
		return err
	}); err != nil {
		d.t.Fatal(err)
	}
	return outcomes
}

func (d *device) export() string {
	d.t.Helper()
	var out strings.Builder
	if err := d.reader.Export(d.t.Context(), ports.AllProjects, func(line memory.Line) error { return json.NewEncoder(&out).Encode(line) }); err != nil {
		d.t.Fatal(err)
	}
	return out.String()
}

// sortedExport leaves out the order of arrival.
func (d *device) sortedExport() string {
	return strings.Join(slices.Sorted(strings.Lines(d.export())), "")
}

func (d *device) get(text string) memory.Description {
	d.t.Helper()
	found, err := d.reader.Get(d.t.Context(), []ports.MemoryID{idOf(text)})
	if err != nil {
		d.t.Fatalf("%q: %v", text, err)
	}
	return found[0]
}

func (d *device) expect(text string, state ports.MemoryState) {
	d.t.Helper()
	if got := d.get(text).State; got != state {
		d.t.Errorf("on device %d, %q is %s, want %s", d.key[0], text, got, state)
	}
}

func idOf(text string) ports.MemoryID {
	return memory.IDOf(ports.Content{Project: here.Project, Text: text})
}
