package transfer_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

// A scene is a relay that holds a few pools, and is no node of its cluster.
type scene struct {
	*testing.T
	*relaytest.Relay
	databases ports.RelayDatabases
	owners    []*relaytest.Device
	recorded  []relaytest.Request
}

func single(t *testing.T, engine testdb.Engine) ports.RelayDatabases {
	return ports.RelayDatabases{Control: on(engine.URL(t))}
}

func sharded(t *testing.T, engine testdb.Engine) ports.RelayDatabases {
	layout := single(t, engine)
	layout.Shards = []ports.ShardConfig{
		{Name: "both", Roles: route.ShardRoles, DatabaseConfig: on(engine.URL(t))},
		{Name: "a-pool", Roles: route.ShardRoles[:1], DatabaseConfig: on(testdb.SQLite.URL(t))},
		{Name: "replay", Roles: route.ShardRoles[1:], DatabaseConfig: on(testdb.SQLite.URL(t))},
	}
	return layout
}

func serve(t *testing.T, databases ports.RelayDatabases) *scene {
	return &scene{T: t, Relay: relaytest.StartWith(t, relaytest.Options{Databases: databases}), databases: databases}
}

func newScene(t *testing.T, databases ports.RelayDatabases) *scene {
	s := serve(t, databases)
	for range 6 {
		owner := s.Founder(t)
		owner.Enroll(t, ports.Writer)
		owner.Refresh(t)
		request := owner.AppendRequest(owner.Seal(t, "first", "second\x00")...)
		_, err := request.Send(t.Context())
		must(t, err)
		s.owners, s.recorded = append(s.owners, owner), append(s.recorded, request)
	}
	return s
}

func (s *scene) move(order move.Order) ports.MoveID {
	s.Helper()
	return s.Move(s, order, func(int64, int64) {})
}

// spread leaves control with nothing to serve, but with the copies of its pools.
// It returns the moves of those.
func (s *scene) spread() (moves []ports.MoveID) {
	must(s, s.Shards.Register(s.Context(), []ports.ShardName{"both", "a-pool", "replay"}))
	for i, owner := range s.owners {
		moves = append(moves, s.move(move.Order{Pool: &owner.Pool, Destination: []ports.ShardName{"both", "a-pool"}[i%2]}))
	}
	s.move(move.Order{Buckets: ports.BucketRange{Last: 1999}.Set(), Destination: "replay"})
	s.move(move.Order{Buckets: ports.BucketRange{First: 2000, Last: ports.BucketCount - 1}.Set(), Destination: "both"})
	return moves
}

// expectServedBy requires all that the scene holds from a relay on other
// databases, which refuses each recorded request for the given reason.
func (s *scene) expectServedBy(databases ports.RelayDatabases, refusal error) *scene {
	s.Helper()
	for _, database := range databases.All() {
		db, err := copier.Opener.Ready(s.Context(), migrate.RelayTarget(database))
		must(s, err)
		must(s, db.Close())
	}
	next := serve(s.T, databases)
	for i, owner := range s.owners {
		request := s.recorded[i]
		if request.URL = next.URL; !errors.Is(secondOf(request.Send(s.Context())), refusal) {
			s.Errorf("the recorded request is not refused as %v", refusal)
		}
		moved := owner.At(next.URL)
		moved.Incarnation = next.Incarnation()
		seqs, err := moved.Append(s.Context(), moved.Seal(s, "third")...)
		must(s, err)
		records, err := moved.PullAll(s.Context())
		must(s, err)
		if got := moved.Open(s, records); !slices.Equal(got, []string{"first", "second\x00", "third"}) || seqs[0] != 3 {
			s.Errorf("the pool has %q, and went on at %v", got, seqs)
		}
	}
	return next
}

func secondOf[T any](_ T, err error) error { return err }

func markOf(t *testing.T, database ports.ShardConfig) migrate.MarkState {
	migrator, err := copier.Opener.Migrator(t.Context(), migrate.RelayTarget(database))
	must(t, err)
	status, err := migrator.Status(t.Context())
	must(t, errors.Join(err, migrator.Database.Close()))
	return status.Mark.State
}

func TestRelayGoesOntoShardsThroughKills(t *testing.T) {
	t.Parallel()
	s, target := newScene(t, single(t, testdb.SQLite)), sharded(t, newestPostgres(t))
	// A run that finds its rows in place has writes to spare, so those that follow
	// the verification are counted apart.
	for writes, closing, err := int64(1), int64(0), errKilled; err != nil; writes++ {
		var left atomic.Int64
		left.Store(writes)
		options := atStage(transfer.Verifying, func() {
			left.Store(closing)
			closing++
		})
		options.Batch = 4
		if _, err = killedAfter(&left).Relay(t.Context(), s.databases, target, options); err != nil && !errors.Is(err, errKilled) {
			t.Fatalf("after %d writes: %v", writes, err)
		}
		if control := markOf(t, target.All()[0]); err != nil && writes > 1 && control != migrate.Copying {
			t.Fatalf("after %d writes control is marked %q, so a relay would start", writes, control)
		}
	}
	next := s.expectServedBy(target, wire.ErrReplayed)
	shards, err := next.Shards.List(t.Context())
	must(t, err)
	for _, owner := range s.owners {
		home := route.Prefer(shards, owner.Pool)[0].Name
		pools, err := next.Shards.Pools(t.Context(), home)
		if want := (ports.PoolStatistics{Pool: owner.Pool, Label: "test", Records: 2, Devices: 2}); err != nil || home == ports.ControlShard || !slices.Contains(pools, want) {
			t.Errorf("shard %s has %v, %v; want %v among them", home, pools, err, want)
		}
	}
	if again, err := untouching(t).Relay(t.Context(), s.databases, target, transfer.Options{}); err != nil || !again.Repeated {
		t.Errorf("a rerun on the serving target: %v, %v", again.Repeated, err)
	}
}

func TestShardedRelayGoesBackToOneFileAndCanMoveAgain(t *testing.T) {
	t.Parallel()
	s, target := newScene(t, sharded(t, newestPostgres(t))), single(t, testdb.SQLite)
	s.spread()
	s.Clock.Advance(time.Hour)
	must(t, s.PruneNonces(t.Context()))
	_, err := copier.Relay(t.Context(), s.databases, target, transfer.Options{})
	must(t, err)

	// The nonces are gone, so only the buckets' marks can refuse these requests.
	next := serve(t, target)
	for _, request := range s.recorded {
		if request.URL = next.URL; !errors.Is(secondOf(request.Send(t.Context())), wire.ErrExpired) {
			t.Error("a request whose nonce was pruned is not refused")
		}
	}
	target.Shards = []ports.ShardConfig{{Name: "new", Roles: route.ShardRoles[:1], DatabaseConfig: on(testdb.SQLite.URL(t))}}
	next = serve(t, target)
	must(t, next.Shards.Register(t.Context(), []ports.ShardName{"new"}))
	for _, owner := range s.owners {
		next.move(move.Order{Pool: &owner.Pool, Destination: "new"})
	}
}

func TestControlAloneIsCopiedWithoutRecords(t *testing.T) {
	t.Parallel()
	s, target := newScene(t, sharded(t, testdb.SQLite)), on(newestPostgres(t).URL(t))
	refusedCopy(t, route.ErrNotEmpty)(untouching(t).Control(t.Context(), s.databases, target, transfer.Options{}))
	moves := s.spread()
	report, err := copier.Control(t.Context(), s.databases, target, transfer.Options{})
	if err != nil || slices.ContainsFunc(report.Tables, func(table transfer.Table) bool { return table.Name == "records" }) {
		t.Fatalf("got %v, %v", report.Tables, err)
	}
	next := s.expectServedBy(ports.RelayDatabases{Control: target, Shards: s.databases.Shards}, wire.ErrReplayed)
	_, err = move.NewMover(next.Shards, next.Clock).Cleanup(t.Context(), moves[0])
	must(t, err)
	must(t, next.Shards.Register(t.Context(), []ports.ShardName{ports.ControlShard}))
	next.move(move.Order{Pool: &s.owners[1].Pool, Destination: ports.ControlShard})
}

func TestRefusedRelayTransferTouchesNothing(t *testing.T) {
	join := func(s *scene) {
		node, err := job.Cluster{Control: s.Shards.Control(), Clock: s.Clock, Timeout: time.Minute}.Join(s.Context(), "relay", true)
		must(s, err)
		s.Cleanup(func() { must(s, node.Leave(context.Background())) })
	}
	type arrange = func(s *scene, target *ports.RelayDatabases)
	for name, c := range map[string]struct {
		want error
		arrange
	}{
		"a running source": {transfer.ErrInUse, func(s *scene, _ *ports.RelayDatabases) { join(s) }},
		"a source that runs under another name": {transfer.ErrInUse, func(s *scene, _ *ports.RelayDatabases) {
			join(s)
			link := filepath.Join(s.TempDir(), "link.db")
			must(s, os.Symlink(pathOf(s.databases.Control.URL), link))
			s.databases.Control.URL = ports.SQLiteURL(link)
		}},
		"a writer on a shard of the source": {transfer.ErrInUse, func(s *scene, _ *ports.RelayDatabases) {
			must(s, s.Shards.Register(s.Context(), []ports.ShardName{"a-pool"}))
			writer := testdb.Raw(s, s.databases.Shards[1].URL)
			tx, err := writer.Begin()
			must(s, err)
			s.Cleanup(func() { must(s, errors.Join(tx.Rollback(), writer.Close())) })
			must(s, secondOf(tx.Exec("DELETE FROM offers")))
		}},
		"a running target": {transfer.ErrInUse, func(s *scene, target *ports.RelayDatabases) { join(serve(s.T, *target)) }},
		"a live move": {transfer.ErrUnfinished, func(s *scene, _ *ports.RelayDatabases) {
			must(s, s.Shards.Register(s.Context(), []ports.ShardName{"both"}))
			must(s, secondOf(move.NewMover(s.Shards, s.Clock).Start(s.Context(), move.Order{Pool: &s.owners[0].Pool, Destination: "both"}, "")))
		}},
		"an interrupted creation": {transfer.ErrUnfinished, func(s *scene, _ *ports.RelayDatabases) {
			exec(s.T, s.databases.Control.URL, "INSERT INTO provisions SELECT pool, shard, x'', x'' FROM pool_routes LIMIT 1")
		}},
		"a fenced pool": {transfer.ErrUnfinished, func(s *scene, _ *ports.RelayDatabases) {
			exec(s.T, s.databases.Control.URL, "UPDATE pools SET serving = false WHERE id = (SELECT max(id) FROM pools)")
		}},
		"a fenced bucket": {transfer.ErrUnfinished, func(s *scene, _ *ports.RelayDatabases) {
			exec(s.T, s.databases.Control.URL, "UPDATE buckets SET serving = false WHERE bucket = 7")
		}},
		"a target with a pool": {transfer.ErrNotEmpty, func(s *scene, target *ports.RelayDatabases) { serve(s.T, *target).Founder(s) }},
		"a target that is behind": {migrate.ErrPending, func(s *scene, target *ports.RelayDatabases) {
			testdb.OpenURL(s, target.Shards[1].URL, ports.RolePool)
			exec(s.T, target.Shards[1].URL, "DELETE FROM tarn_migrations WHERE version > 1")
		}},
		"another relay's shard": {route.ErrShardIdentity, func(s *scene, target *ports.RelayDatabases) {
			must(s, s.Shards.Register(s.Context(), []ports.ShardName{"replay"}))
			target.Shards[2] = s.databases.Shards[2]
		}},
		"a replaced shard": {route.ErrShardIdentity, func(s *scene, target *ports.RelayDatabases) {
			must(s, serve(s.T, *target).Shards.Register(s.Context(), []ports.ShardName{"a-pool"}))
			target.Shards[1].URL = testdb.SQLite.URL(s)
		}},
		"shards changed between runs": {transfer.ErrTargetChanged, func(s *scene, target *ports.RelayDatabases) {
			refusedCopy(s.T, errKilled)(killedAt(2).Relay(s.Context(), s.databases, *target, transfer.Options{}))
			target.Shards = target.Shards[1:]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, target := newScene(t, sharded(t, testdb.SQLite)), sharded(t, testdb.SQLite)
			c.arrange(s, &target)
			refusedCopy(t, c.want)(untouching(t).Relay(t.Context(), s.databases, target, transfer.Options{}))
		})
	}
}

func TestBackupFollowsPoolsThatMoveAfterItsSnapshotOfControl(t *testing.T) {
	t.Parallel()
	s, file := newScene(t, sharded(t, newestPostgres(t))), filepath.Join(t.TempDir(), "relay.db")
	snapshots := 0
	moving := newCopier(func(db ports.Database) ports.Database {
		return &watched{db, func() {
			if snapshots++; snapshots == 3 { // the first pool's
				for _, id := range s.spread() {
					must(t, secondOf(move.NewMover(s.Shards, s.Clock).Cleanup(t.Context(), id)))
				}
			}
		}}
	})
	_, err := moving.BackUpRelay(t.Context(), route.Fixed(s.databases), transfer.Destination{File: file}, ports.Backup{}, transfer.Options{})
	must(t, err)
	for i, target := range []ports.RelayDatabases{single(t, testdb.SQLite), sharded(t, testdb.SQLite)} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			must(t, secondOf(copier.RestoreRelay(t.Context(), file, target, transfer.Options{})))
			s.expectServedBy(target, wire.ErrStaleIncarnation)
			refusedCopy(t, transfer.ErrNotEmpty)(untouching(t).RestoreRelay(t.Context(), file, target, transfer.Options{}))
		})
	}
}

// Databases that were prepared once, and then cloned or emptied, may have served before.
func TestRestoreNeverKeepsTheTargetsIncarnation(t *testing.T) {
	t.Parallel()
	s, file, target := newScene(t, single(t, testdb.SQLite)), filepath.Join(t.TempDir(), "relay.db"), single(t, testdb.SQLite)
	must(t, secondOf(copier.BackUpRelay(t.Context(), route.Fixed(s.databases), transfer.Destination{File: file}, ports.Backup{}, transfer.Options{})))
	serve(t, target)
	exec(t, target.Control.URL, fmt.Sprintf("UPDATE relay SET incarnation = x'%x'", s.Shards.Identity.Incarnation[:]))
	must(t, secondOf(copier.RestoreRelay(t.Context(), file, target, transfer.Options{})))
	s.expectServedBy(target, wire.ErrStaleIncarnation)
}

// Backups of the other one would never count, and so soon age out all of this one's.
func TestScheduleKeepsToItsRelayWhenAnotherIsConfigured(t *testing.T) {
	t.Parallel()
	s, other, folder := newScene(t, single(t, testdb.SQLite)), serve(t, single(t, testdb.SQLite)), t.TempDir()
	configured, invalid := s.databases, error(nil)
	shards, err := route.OpenShards(t.Context(), func() (ports.RelayDatabases, error) { return configured, invalid },
		func(ctx context.Context, shard ports.ShardConfig) (ports.Database, error) {
			return copier.Opener.Ready(ctx, migrate.RelayTarget(shard))
		}, s.Clock)
	must(t, err)
	defer func() { must(t, shards.Close()) }()
	worker := &job.Worker{Name: "relay", Handlers: job.Handlers{}, Log: slog.New(slog.DiscardHandler)}
	transfer.Schedule{Copier: copier, Shards: shards}.Attach(worker, ports.BackupConfig{Dir: folder, Every: "1ns", Keep: 1})
	configured = other.databases
	for _, invalid = range []error{nil, ports.ErrConfig} {
		must(t, worker.Handlers[transfer.BackupJob].Run(t.Context(), ports.Job{}))
		standing, err := transfer.StandingOf(t.Context(), shards.Control(), ports.BackupConfig{}, time.Now())
		if err != nil || standing.Latest == nil {
			t.Fatalf("the relay knows of no backup: %v", err)
		}
		backup, err := copier.Verify(t.Context(), standing.Latest.File, transfer.Options{})
		if err != nil || !slices.ContainsFunc(backup.Tables, func(table transfer.Table) bool { return table.Name == "pools" && table.Rows == int64(len(s.owners)) }) {
			t.Errorf("the backup holds %v, %v", backup.Tables, err)
		}
	}
}

// watched calls a function before each snapshot.
type watched struct {
	ports.Database
	before func()
}

type watchedCopier struct {
	ports.CopyStore
	before func()
}

func (w *watched) Copier() ports.CopyStore { return watchedCopier{w.Database.Copier(), w.before} }

func (w watchedCopier) Snapshot(ctx context.Context, work func(ports.Scanner) error) error {
	w.before()
	return w.CopyStore.Snapshot(ctx, work)
}

// An operator backs up before `migrate up`, with the new binary.
func TestRelayAtItsBaselinesIsBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	s, file, target := newScene(t, single(t, testdb.SQLite)), filepath.Join(t.TempDir(), "relay.db"), single(t, testdb.SQLite)
	migrator, err := copier.Opener.Migrator(t.Context(), migrate.RelayTarget(s.databases.All()[0]))
	must(t, err)
	defer func() { must(t, migrator.Database.Close()) }()
	status, err := migrator.Status(t.Context())
	must(t, err)
	for _, role := range status.Roles {
		must(t, secondOf(migrator.Down(t.Context(), role.Role, int(role.Version-1))))
	}
	must(t, secondOf(copier.BackUpRelay(t.Context(), route.Fixed(s.databases), transfer.Destination{File: file}, ports.Backup{}, transfer.Options{})))

	baseline := copier
	baseline.Opener.Histories = func(dialect ports.Dialect, role ports.Role) ([]ports.Migration, error) {
		history, err := copier.Opener.Histories(dialect, role)
		return history[:1], err
	}
	must(t, secondOf(baseline.Verify(t.Context(), file, transfer.Options{})))
	must(t, secondOf(copier.RestoreRelay(t.Context(), file, target, transfer.Options{})))
	s.expectServedBy(target, wire.ErrStaleIncarnation)
}
