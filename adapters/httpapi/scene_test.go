package httpapi_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// scene is a relay with one pool, and a way to get between it and its database.
type scene struct {
	*relaytest.Relay
	t        *testing.T
	database ports.DatabaseURL
	owner    *relaytest.Device
	// beforeWrite, if set, may delay or fail each writing transaction.
	beforeWrite atomic.Pointer[func() error]
}

func newScene(t *testing.T, engine testdb.Engine) *scene {
	t.Helper()
	s := &scene{t: t, database: engine.URL(t)}
	s.Relay = relaytest.StartWith(t, relaytest.Options{
		Databases: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: s.database}},
		Wrap:      func(_ ports.ShardName, db ports.Database) ports.Database { return intercepted{db, s} },
	})
	s.owner = s.Founder(t)
	return s
}

func onSQLite(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return newScene(t, testdb.SQLite)
}

func onEachEngine(t *testing.T, test func(*testing.T, *scene)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) { test(t, newScene(t, engine)) })
}

func (s *scene) count(table string) (rows int) {
	s.t.Helper()
	db := testdb.Raw(s.t, s.database)
	expect(s.t, errors.Join(db.QueryRowContext(s.t.Context(), "SELECT count(*) FROM "+table).Scan(&rows), db.Close()), nil)
	return rows
}

func (s *scene) intercept(hook func() error) { s.beforeWrite.Store(&hook) }

// holdWrites stops each write until release, which gives them their fate.
func (s *scene) holdWrites() (held <-chan struct{}, release func(error)) {
	entered, released := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	var fate error
	s.intercept(func() error {
		enter()
		select {
		case <-released:
			return fate
		case <-s.t.Context().Done():
			return ports.ErrDatabase
		}
	})
	return entered, func(err error) {
		fate = err
		close(released)
	}
}

func (s *scene) write(transact func() error) error {
	if hook := s.beforeWrite.Load(); hook != nil {
		if err := (*hook)(); err != nil {
			return err
		}
	}
	return transact()
}

type intercepted struct {
	ports.Database
	scene *scene
}

type (
	interceptedBatches struct {
		ports.BatchStore
		scene *scene
	}
	interceptedControl struct {
		ports.ControlStore
		scene *scene
	}
	interceptedPools struct {
		ports.PoolStore
		scene *scene
	}
)

func (i intercepted) Batches() ports.BatchStore {
	return interceptedBatches{i.Database.Batches(), i.scene}
}
func (i intercepted) Control() ports.ControlStore {
	return interceptedControl{i.Database.Control(), i.scene}
}
func (i intercepted) Pools() ports.PoolStore { return interceptedPools{i.Database.Pools(), i.scene} }

func (i interceptedBatches) Commit(ctx context.Context, query ports.BatchQuery, decide func(ports.BatchView) (ports.BatchChange, error)) error {
	return i.scene.write(func() error { return i.BatchStore.Commit(ctx, query, decide) })
}

func (i interceptedControl) Update(ctx context.Context, work func(ports.ControlTx) error) error {
	return i.scene.write(func() error { return i.ControlStore.Update(ctx, work) })
}

func (i interceptedPools) Add(ctx context.Context, pool ports.PoolID) error {
	return i.scene.write(func() error { return i.PoolStore.Add(ctx, pool) })
}

func (i interceptedPools) Update(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolTx) error) error {
	return i.scene.write(func() error { return i.PoolStore.Update(ctx, pool, work) })
}

func expect(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func send(t *testing.T, request relaytest.Request) error { return errorOf(request.Send(t.Context())) }

// sendAll sends the requests at once, and delivers their errors as they come.
func sendAll(t *testing.T, requests ...relaytest.Request) <-chan error {
	results := make(chan error, len(requests))
	for _, request := range requests {
		go func() { results <- send(t, request) }()
	}
	return results
}

func appending(t *testing.T, device *relaytest.Device, texts ...string) relaytest.Request {
	t.Helper()
	return device.AppendRequest(device.Seal(t, texts...)...)
}

func expectSeqs(t *testing.T, device *relaytest.Device, records [][]byte, want ...ports.Seq) {
	t.Helper()
	if seqs, err := device.Append(t.Context(), records...); err != nil || !slices.Equal(seqs, want) {
		t.Fatalf("got sequences %v, %v; want %v", seqs, err, want)
	}
}

func expectLog(t *testing.T, device *relaytest.Device, want ...string) {
	t.Helper()
	records, err := device.PullAll(t.Context())
	if texts := device.Open(t, records); err != nil || !slices.Equal(texts, want) {
		t.Fatalf("got the log %.40q, %v; want %.40q", texts, err, want)
	}
}
