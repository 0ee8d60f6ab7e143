package console

import (
	"context"
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

const markedUp = "<script>alert(1)</script>\x1b[2J\u202e"

// watchedShard counts the uses of its pools, and can hang in each.
type watchedShard struct {
	ports.Database
	ports.PoolStore
	uses atomic.Int64
	hung atomic.Bool
}

func (s *watchedShard) Pools() ports.PoolStore { return s }

func (s *watchedShard) use(ctx context.Context) error {
	if s.uses.Add(1); s.hung.Load() {
		<-ctx.Done()
		return ports.ErrDatabase.Wrap(ctx.Err())
	}
	return nil
}

func (s *watchedShard) Stamp(ctx context.Context) (ports.Stamp, error) {
	if err := s.use(ctx); err != nil {
		return ports.Stamp{}, err
	}
	return s.PoolStore.Stamp(ctx)
}

func (s *watchedShard) View(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolView) error) error {
	if err := s.use(ctx); err != nil {
		return err
	}
	return s.PoolStore.View(ctx, pool, work)
}

// recordlessView fails a test that reads a record.
type recordlessView struct {
	ports.PoolView
	t *testing.T
}

func (v recordlessView) Records(context.Context, ports.Seq, ports.Seq) ([]ports.Record, error) {
	v.t.Error("the console read records")
	return nil, nil
}

type recordlessStore struct {
	ports.PoolStore
	t *testing.T
}

func (s recordlessStore) View(ctx context.Context, pool ports.PoolID, work func(ports.PoolState, ports.PoolView) error) error {
	return s.PoolStore.View(ctx, pool, func(state ports.PoolState, view ports.PoolView) error { return work(state, recordlessView{view, s.t}) })
}

// oneStandby stands in for a replicated cluster's servers, which have no agents.
type oneStandby struct{}

func (oneStandby) InspectServers(context.Context, ports.DatabaseURL) ([]ports.ServerFacts, error) {
	return []ports.ServerFacts{{Host: "/primary", Primary: true, Timeline: 2, Slots: []ports.ReplicationSlot{{Name: markedUp, Active: true, LagBytes: 2048}}}}, nil
}

// A relayScene is a relay with one team on the shard "far", a live move, and a
// signed-in operator. No worker runs its jobs.
type relayScene struct {
	*testing.T
	relay   *relaytest.Relay
	console Relay
	handler http.Handler
	far     *watchedShard
	owner   *relaytest.Device
	cookie  string
}

func newRelayScene(t *testing.T, engine testdb.Engine) *relayScene {
	s := &relayScene{T: t, far: &watchedShard{}}
	secret := ports.NewDatabaseURL("postgres://tarn:hunter2@unregistered.invalid/pools?sslpassword=hunter2")
	s.relay = relaytest.StartWith(t, relaytest.Options{
		Databases: ports.RelayDatabases{Control: ports.DatabaseConfig{URL: engine.URL(t)}, Shards: []ports.ShardConfig{
			{Name: "far", Roles: []ports.Role{ports.RolePool, ports.RoleReplay}, DatabaseConfig: ports.DatabaseConfig{URL: testdb.SQLite.URL(t)}},
			{Name: "spare", Roles: []ports.Role{ports.RolePool}, DatabaseConfig: ports.DatabaseConfig{URL: secret}},
		}},
		Wrap: func(name ports.ShardName, db ports.Database) ports.Database {
			if name != "far" {
				return db
			}
			s.far.Database, s.far.PoolStore = db, db.Pools()
			return s.far
		},
	})
	shards, clock, ctx := s.relay.Shards, s.relay.Clock, t.Context()
	s.must(shards.Register(ctx, []ports.ShardName{"far"}))
	grant, _, err := s.relay.Grants.Issue(ctx, markedUp, time.Hour)
	s.must(err)
	s.owner = s.relay.Device(t).Create(t, grant)
	s.far.PoolStore = recordlessStore{s.far.PoolStore, t}

	mover := move.NewMover(shards, clock)
	_, err = mover.Queue(ctx, move.Order{Buckets: ports.BucketRange{First: 100, Last: 299}.Set(), Destination: "far"})
	s.must(err)
	s.update(func(tx ports.ControlTx) error {
		return errors.Join(tx.Nodes.Put(ctx, ports.Node{Name: markedUp, Relay: true}),
			tx.Jobs.Put(ctx, ports.Job{ID: "move/mov_1", RunAt: clock.Now().Add(time.Hour), Failures: 2, Error: markedUp}))
	})
	s.console = Relay{
		View: oversight.Relay{
			Shards: shards, Cluster: job.Cluster{Control: shards.Control(), Clock: clock}, Histories: schema.History,
			Surveyor: ha.Surveyor{Servers: oneStandby{}}, Clock: clock,
		},
		SignIns: operator.NewSignIns(shards, clock), Grants: s.relay.Grants, Mover: mover, Handlers: mover.Handlers(), Log: slog.New(slog.DiscardHandler),
	}
	s.handler = s.console.Mount(http.NotFoundHandler())
	token, err := s.relay.Grants.RotateOperator(ctx, func(wire.Grant) error { return nil })
	s.must(err)
	s.cookie, _, _ = strings.Cut(s.post("sign-in", "secret", token.Code()).Header().Get("Set-Cookie"), ";")
	return s
}

func (s *relayScene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *relayScene) update(work func(ports.ControlTx) error) {
	s.must(s.relay.Shards.Control().Update(s.Context(), work))
}

func (s *relayScene) post(path string, pairs ...string) *httptest.ResponseRecorder {
	form := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		form.Set(pair[0], pair[1])
	}
	return ask(s.handler, http.MethodPost, relayRoot+path, form, "Cookie", s.cookie)
}

// page returns a page, which must say each of the texts.
func (s *relayScene) page(path string, texts ...string) string {
	s.Helper()
	answer := ask(s.handler, http.MethodGet, relayRoot+path, nil, "Cookie", s.cookie)
	body := answer.Body.String()
	if answer.Code != http.StatusOK || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) }) {
		s.Fatalf("%s answers %d, and should say %q:\n%s", path, answer.Code, texts, body)
	}
	return body
}

func (s *relayScene) teamPath() string { return "teams/" + s.owner.Pool.String() }

func TestRelayPagesShowTextAndNoSecret(t *testing.T) {
	t.Parallel()
	s := newRelayScene(t, testdb.SQLite)
	if body := s.page("backups", "No backup yet"); strings.Contains(body, "notice bad") {
		t.Errorf("a relay without a schedule has a problem:\n%s", body)
	}
	backup := ports.Backup{Kind: ports.ManualBackup, TakenAt: time.Now(), File: markedUp}
	if err := s.relay.Shards.Control().Update(t.Context(), func(tx ports.ControlTx) error { return tx.Backups.Put(t.Context(), backup) }); err != nil {
		t.Fatal(err)
	}
	const escaped = "&lt;script&gt;alert(1)"
	for path, text := range map[string]string{
		"": "postgres://tarn:xxxxx@", "shards": "postgres://tarn:xxxxx@", "teams": escaped, s.teamPath(): escaped, "grants": escaped,
		"moves": escaped, "nodes": escaped, "jobs": escaped, "replication": escaped, "backups": escaped,
		"teams?q=" + url.QueryEscape(markedUp): escaped, "teams?shard=" + url.QueryEscape(markedUp): escaped, "enter?link=" + url.QueryEscape(markedUp): escaped,
	} {
		if body := s.page(path, text); strings.Contains(body, "<script>") || strings.ContainsAny(body, "\x1b\u202e") || strings.Contains(body, "hunter2") {
			t.Errorf("%s holds markup, an escape or a password:\n%s", path, body)
		}
	}
	s.page("", "write-ahead log", "1 job is failing", "1 move is under way")
	s.page("replication", "2.0 KiB")
	s.page("shards", "200 moving", `d="M100 0h28v1h-28zM0 1h128v1h-128zM0 2h44v1h-44z"`, "0–4095")
}

func TestRelayConsoleNeedsASignInAndItsOwnOrigin(t *testing.T) {
	t.Parallel()
	s := newRelayScene(t, testdb.SQLite)
	before := s.page("grants") + s.page("jobs")
	form := url.Values{"id": {"move/mov_1"}, "days": {"1"}, "shard": {"far"}}
	for _, path := range []string{"grants", "grants/revoke", s.teamPath() + "/move", "moves/mov_1/cancel", "moves/mov_1/resume", "jobs/retry", "jobs/drop"} {
		if answer := ask(s.handler, http.MethodPost, relayRoot+path, form); answer.Header().Get("Location") != "/ui/sign-in" {
			t.Errorf("a stranger's %s answers %d", path, answer.Code)
		}
		if answer := ask(s.handler, http.MethodPost, relayRoot+path, form, "Cookie", s.cookie, "Origin", "https://elsewhere.invalid"); answer.Code != http.StatusForbidden {
			t.Errorf("another site's %s answers %d", path, answer.Code)
		}
	}
	rows := func(page string) int { return strings.Count(page, "<tr>") + strings.Count(page, "2 failures") }
	if after := s.page("grants") + s.page("jobs"); rows(after) != rows(before) {
		t.Errorf("a refused action took effect:\n%s", after)
	}
	for _, item := range append(s.console.site().nav, navItem{Path: s.teamPath()}) {
		answer := ask(s.handler, http.MethodGet, relayRoot+item.Path, nil, "Cookie", sessionCookie+"=tarn_session_guess")
		if answer.Header().Get("Location") != "/ui/sign-in" || !strings.Contains(answer.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("a stranger's %q answers %d, %v", item.Path, answer.Code, answer.Header())
		}
	}
	var status int
	for range attemptBurst + 1 {
		status = s.post("sign-in", "secret", wire.NewGrant().Code()).Code
	}
	if status != http.StatusTooManyRequests {
		t.Errorf("the last wrong token is answered with %d", status)
	}
}

func TestRelayPagesOutliveAHungShard(t *testing.T) {
	t.Parallel()
	s := newRelayScene(t, testdb.SQLite)
	s.far.hung.Store(true)
	s.far.uses.Store(0)
	for _, path := range []string{"", "teams", "teams?shard=far", "grants", "moves", "nodes", "jobs", "backups"} {
		if s.page(path); s.far.uses.Load() > 0 {
			t.Fatalf("%q asked a shard", path)
		}
	}
	s.page(s.teamPath(), "Shard far does not answer")
	s.page("shards", ">down<", ">ok<")
}

func TestRelayActions(t *testing.T) {
	t.Parallel()
	s := newRelayScene(t, testdb.SQLite)
	s.page("jobs", "scheduled", "2 failures")
	s.post("moves/mov_1/resume")
	s.page("jobs", "queued")
	s.post("jobs/drop", "id", "move/mov_1")
	s.page("moves", "Nothing is moving", "cancelled")
	s.page("jobs", "No work is waiting")
}

func TestRelayConsoleRefusesBadInput(t *testing.T) {
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		s := newRelayScene(t, engine)
		check := func(what string, answer *httptest.ResponseRecorder) {
			t.Helper()
			if answer.Code < http.StatusBadRequest || answer.Code >= http.StatusInternalServerError {
				t.Errorf("%s is answered with %d", what, answer.Code)
			}
		}
		for _, path := range []string{
			"teams/x", "teams/" + ports.PoolID{1}.String(), "teams?after=x", "teams?shard=%00", "teams?shard=%ff",
			"grants?before=x", "moves?before=-1", "jobs?after=x", "jobs?after=1-%00",
		} {
			check(path, ask(s.handler, http.MethodGet, relayRoot+path, nil, "Cookie", s.cookie))
		}
		for _, post := range [][]string{
			{"grants", "days", "0"}, {"grants", "days", "999999999999"}, {"grants", "days", "1", "label", strings.Repeat("x", maxLabelRunes+1)},
			{"grants/revoke", "id", "\x00"}, {"jobs/retry", "id", "\x00"}, {"jobs/drop", "id", "none/none"},
			{"moves/x/cancel"}, {"moves/mov_9/cancel"}, {"moves/mov_9/resume"},
			{s.teamPath() + "/move", "shard", "\x00"}, {s.teamPath() + "/move", "shard", "far"},
		} {
			check(fmt.Sprintf("%.60q", post), s.post(post[0], post[1:]...))
		}
		s.page(s.teamPath()+"?members=-5&history=99999999999999999999", "Created the team")
		s.page("?span=x", "Last hour")
	})
}

func TestRelayListsPage(t *testing.T) {
	t.Parallel()
	s := newRelayScene(t, testdb.SQLite)
	const added = 2*oversight.PageSize + 7
	s.update(func(tx ports.ControlTx) (err error) {
		ctx := t.Context()
		for i := range byte(added) {
			err = errors.Join(err,
				tx.Routes.PutPool(ctx, ports.PoolID{i, 1}, ports.Route{Shard: "far"}),
				tx.Grants.Put(ctx, ports.Grant{Key: ports.PublicKey{i, 1}, IssuedAt: time.UnixMilli(int64(i / 20))}),
				tx.Moves.Put(ctx, ports.Move{ID: ports.MoveID(i) + 2, State: ports.MoveDone}),
				tx.Jobs.Put(ctx, ports.Job{ID: ports.JobID(fmt.Sprint("cleanup/a-", i)), RunAt: time.UnixMilli(int64(i / 20))}))
		}
		return err
	})
	nextLink, rowHead := regexp.MustCompile(`rel="next" href="([^"]*)"`), regexp.MustCompile(`<th scope="row">.*`)
	for list, want := range map[string]int{"teams": added + 1, "grants": added + 2, "moves": added, "jobs": added + 1} {
		var rows []string
		pages := 0
		for next := []string{"", ""}; next != nil; pages++ {
			body := s.page(list + html.UnescapeString(next[1]))
			rows, next = append(rows, rowHead.FindAllString(body, -1)...), nextLink.FindStringSubmatch(body)
		}
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(rows)))); pages != 3 || len(rows) != want || distinct != want {
			t.Errorf("%s has %d rows, %d of them distinct, on %d pages; want %d on 3", list, len(rows), distinct, pages, want)
		}
	}
}
