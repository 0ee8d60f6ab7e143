package oversight

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/relaytest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*relaytest.Relay, Relay) {
	t.Parallel()
	relay := relaytest.Start(t)
	return relay, Relay{Shards: relay.Shards, Histories: schema.History, Clock: relay.Clock}
}

func TestTeamsAreFoundAndPaged(t *testing.T) {
	relay, view := start(t)
	ctx := t.Context()
	pools := make([]ports.PoolStatistics, scanBatch+PageSize)
	for i := range pools {
		pools[i] = ports.PoolStatistics{Pool: ports.PoolID{byte((i + 1) >> 8), byte(i + 1)}, Label: fmt.Sprintf("Équipe %d.", i)}
	}
	must(t, relay.Shards.Control().Update(ctx, func(tx ports.ControlTx) (err error) {
		for _, pool := range pools {
			err = errors.Join(err, tx.Routes.PutPool(ctx, pool.Pool, ports.Route{Shard: ports.ControlShard}))
		}
		return errors.Join(err, tx.Statistics.Put(ctx, pools))
	}))
	last := pools[len(pools)-1]
	for filter, want := range map[TeamFilter][]ports.PoolStatistics{
		{}:                           pools,
		{Shard: ports.ControlShard}:  pools,
		{Shard: "other"}:             nil,
		{Search: "pol_"}:             pools,
		{Search: "pol_aa"}:           pools[:63],
		{Search: "pol_aaaq"}:         pools[:1],
		{Search: "pol_!"}:            nil,
		{Search: "éQUIPE"}:           pools,
		{Search: last.Label}:         {last},
		{Search: "%"}:                nil,
		{Search: last.Pool.String()}: {last},

		{Search: " " + strings.ToUpper(last.Pool.String())}: {last},
		{Search: last.Pool.String() + "a"}:                  nil,
	} {
		var found []ports.PoolStatistics
		for next := new(ports.PoolID); next != nil; {
			filter.After = *next
			page, err := view.Teams(ctx, filter)
			must(t, err)
			if next = page.Next; len(page.Rows) > PageSize || next != nil && len(page.Rows) < PageSize {
				t.Fatalf("%+v: a page has %d rows", filter, len(page.Rows))
			}
			found = append(found, ports.Map(page.Rows, func(pool ports.RoutedPool) ports.PoolStatistics { return pool.PoolStatistics })...)
		}
		if !slices.Equal(found, want) {
			t.Errorf("%+v finds %d teams, want %d", filter, len(found), len(want))
		}
	}
}

func TestATeamsListsPage(t *testing.T) {
	relay, view := start(t)
	owner := relay.Founder(t)
	var newest *relaytest.Device
	for range PageSize {
		newest = owner.Enroll(t, ports.Reader)
	}
	first, err := view.Team(t.Context(), owner.Pool, TeamCursors{})
	must(t, errors.Join(err, first.Problem))
	added := first.History.Rows[0]
	if first.Devices != PageSize+1 || len(first.Members.Rows) != PageSize || len(first.History.Rows) != PageSize || len(first.Invitations) != 0 ||
		added.Action != membership.Add || added.Subject != newest.Key().DeviceID() || added.Signer != owner.Key().DeviceID() {
		t.Fatalf("the first page is %+v", first)
	}
	rest, err := view.Team(t.Context(), owner.Pool, TeamCursors{*first.Members.Next, *first.History.Next})
	must(t, err)
	if !slices.Equal(rest.Members.Rows, []Member{{ID: added.Subject, Role: ports.Reader}}) || rest.Members.Next != nil ||
		len(rest.History.Rows) != 1 || rest.History.Rows[0].Action != membership.Genesis || rest.History.Next != nil {
		t.Errorf("the second page is %+v", rest)
	}
	if _, err := view.Team(t.Context(), before(owner.Pool), TeamCursors{}); !errors.Is(err, move.ErrPoolUnknown) {
		t.Errorf("a pool that is not there: %v", err)
	}
}

func TestStatisticsAge(t *testing.T) {
	relay, view := start(t)
	owner := relay.Founder(t)
	_, err := owner.Append(t.Context(), owner.Seal(t, "one", "two")...)
	must(t, err)
	expect := func(freshness Freshness, records int64) {
		t.Helper()
		overview, err := view.Overview(t.Context(), time.Hour, time.Minute)
		must(t, err)
		if got := overview.Databases[0].Count.Freshness; got != freshness || overview.Teams != 1 || overview.Records != records {
			t.Errorf("got %s, %d teams and %d records; want %s, 1 and %d", got, overview.Teams, overview.Records, freshness, records)
		}
	}
	expect(Uncounted, 0)
	must(t, relay.Shards.CollectStatistics(t.Context()))
	expect(Fresh, 2)
	relay.Clock.Advance(staleAfter + time.Second)
	expect(Stale, 2)
	must(t, relay.Shards.CollectStatistics(t.Context()))
	expect(Fresh, 2)
}
