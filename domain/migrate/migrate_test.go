package migrate_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/ports"
)

func TestPolicySaysWhoUpgrades(t *testing.T) {
	eachEngine(t, func(s site) {
		ctx, old := s.Context(), s.run(first)
		s.expect(old, migrate.Empty, 0)
		if err := old.Ready(ctx); err != nil {
			s.Fatal(err)
		}
		s.expect(old, migrate.Current, 1)

		m := s.run(third)
		if err := withoutLock(m).Ready(ctx); !errors.Is(err, migrate.ErrPending) || !strings.Contains(ports.Classify(err).Hint, "migrate up") {
			s.Fatalf("a relay's open gives %v", err)
		}
		status, err := m.Status(ctx)
		want := []migrate.RoleStatus{
			{Role: ports.RolePool, State: migrate.Pending, Version: 1, Latest: 3, Pending: 2},
			{Role: ports.RoleReplay, State: migrate.Pending, Version: 1, Latest: 2, Pending: 1},
		}
		if err != nil || !slices.Equal(status.Roles, want) || !strings.Contains(status.Hint, "migrate up") {
			s.Fatalf("status is %+v, %v", status, err)
		}

		m.Policy = migrate.Automatic
		if err := errors.Join(m.Ready(ctx), withoutLock(m).Ready(ctx)); err != nil {
			s.Fatal(err)
		}
		s.expect(m, migrate.Current, 3)
	})
}

func TestAheadIsHealthyAndLeftAlone(t *testing.T) {
	s, ctx := onSQLite(t), t.Context()
	s.up(third)
	old := withoutLock(s.run(second))
	s.expect(old, migrate.Ahead, 3)
	if steps, err := old.Up(ctx); errors.Join(err, old.Ready(ctx)) != nil || len(steps) > 0 {
		t.Errorf("up gives %v, %v", steps, err)
	}
	_, down := old.Down(ctx, ports.RolePool, 1)
	_, force := old.Force(ctx, ports.RolePool, 2)
	if !errors.Is(down, migrate.ErrAhead) || !errors.Is(force, migrate.ErrAhead) {
		t.Errorf("down gives %v, and force %v", down, force)
	}
}

func TestDownStopsAtTheBaseline(t *testing.T) {
	s, ctx := onSQLite(t), t.Context()
	m := s.up(third)
	for count, want := range map[int]error{3: migrate.ErrBaseline, 0: ports.ErrUsage, -1: ports.ErrUsage} {
		if _, err := withoutLock(m).Down(ctx, ports.RolePool, count); !errors.Is(err, want) {
			t.Errorf("%d steps give %v", count, err)
		}
	}
	steps, err := m.Down(ctx, ports.RolePool, 2)
	want := []migrate.Step{
		{Direction: migrate.Reverted, Role: ports.RolePool, Version: 3, Name: "by_title"},
		{Direction: migrate.Reverted, Role: ports.RolePool, Version: 2, Name: "title"},
	}
	if err != nil || !slices.Equal(steps, want) {
		t.Fatalf("got %v, %v", steps, err)
	}
	s.expect(m, migrate.Pending, 1)
	s.expect(s.run(third, ports.RoleReplay), migrate.Current, 2)
	if _, err := m.Down(ctx, ports.RolePool, 1); !errors.Is(err, migrate.ErrBaseline) {
		t.Errorf("at the baseline, down gives %v", err)
	}
}

func TestOnlyForceCleansADirtyLedger(t *testing.T) {
	eachEngine(t, func(s site) {
		ctx, m := s.Context(), s.up(third)
		m.Policy = migrate.Automatic
		s.exec("DROP INDEX notes_title", "UPDATE tarn_migrations SET dirty = true WHERE version = 3")
		_, up := m.Up(ctx)
		_, down := m.Down(ctx, ports.RolePool, 1)
		for _, err := range []error{m.Ready(ctx), up, down, s.run(second).Ready(ctx)} {
			if !errors.Is(err, migrate.ErrDirty) {
				s.Errorf("got %v", err)
			}
		}
		if _, err := s.run(second).Force(ctx, ports.RolePool, 2); !errors.Is(err, migrate.ErrAhead) {
			s.Errorf("an older release's force gives %v", err)
		}
		s.expect(m, migrate.Dirty, 3)
		if _, err := m.Force(ctx, ports.RolePool, 2); err != nil {
			s.Fatal(err)
		}
		s.expect(m, migrate.Pending, 2)
		s.expect(s.up(third), migrate.Current, 3)
	})
}

func TestStrangeLedgerIsRefused(t *testing.T) {
	for name, statement := range map[string]string{
		"changed checksum":  "UPDATE tarn_migrations SET checksum = 'other' WHERE version = 1",
		"unknown migration": "UPDATE tarn_migrations SET name = 'other' WHERE version = 2",
		"unknown version":   "UPDATE tarn_migrations SET version = 0 WHERE version = 2",
		"gap":               "DELETE FROM tarn_migrations WHERE version = 1 AND role = 'pool'",
	} {
		t.Run(name, func(t *testing.T) {
			s := onSQLite(t)
			s.up(second)
			s.exec(statement)
			s.refuses(s.run(third), migrate.ErrLedger)
		})
	}
}

func TestForeignDatabaseIsRefused(t *testing.T) {
	eachEngine(t, func(s site) {
		s.exec("CREATE TABLE invoices (id bigint)")
		s.expect(s.run(first), migrate.Foreign, 0)
		s.refuses(s.run(first), migrate.ErrForeign)
	})
}

func TestDatabaseKeepsItsPurpose(t *testing.T) {
	purposes := [][]ports.Role{{ports.RoleLocal}, {ports.RoleControl, ports.RolePool, ports.RoleReplay}, {ports.RolePool}}
	for i, held := range purposes {
		s := onSQLite(t)
		s.up(first, held...)
		for _, wanted := range slices.Delete(slices.Clone(purposes), i, i+1) {
			s.refuses(s.run(first, wanted...), migrate.ErrForeign)
		}
	}
}

func TestShardGainsARole(t *testing.T) {
	eachEngine(t, func(s site) {
		s.up(second, ports.RoleReplay)
		s.expect(s.run(second), migrate.Empty, 0)
		if err := s.run(second).Ready(s.Context()); err != nil {
			s.Fatal(err)
		}
		s.expect(s.run(second), migrate.Current, 2)
	})
}

func TestFailureUndoesEveryRole(t *testing.T) {
	eachEngine(t, func(s site) {
		broken := second.with(ports.RoleReplay, "broken", "CREATE TABLE half (id bigint); DROP TABLE absent", "")
		fail := func() {
			if _, err := s.run(broken).Up(s.Context()); !errors.Is(err, migrate.ErrFailed) || !strings.Contains(err.Error(), "replay migration 3 (broken)") {
				s.Fatalf("got %v", err)
			}
		}
		fail()
		s.expect(s.run(first), migrate.Empty, 0)
		s.up(first)
		fail()
		s.expect(s.run(first), migrate.Current, 1)
		s.exec("CREATE TABLE half (id bigint)")
		s.up(second)
	})
}
