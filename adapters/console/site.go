// Package console serves tarn's two web consoles: the instance's and the
// relay's. Both are a [site], which brings the layout, the sign-in and the guards.
//
// To add a page, write templates/FOLDER/NAME.html, which defines "content", and
// give [site.page] a function that returns a view of that name. A form posts to a
// [site.action], and needs no token. Links start with {{root}}. The components
// are in templates/kit and static/console.css, their functions in funcs.go, and a
// file in FOLDER whose name starts with "part-" is shared by the folder's pages.
// The content security policy allows no inline script or style attribute.
package console

import (
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/tarnmem/tarn/ports"
)

const maxFormBytes = 1 << 20

var (
	errNoPage      = ports.NewError(ports.NotFound, "no_page", "there is no such page", "choose one from the menu")
	errCrossOrigin = ports.NewError(ports.Denied, "cross_origin", "this request came from another site", "open the console, and try again there")
	errForm        = ports.NewError(ports.Invalid, "form_invalid", "the form is too large or malformed", "go back, and shorten it")
)

// A site is one console.
type site struct {
	name     string // beside the logo
	root     string // the path of the first page, with a slash at each end
	folder   string // in templates
	nav      []navItem
	carried  string           // a query parameter that the menu takes from page to page
	funcs    template.FuncMap // beyond the kit's
	signIn   signInForm
	sessions Sessions
	clock    ports.Clock
	log      *slog.Logger

	mux       http.ServeMux
	templates sync.Map // by name, each parsed when it is first shown
	attempts  attempts
}

type navItem struct {
	Label string
	Path  string // below the root
	Icon  string // a symbol in static/icons.svg
}

// A view is a page to show.
type view struct {
	Template string // without folder and extension
	Title    string
	Section  string // the Label of the current navItem
	Data     any    // the dot of "content"
	Refresh  int    // seconds after which the script reloads each element with an id and data-live
	Status   int    // 200 if zero
}

// An outcome says where a browser goes after an action.
type outcome struct {
	To     string // below the root
	Notice string // shown there once
	Show   *view  // instead of going anywhere: a secret to show once, or a form to mend
}

// page serves GET for a signed-in browser. The path is a [http.ServeMux]
// pattern below the root; "{$}" is the first page.
func (s *site) page(path string, show func(*http.Request) (view, error)) {
	s.mux.Handle("GET "+s.root+path, s.signedIn(func(w http.ResponseWriter, r *http.Request) error {
		shown, err := show(r)
		if err != nil {
			return err
		}
		return s.render(w, r, shown)
	}))
}

// action serves POST for a signed-in browser, with the form parsed.
func (s *site) action(path string, do func(*http.Request) (outcome, error)) {
	s.mux.Handle("POST "+s.root+path, s.signedIn(func(w http.ResponseWriter, r *http.Request) error {
		if err := parseForm(w, r); err != nil {
			return err
		}
		done, err := do(r)
		if err != nil {
			return err
		}
		if done.Show != nil {
			return s.render(w, r, *done.Show)
		}
		if done.Notice != "" {
			http.SetCookie(w, s.cookie(r, noticeCookie, url.QueryEscape(done.Notice), noticeSeconds))
		}
		http.Redirect(w, r, s.root+done.To, http.StatusSeeOther)
		return nil
	}))
}

func parseForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if r.ParseForm() != nil {
		return errForm
	}
	return nil
}

// handler adds what every site has, and returns the whole. Call it once.
func (s *site) handler() http.Handler {
	s.mux.Handle("GET "+s.root+"static/{file}", s.answer(serveStatic))
	s.mux.Handle("GET "+s.root+"sign-in", s.answer(s.showSignIn))
	s.mux.Handle("POST "+s.root+"sign-in", s.answer(s.postSignIn))
	s.mux.Handle("POST "+s.root+"sign-out", s.signedIn(s.signOut))
	s.mux.Handle(s.root, s.signedIn(func(http.ResponseWriter, *http.Request) error { return errNoPage }))

	var origins http.CrossOriginProtection
	return s.answer(func(w http.ResponseWriter, r *http.Request) error {
		protect(w.Header())
		if origins.Check(r) != nil {
			return errCrossOrigin
		}
		s.mux.ServeHTTP(w, r)
		return nil
	})
}

type fallible func(http.ResponseWriter, *http.Request) error

// answer shows serve's error as a page.
func (s *site) answer(serve fallible) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			s.fail(w, r, err)
		}
	})
}

func protect(header http.Header) {
	header.Set("Content-Security-Policy", strings.Join([]string{
		"default-src 'none'", "script-src 'self'", "style-src 'self'", "img-src 'self'", "connect-src 'self'",
		"form-action 'self'", "base-uri 'none'", "frame-ancestors 'none'",
	}, "; "))
	header.Set("Cache-Control", "no-store")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin") // no-referrer would blank a form's Origin
	header.Set("X-Content-Type-Options", "nosniff")
}
