package console

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// setClock shows the time that a test gives it.
type setClock struct {
	ports.SystemClock
	now time.Time
}

func (c *setClock) Now() time.Time { return c.now }

// onePassword admits whoever says "open".
type onePassword struct{ ended bool }

var errNotOpen = ports.NewError(ports.Denied, "wrong", "that is wrong", "")

func (*onePassword) SignIn(_ context.Context, secret string) (string, time.Time, error) {
	if secret != "open" {
		return "", time.Time{}, errNotOpen
	}
	return "token", time.Now().Add(time.Hour), nil
}

func (p *onePassword) Check(_ context.Context, token string) error {
	if p.ended || token != "token" {
		return errNotOpen
	}
	return nil
}

func (p *onePassword) SignOut(context.Context, string) error {
	p.ended = true
	return nil
}

type kitScene struct {
	http.Handler
	clock *setClock
	done  int
}

func newKitScene() *kitScene {
	scene := &kitScene{clock: &setClock{now: time.Now()}}
	s := &site{
		name: "test", root: "/ui/", nav: []navItem{{"First", "", "home"}}, signIn: signInForm{Field: "Password"},
		sessions: &onePassword{}, clock: scene.clock, log: slog.New(slog.DiscardHandler),
	}
	s.page("echo", func(r *http.Request) (view, error) { return view{}, errNoPage.Withf("see %s", r.FormValue("text")) })
	s.page("crash", func(*http.Request) (view, error) { return view{}, errors.New("password=hunter2") })
	s.action("do", func(*http.Request) (outcome, error) {
		scene.done++
		return outcome{To: "echo", Notice: "Done."}, nil
	})
	scene.Handler = s.handler()
	return scene
}

// ask sends a form, with headers given as names and values in turn.
func ask(handler http.Handler, method, target string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	var body io.Reader
	if form != nil {
		body = strings.NewReader(form.Encode())
	}
	r := httptest.NewRequest(method, target, body)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

const kitSession = sessionCookie + "=token"

func TestOnlyASessionOpensPagesAndActions(t *testing.T) {
	scene := newKitScene()
	refused := func(cookie string) {
		t.Helper()
		for _, request := range [][2]string{{"GET", "/ui/echo"}, {"POST", "/ui/do"}, {"GET", "/ui/missing"}} {
			if to := ask(scene, request[0], request[1], nil, "Cookie", cookie).Header().Get("Location"); to != "/ui/sign-in" || scene.done > 0 {
				t.Errorf("%v with %q went to %q", request, cookie, to)
			}
		}
	}
	refused("")
	refused(sessionCookie + "=guess")
	cookie := ask(scene, "POST", "/ui/sign-in", url.Values{"secret": {" open\n"}}).Header().Get("Set-Cookie")
	if !strings.HasPrefix(cookie, kitSession+"; Path=/ui/;") || !strings.Contains(cookie, "HttpOnly") {
		t.Errorf("the cookie is %q", cookie)
	}
	ask(scene, "POST", "/ui/sign-out", nil, "Cookie", kitSession)
	refused(kitSession)
}

func TestAnotherSiteCannotPost(t *testing.T) {
	scene := newKitScene()
	for _, header := range [][2]string{{"Origin", "http://example.com:81"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}} {
		if w := ask(scene, "POST", "/ui/do", nil, "Cookie", kitSession, header[0], header[1]); w.Code != http.StatusForbidden || scene.done > 0 {
			t.Errorf("%v got %d", header, w.Code)
		}
	}
	if ask(scene, "POST", "/ui/do", nil, "Cookie", kitSession, "Origin", "http://example.com"); scene.done != 1 {
		t.Error("the site's own form was refused")
	}
}

func TestOnlyFailedSignInsAreLimited(t *testing.T) {
	scene := newKitScene()
	try := func(secret string, want int) {
		t.Helper()
		if got := ask(scene, "POST", "/ui/sign-in", url.Values{"secret": {secret}}).Code; got != want {
			t.Fatalf("%q got %d, want %d", secret, got, want)
		}
	}
	for range attemptBurst {
		try("open", http.StatusSeeOther)
		try("guess", http.StatusForbidden)
	}
	try("open", http.StatusTooManyRequests)
	scene.clock.now = scene.clock.now.Add(time.Minute)
	try("open", http.StatusSeeOther)
}

func TestPagesShowTextAndHideCauses(t *testing.T) {
	scene := newKitScene()
	w := ask(scene, "GET", "/ui/echo?text="+url.QueryEscape("<i>\x1b[2J\u202e"), nil, "Cookie", kitSession)
	if !strings.Contains(w.Body.String(), "See &lt;i&gt;\ufffd[2J\ufffd.") {
		t.Errorf("the text is not plain:\n%s", w.Body)
	}
	if policy := w.Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	if w = ask(scene, "GET", "/ui/crash", nil, "Cookie", kitSession); w.Code != http.StatusInternalServerError || strings.Contains(w.Body.String(), "hunter2") {
		t.Errorf("got %d:\n%s", w.Code, w.Body)
	}
}
