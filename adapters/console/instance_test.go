package console

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/adapters/relayclient"
	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/checkup"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

const instanceURL = "http://127.0.0.1:7421"

// An instanceScene is a device with its console, and a browser that is signed in.
type instanceScene struct {
	*testing.T
	Instance
	handler      http.Handler
	pass         Pass
	clock        *setClock
	root, cookie string
}

func newInstanceScene(t *testing.T) *instanceScene {
	home, db := ports.Home{ConfigDir: t.TempDir(), DataDir: t.TempDir()}, testdb.SQLite.Open(t, ports.RoleLocal)
	store, keys, clock := db.Local(), keyfile.New(home), &setClock{now: time.Now()}
	self := func() (ports.PublicKey, error) { return replica.Self(t.Context(), store, keys) }
	s := &instanceScene{T: t, pass: NewPass(instanceURL), clock: clock, Instance: Instance{
		Searcher: recall.NewSearcher(store), Comparison: recall.NewComparison(store, clock), Reader: memory.NewReader(store, replica.Sharing{}),
		Keeper: memory.NewKeeper(store, replica.Sharing{}, self, clock), Briefer: briefing.NewBriefer(store, replica.Sharing{}, self, nil, clock),
		Device:   &replica.Device{Store: store, Keys: keys, Dialer: relayclient.Dialer{Clock: clock}, Applier: memory.Applier{}, Clock: clock},
		Examiner: checkup.Examiner{Database: db, Store: store, Keys: keys, Installer: setup.Installer{Journal: agentfiles.NewJournal(home)}, Syncing: func() bool { return false }, LeftBehind: func(context.Context) error { return nil }},
		Schema: func(context.Context) (migrate.Status, error) {
			return migrate.Status{URL: ports.NewDatabaseURL("postgres://me:hunter2@db.example/tarn?sslpassword=hunter2")}, nil
		},
		Self: self, Clock: clock,
	}}
	s.handler = s.Handler(s.pass, slog.New(slog.NewTextHandler(t.Output(), nil)))
	entered := ask(s.handler, "GET", s.pass.Link(clock.now), nil)
	s.root = entered.Header().Get("Location")
	s.cookie, _, _ = strings.Cut(entered.Header().Get("Set-Cookie"), ";")
	return s
}

func (s *instanceScene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// visit returns a page, or for a form that is accepted, where it leads.
func (s *instanceScene) visit(path string, form url.Values, want int) string {
	s.Helper()
	method := "GET"
	if form != nil {
		method = "POST"
	}
	w := ask(s.handler, method, instanceURL+s.root+path, form, "Cookie", s.cookie)
	if w.Code != want {
		s.Fatalf("%s %s got %d:\n%s", method, path, w.Code, w.Body)
	}
	if to, moved := strings.CutPrefix(w.Header().Get("Location"), s.root); moved {
		return to
	}
	return w.Body.String()
}

func (s *instanceScene) createPool(name, device string) string {
	relay := relaytest.Start(s.T)
	pool, err := s.Device.Create(s.Context(), replica.Founding{Name: name, Relay: ports.RelayAddress{URL: relay.URL}, Grant: relay.Grant(s.T).Code(), DeviceName: device})
	s.must(err)
	return pool.Pool.String()
}

func TestALinkWorksOnceAndBriefly(t *testing.T) {
	s := newInstanceScene(t)
	used, late := s.pass.Link(s.clock.now), s.pass.Link(s.clock.now.Add(-LinkLifetime))
	if w := ask(s.handler, "GET", used, nil, "Sec-Fetch-Dest", "image"); w.Code != http.StatusForbidden {
		t.Errorf("an image got %d", w.Code)
	}
	if w := ask(s.handler, "GET", used, nil); !strings.Contains(w.Header().Get("Set-Cookie"), "; Path="+s.root+";") || len(s.root) < 26 {
		t.Errorf("the cookie is %q, for %s", w.Header().Get("Set-Cookie"), s.root)
	}
	for _, link := range []string{used, used + "%0a", late, NewPass(instanceURL).Link(s.clock.now), instanceURL + linkPath} {
		if w := ask(s.handler, "GET", link, nil); w.Code != http.StatusForbidden || w.Header().Get("Set-Cookie") != "" {
			t.Errorf("%s got %d", link, w.Code)
		}
	}
	if w := ask(s.handler, "GET", s.pass.Link(s.clock.now), nil); w.Code != http.StatusTooManyRequests {
		t.Errorf("after five failures, a link got %d", w.Code)
	}
	s.visit("", nil, http.StatusOK)
	s.clock.now = s.clock.now.Add(passSessionLifetime)
	if to := s.visit("", nil, http.StatusSeeOther); to != "sign-in" {
		t.Errorf("an old session goes to %q", to)
	}
}

func TestTheSecretPathIsNeitherToldNorEnough(t *testing.T) {
	s := newInstanceScene(t)
	for _, path := range []string{"/", "/sign-in", "/timeline", linkPath} {
		w := ask(s.handler, "GET", instanceURL+path, nil, "Cookie", s.cookie)
		if strings.Contains(w.Body.String()+w.Header().Get("Location"), s.root) {
			t.Errorf("%s tells the path", path)
		}
	}
	s.cookie = ""
	if s.visit("", nil, http.StatusSeeOther) != "sign-in" || s.visit("new", url.Values{"project": {"p"}, "text": {"t"}}, http.StatusSeeOther) != "sign-in" {
		t.Error("the path alone opens the console")
	}
}

func TestAForeignHostOrOriginIsRefused(t *testing.T) {
	s := newInstanceScene(t)
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"127.0.0.1:7421", "", 200}, {"localhost:9000", "http://localhost:9000", 200}, {"[::1]:7421", "", 200},
		{"example.com:7421", "", 403}, {"example.com:7421", "http://example.com:7421", 403}, {"127.0.0.1.example.com", "", 403}, {"0.0.0.0:7421", "", 403},
		{"127.0.0.1:7421", "http://127.0.0.1:3000", 403}, {"127.0.0.1:7421", "null", 403}, {"127.0.0.1:7421", "https://example.com", 403},
	} {
		if got := ask(s.handler, "GET", "http://"+c.host+s.root, nil, "Cookie", s.cookie, "Origin", c.origin).Code; got != c.want {
			t.Errorf("%+v got %d", c, got)
		}
	}
}

func TestHostileWordsStayTextOnEveryPage(t *testing.T) {
	const markup, hostile = `"'><x-evil>`, `"'></textarea><x-evil>` + "\x1b[2J\u009b\u202e alarm"
	s := newInstanceScene(t)
	pool := s.createPool(markup, markup)
	line, _ := json.Marshal(map[string]any{
		"text": hostile, "project": markup + "\u202e", "by": hostile, "ref": hostile, "conversation": hostile, "source": hostile, "files": []string{hostile},
	})
	_, err := s.Keeper.Import(t.Context(), memory.Import{File: strings.NewReader(string(line)), Progress: func(int64, int64) {}})
	s.must(err)
	request := recall.Request{Query: hostile, Limit: 1}
	found, err := s.Searcher.Search(t.Context(), request)
	s.must(err)
	s.must(s.Comparison.Switch(t.Context(), true))
	s.must(s.Comparison.Searched(t.Context(), request, found))
	one := "memories/" + found.Memories[0].ID.String()
	s.visit(one+"/share", url.Values{"pool": {pool}}, http.StatusSeeOther)

	// No page has an inline script, a style attribute or an address elsewhere either.
	unsafe := regexp.MustCompile(`<x-evil|[\x1b\x{9b}\x{202e}]|hunter2| style=|<script>|<style| on[a-z]+=|(src|href)="(https?:)?//`)
	for _, path := range []string{
		"", "?q=" + url.QueryEscape(hostile), "?project=" + url.QueryEscape(markup+"\ufffd"), "timeline", one, "new", "briefing", "pools", "pools/" + pool,
		"health", "comparison?show=ballot", "database",
	} {
		page := s.visit(path, nil, http.StatusOK)
		if bad := unsafe.FindString(page); bad != "" || !strings.Contains(page, "x-evil") && !strings.Contains(page, "db.example") || strings.Contains(page, "No memory") {
			t.Errorf("%s has %q, or lacks the text:\n%s", path, bad, page)
		}
	}
}

func TestARefusedNoteIsShownAgain(t *testing.T) {
	s := newInstanceScene(t)
	if page := s.visit("new", url.Values{"project": {"p"}, "text": {"long thought"}, "pool": {"none"}}, http.StatusNotFound); !strings.Contains(page, "long thought</textarea>") {
		t.Errorf("the text is lost:\n%s", page)
	}
	one := s.visit("new", url.Values{"project": {"p"}, "text": {"first\r\nsecond"}}, http.StatusSeeOther)
	s.visit(one+"/correct", url.Values{"text": {"first\r\nsecond\r\n"}}, http.StatusBadRequest)
	s.visit(one+"/share", url.Values{}, http.StatusBadRequest)
	s.visit("memories/nonsense", nil, http.StatusNotFound)
	s.visit("?kind=nonsense", nil, http.StatusBadRequest)
	s.visit("?q=first&cursor=nonsense", nil, http.StatusBadRequest)
}

func TestARevokedInvitationLetsNobodyIn(t *testing.T) {
	s, guest := newInstanceScene(t), newInstanceScene(t)
	pool := "pools/" + s.createPool("team", "desk")
	s.visit(pool+"/invite", url.Values{"role": {"removed"}}, http.StatusBadRequest)
	found := regexp.MustCompile(`(?s)tarn pool join ([^< ]+).*name="invitation" value="([^"]+)"`).FindStringSubmatch(s.visit(pool+"/invite", url.Values{"role": {"writer"}}, http.StatusOK))
	s.visit(pool+"/revoke", url.Values{"invitation": {found[2]}}, http.StatusSeeOther)
	_, err := guest.Device.Join(t.Context(), replica.Joining{Invitation: found[1], DeviceName: "guest"})
	if !errors.Is(err, wire.ErrInvitationRevoked) {
		t.Errorf("the guest is told: %v", err)
	}
	results, err := s.Device.Sync(t.Context(), nil)
	if s.must(err); results[0].Err != nil || results[0].Members != 1 {
		t.Errorf("the pool has %d members: %v", results[0].Members, results[0].Err)
	}
	if page := s.visit(pool+"/revoke", url.Values{"invitation": {found[2]}}, http.StatusForbidden); !strings.Contains(page, "revoked already") {
		t.Error(page)
	}
}

func TestOnlyAnUnfinishedWordBecomesAPrefix(t *testing.T) {
	for query, want := range map[string]string{
		"depl": "depl*", "how to déplo": "how to déplo*", "deploy ": "deploy ", "a": "a", "a OR": "a OR", `"x yz"`: `"x yz"`, "a -bcd": "a -bcd", "ab*": "ab*", "why?": "why?",
	} {
		if got := asTyped(query); got != want {
			t.Errorf("%q becomes %q", query, got)
		}
	}
}
