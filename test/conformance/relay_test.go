package conformance

import (
	"errors"
	"reflect"
	"testing"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

// awkwardLabel is what PostgreSQL's text type refuses.
const awkwardLabel = "nul\x00 and \xff\xfe, '\"; --"

var errChangedMind = errors.New("the caller changed its mind")

// eachRelayDatabase gives test two handles on one database, as two relay
// processes have.
func eachRelayDatabase(t *testing.T, test func(t *testing.T, db, other ports.Database)) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		url := engine.URL(t)
		test(t, testdb.OpenURL(t, url, ports.RoleControl, ports.RolePool, ports.RoleReplay), testdb.OpenURL(t, url))
	})
}

func succeeds(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

// yields checks a read: yields(t, want)(store.Get(ctx)). An empty list or map
// equals a nil one.
func yields[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) && (!isEmptyCollection(got) || !isEmptyCollection(want)) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func isEmptyCollection[T any](collection T) bool {
	value := reflect.ValueOf(collection)
	return (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0
}

func errorOf[T any](_ T, err error) error { return err }

func TestStampIsWrittenOnce(t *testing.T) {
	eachRelayDatabase(t, func(t *testing.T, db, _ ports.Database) {
		for i, keeper := range []ports.StampKeeper{db.Pools(), db.Replay()} {
			failsWith(t, errorOf(keeper.Stamp(t.Context())), ports.ErrNoRow)
			first := ports.Stamp{Relay: ports.UniqueID{1}, Shard: ports.UniqueID{2, byte(i)}}
			succeeds(t, keeper.AddStamp(t.Context(), first), keeper.AddStamp(t.Context(), ports.Stamp{Relay: ports.UniqueID{9}}))
			yields(t, first)(keeper.Stamp(t.Context()))
		}
	})
}
