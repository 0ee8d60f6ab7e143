package console

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/tarnmem/tarn/ports"
)

const (
	sessionCookie = "tarn_session"
	noticeCookie  = "tarn_notice"
	noticeSeconds = 30

	attemptBurst    = 5
	attemptEvery    = 12 * time.Second
	attemptsTracked = 4096
)

var errAttempts = ports.NewError(ports.Busy, "too_many_attempts", "too many sign-ins have failed", "wait a minute, then try again")

// Sessions keeps who is signed in to a console. An error of the kind
// [ports.Denied] is a refusal; any other says that there is no telling.
type Sessions interface {
	// SignIn trades a secret for the token of a new session. The token is fit for a cookie.
	SignIn(ctx context.Context, secret string) (token string, expires time.Time, err error)
	// Check returns nil while the token's session lasts.
	Check(ctx context.Context, token string) error
	// SignOut ends the token's session.
	SignOut(ctx context.Context, token string) error
}

// signInForm is the wording of the sign-in page.
type signInForm struct {
	Field   string // the label of the secret; without one there is no form
	Help    string
	Command string // that gives a secret
}

type signedInKey struct{}

func isDenied(err error) bool { return err != nil && ports.Classify(err).Kind == ports.Denied }

// signedIn sends a browser without a session to the sign-in page.
func (s *site) signedIn(serve fallible) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := s.session(r)
		switch {
		case err != nil:
			s.fail(w, r, err)
		case token == "":
			http.Redirect(w, r, s.root+"sign-in", http.StatusSeeOther)
		default:
			s.answer(serve).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), signedInKey{}, token)))
		}
	})
}

// session returns the token of the request's session, or none.
func (s *site) session(r *http.Request) (string, error) {
	cookie, err := r.Cookie(sessionCookie)
	if errors.Is(err, http.ErrNoCookie) {
		return "", nil
	}
	if err = s.sessions.Check(r.Context(), cookie.Value); isDenied(err) {
		return "", nil
	}
	return cookie.Value, err
}

func sessionOf(r *http.Request) string {
	token, _ := r.Context().Value(signedInKey{}).(string)
	return token
}

func (s *site) showSignIn(w http.ResponseWriter, r *http.Request) error {
	return s.renderSignIn(w, r, nil)
}

func (s *site) renderSignIn(w http.ResponseWriter, r *http.Request, refusal *ports.Error) error {
	shown := view{Template: "kit/signin", Title: "Sign in", Data: struct {
		signInForm
		Refusal *ports.Error
	}{s.signIn, refusal}}
	if refusal != nil {
		shown.Status = statusOf(refusal)
	}
	return s.render(w, r, shown)
}

func (s *site) postSignIn(w http.ResponseWriter, r *http.Request) error {
	if err := parseForm(w, r); err != nil {
		return err
	}
	return s.admit(w, r, strings.TrimSpace(r.PostFormValue("secret")), s)
}

// admit signs the browser in to a site, and sends it there.
func (s *site) admit(w http.ResponseWriter, r *http.Request, secret string, to *site) error {
	now := s.clock.Now()
	attempt := s.attempts.take(r.RemoteAddr, now)
	if attempt == nil {
		w.Header().Set("Retry-After", "60")
		return s.renderSignIn(w, r, errAttempts)
	}
	token, expires, err := to.sessions.SignIn(r.Context(), secret)
	if isDenied(err) {
		s.log.WarnContext(r.Context(), "sign-in refused", "from", r.RemoteAddr)
		return s.renderSignIn(w, r, ports.Classify(err))
	}
	attempt.CancelAt(now) // only a refusal counts
	if err != nil {
		return err
	}
	http.SetCookie(w, to.cookie(r, sessionCookie, token, int(expires.Sub(now).Seconds())))
	http.Redirect(w, r, to.root, http.StatusSeeOther)
	return nil
}

func (s *site) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.sessions.SignOut(r.Context(), sessionOf(r)); err != nil {
		return err
	}
	http.SetCookie(w, s.cookie(r, sessionCookie, "", -1))
	http.Redirect(w, r, s.root+"sign-in", http.StatusSeeOther)
	return nil
}

func (s *site) cookie(r *http.Request, name, value string, seconds int) *http.Cookie {
	return &http.Cookie{
		Name: name, Value: value, Path: s.root, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// Behind a proxy that ends TLS, only the browser's word tells.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"),
	}
}

// attempts limits the sign-ins that fail, for each address.
type attempts struct {
	mutex     sync.Mutex
	byAddress *simplelru.LRU[netip.Prefix, *rate.Limiter]
}

// take returns nil if the address has no attempt left.
func (a *attempts) take(remote string, now time.Time) *rate.Reservation {
	peer, _ := netip.ParseAddrPort(remote) // those without an address share one limit
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64)) // one IPv6 host has a whole /64

	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.byAddress == nil {
		a.byAddress, _ = simplelru.NewLRU[netip.Prefix, *rate.Limiter](attemptsTracked, nil)
	}
	limiter, known := a.byAddress.Get(network)
	if !known {
		limiter = rate.NewLimiter(rate.Every(attemptEvery), attemptBurst)
		a.byAddress.Add(network, limiter)
	}
	if limiter.TokensAt(now) < 1 {
		return nil
	}
	return limiter.ReserveN(now, 1)
}
