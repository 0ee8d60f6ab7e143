package transfer_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

var (
	inTens      = transfer.Options{Batch: 10}
	refusedCopy = refused[transfer.Report]
)

func TestInstanceGoesThereAndBack(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		first, there, back := newInstance(t, testdb.SQLite), engine.URL(t), testdb.SQLite.URL(t)
		before := contentOf(t, pathOf(first))
		out, err := copier.Local(t.Context(), on(first), on(there), inTens)
		must(t, err)
		in, err := copier.Local(t.Context(), on(there), on(back), transfer.Options{})
		must(t, err)
		again, err := untouching(t).Local(t.Context(), on(first), on(there), inTens)
		if err != nil || !again.Repeated || !reflect.DeepEqual(out.Tables, in.Tables) {
			t.Errorf("the rerun gives %v, %v; out went %v and in came %v", again.Repeated, err, out.Tables, in.Tables)
		}
		if contentOf(t, pathOf(first)) != before {
			t.Error("the source has changed")
		}
		expectSameInstance(t, first, there)
		expectSameInstance(t, first, back)
	})
}

func TestKillAtEveryWriteResumesToTheSameInstance(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		source, target := newInstance(t, testdb.SQLite), engine.URL(t)
		var report transfer.Report
		// Each run begins by marking the target again.
		for kills, err := 0, errKilled; err != nil; kills++ {
			if report, err = killedAt(2).Local(t.Context(), on(source), on(target), inTens); err == nil {
				break
			} else if !errors.Is(err, errKilled) || kills > 100 {
				t.Fatal(err)
			}
			if _, err := copier.Opener.Ready(t.Context(), migrate.LocalTarget(on(target))); !errors.Is(err, migrate.ErrCopying) {
				t.Fatalf("opening the target after kill %d: %v", kills, err)
			}
		}
		if report.Resumed != report.Rows {
			t.Errorf("the last run copied %d of %d rows", report.Rows-report.Resumed, report.Rows)
		}
		expectSameInstance(t, source, target)
		db, err := copier.Opener.Ready(t.Context(), migrate.LocalTarget(on(target)))
		must(t, err)
		must(t, db.Close())
	})
}

func TestRefusedTransferTouchesNothing(t *testing.T) {
	interrupt := func(t *testing.T, source, target ports.DatabaseURL) {
		refusedCopy(t, errKilled)(killedAt(4).Local(t.Context(), on(source), on(target), inTens))
	}
	const addCall = "INSERT INTO model_calls VALUES ('2031-01-01', 1)"
	type arrange = func(t *testing.T, source, target ports.DatabaseURL)
	for name, c := range map[string]struct {
		want error
		arrange
	}{
		"a target with data": {transfer.ErrNotEmpty, func(t *testing.T, _, target ports.DatabaseURL) {
			testdb.OpenURL(t, target, ports.RoleLocal)
			exec(t, target, addCall)
		}},
		"a foreign target": {migrate.ErrForeign, func(t *testing.T, _, target ports.DatabaseURL) { exec(t, target, "CREATE TABLE orders (id bigint)") }},
		"a source that is behind": {migrate.ErrPending, func(t *testing.T, source, _ ports.DatabaseURL) {
			exec(t, source, "DELETE FROM tarn_migrations WHERE version > 1")
		}},
		"a source that is ahead": {migrate.ErrAhead, func(t *testing.T, source, _ ports.DatabaseURL) {
			exec(t, source, "INSERT INTO tarn_migrations SELECT 'local', max(version) + 1, 'later', '', false FROM tarn_migrations")
		}},
		"a source with a table of its own": {migrate.ErrDrift, func(t *testing.T, source, _ ports.DatabaseURL) { exec(t, source, "CREATE TABLE notes (id bigint)") }},
		"a source written between runs": {transfer.ErrSourceChanged, func(t *testing.T, source, target ports.DatabaseURL) {
			interrupt(t, source, target)
			exec(t, source, "UPDATE search_counts SET amount = amount + 1")
		}},
		"a source written afterwards": {transfer.ErrSourceChanged, func(t *testing.T, source, target ports.DatabaseURL) {
			_, err := copier.Local(t.Context(), on(source), on(target), transfer.Options{})
			must(t, err)
			exec(t, source, addCall)
		}},
		"a copied row changed between runs": {transfer.ErrTargetChanged, func(t *testing.T, source, target ports.DatabaseURL) {
			interrupt(t, source, target)
			exec(t, target, "UPDATE events SET digest = 7 WHERE seq = 2")
		}},
		"a row added between runs": {transfer.ErrTargetChanged, func(t *testing.T, source, target ports.DatabaseURL) {
			interrupt(t, source, target)
			exec(t, target, "INSERT INTO search_counts VALUES ('stray', 1, 1)")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, target := newInstance(t, testdb.SQLite), newestPostgres(t).URL(t)
			c.arrange(t, source, target)
			refusedCopy(t, c.want)(untouching(t).Local(t.Context(), on(source), on(target), inTens))
		})
	}
}

// atStage calls do as that stage begins.
func atStage(wanted transfer.Stage, do func()) transfer.Options {
	return transfer.Options{Watch: func(stage transfer.Stage) ports.Progress {
		if stage == wanted {
			do()
		}
		return func(int64, int64) {}
	}}
}

func TestRowWrittenToTheTargetMeanwhileIsFound(t *testing.T) {
	for stage, statement := range map[transfer.Stage]string{
		transfer.Copying:   "INSERT INTO search_version VALUES (1, 1)",
		transfer.Verifying: "UPDATE memories SET body = x'01' WHERE seq = 1",
	} {
		source, target := newInstance(t, testdb.SQLite), testdb.SQLite.URL(t)
		meddle := atStage(stage, func() { exec(t, target, statement) })
		refusedCopy(t, transfer.ErrTargetChanged)(copier.Local(t.Context(), on(source), on(target), meddle))
		refused[ports.Database](t, migrate.ErrCopying)(copier.Opener.Ready(t.Context(), migrate.LocalTarget(on(target))))
	}
}

// A mark would shut that writer's data in.
func TestTargetFirstUsedWhileTheSourceIsReadIsLeftAlone(t *testing.T) {
	source, target := newInstance(t, testdb.SQLite), testdb.SQLite.URL(t)
	hook := atStage(transfer.Reading, func() {
		testdb.OpenURL(t, target, ports.RoleLocal)
		exec(t, target, "INSERT INTO model_calls VALUES ('2031-01-01', 1)")
	})
	refusedCopy(t, transfer.ErrNotEmpty)(untouching(t).Local(t.Context(), on(source), on(target), hook))
}

func TestWriterOrOtherTransferMeansTryAgain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		source, target := newInstance(t, engine), engine.URL(t)
		attempt := func() error { return secondOf(untouching(t).Local(t.Context(), on(source), on(target), inTens)) }
		besideWriter := testdb.OpenURL(t, source).Local().Update(t.Context(), func(tx ports.LocalTx) error {
			must(t, tx.IndexWriter().Reset(t.Context(), 1))
			return attempt()
		})
		besideCopy := testdb.OpenURL(t, target).Copier().Claim(t.Context(), attempt)
		if !errors.Is(besideWriter, transfer.ErrInUse) || !errors.Is(besideCopy, transfer.ErrInUse) {
			t.Errorf("beside a writer: %v; beside another copy: %v", besideWriter, besideCopy)
		}
	})
}

func TestDataLeftBehindIsReported(t *testing.T) {
	file, server, damaged := newInstance(t, testdb.SQLite), newestPostgres(t).URL(t), testdb.SQLite.URL(t)
	testdb.OpenURL(t, server, ports.RoleLocal)
	writeFile(t, pathOf(damaged), "this was a database once, long enough to have had a header of its own")
	expect := func(want error, configured, file ports.DatabaseURL) {
		t.Helper()
		if got := copier.LeftBehind(t.Context(), on(configured), on(file)); !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	expect(transfer.ErrLeftBehind, server, file)
	expect(transfer.ErrLeftBehindUnknown, server, damaged)
	expect(nil, server, testdb.SQLite.URL(t))
	expect(nil, file, file)
	_, err := copier.Local(t.Context(), on(file), on(server), transfer.Options{})
	must(t, err)
	expect(nil, server, file)
}
