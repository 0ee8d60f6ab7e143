package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/tarnmem/tarn/domain/plain"
	"github.com/tarnmem/tarn/ports"
)

//go:embed static templates
var files embed.FS

// frame is the dot of the layout.
type frame struct {
	view
	Site   string
	Nav    []navItem // none before the sign-in
	Query  string    // for the links of Nav
	Notice string
}

func (s *site) render(w http.ResponseWriter, r *http.Request, shown view) error {
	page, err := s.template(shown.Template)
	if err != nil {
		return err
	}
	whole := frame{view: shown, Site: s.name}
	if sessionOf(r) != "" {
		whole.Nav = s.nav
		if value := r.URL.Query().Get(s.carried); value != "" && s.carried != "" {
			whole.Query = "?" + url.Values{s.carried: {value}}.Encode()
		}
		if notice, err := r.Cookie(noticeCookie); err == nil {
			whole.Notice, _ = url.QueryUnescape(notice.Value)
			http.SetCookie(w, s.cookie(r, noticeCookie, "", -1))
		}
	}
	var html strings.Builder
	if err := page.ExecuteTemplate(&html, "layout", whole); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(shown.Status, http.StatusOK))
	// On the whole page, so that no template can forget it.
	_, _ = io.WriteString(w, plain.Text(html.String()))
	return nil
}

func (s *site) template(name string) (*template.Template, error) {
	if parsed, ok := s.templates.Load(name); ok {
		return parsed.(*template.Template), nil
	}
	sources := []string{"templates/kit/layout.html", "templates/kit/components.html"}
	if strings.HasPrefix(name, "kit/") {
		sources = append(sources, path.Join("templates", name+".html"))
	} else {
		parts, _ := fs.Glob(files, path.Join("templates", s.folder, "part-*.html"))
		sources = append(append(sources, parts...), path.Join("templates", s.folder, name+".html"))
	}
	parsed, err := template.New(name).Funcs(s.kitFuncs()).Funcs(s.funcs).ParseFS(files, sources...)
	if err == nil {
		s.templates.Store(name, parsed)
	}
	return parsed, err
}

// fail shows an error. The text of an unforeseen one goes only to the log.
func (s *site) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() != nil {
		return
	}
	shown := ports.Classify(err)
	if shown.Kind == ports.Internal || shown.Kind == ports.Unavailable {
		s.log.ErrorContext(r.Context(), "console page failed", "page", strings.Replace(r.Pattern, s.root, "/", 1), "error", err)
	}
	if shown.Kind == ports.Internal {
		shown = ports.ErrInternal.Withf("something went wrong").WithHint("the server's log has the cause")
	}
	status := statusOf(shown)
	if s.render(w, r, view{Template: "kit/error", Title: http.StatusText(status), Status: status, Data: shown}) != nil {
		http.Error(w, http.StatusText(status), status)
	}
}

func statusOf(err *ports.Error) int {
	switch err.Kind {
	case ports.Invalid:
		return http.StatusBadRequest
	case ports.NotFound:
		return http.StatusNotFound
	case ports.Conflict:
		return http.StatusConflict
	case ports.Denied:
		return http.StatusForbidden
	case ports.Busy:
		return http.StatusTooManyRequests
	case ports.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// staticVersion changes with the static files, so that browsers may keep them.
var staticVersion = sync.OnceValue(func() string {
	names, _ := fs.Glob(files, "static/*")
	sum := sha256.New()
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:5])
})

// staticTypes spares asking the system, whose table may be wrong.
var staticTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

func serveStatic(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return errNoPage
	}
	if r.URL.Query().Get("v") == staticVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", staticTypes[path.Ext(name)])
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
