package console

import (
	"context"
	"crypto/rand"
	"html/template"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/checkup"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

// Instance is the console of one device: its memories, pools and health.
type Instance struct {
	Searcher   *recall.Searcher
	Comparison *recall.Comparison
	Reader     *memory.Reader
	Keeper     *memory.Keeper
	Briefer    *briefing.Briefer
	Device     *replica.Device
	Examiner   checkup.Examiner
	Schema     func(context.Context) (migrate.Status, error)
	Self       ports.Self
	Clock      ports.Clock
}

// Handler serves the console to the browsers that come with a link of the pass.
//
// A browser sends a cookie of 127.0.0.1 to every port there, and so to other
// programs and other users. The pages therefore lie below a secret path, to which
// their cookie is confined. The rest of the address only tells how to sign in.
func (c Instance) Handler(pass Pass, log *slog.Logger) http.Handler {
	form := signInForm{Help: "Run this in a terminal. It opens the console with a link that works once.", Command: "tarn console"}
	door := &site{name: "memory", root: "/", signIn: form, sessions: noSessions{}, clock: c.Clock, log: log}
	pages := &site{
		name: "memory", root: "/" + strings.ToLower(rand.Text()) + "/", folder: "instance", carried: "project",
		nav: []navItem{
			{"Search", "", "search"}, {"Timeline", "timeline", "clock"}, {"Briefing", "briefing", "page"}, {"Pools", "pools", "people"},
			{"Health", "health", "pulse"}, {"Database", "database", "database"}, {"Comparison", "comparison", "compare"},
		},
		funcs: template.FuncMap{
			"kinds": ports.MemoryKinds, "roles": offeredRoles,
			"gist": recall.Gist, "excerpt": recall.Excerpt, "eventName": recall.EventName,
		},
		signIn: form, sessions: newPassSessions(pass, c.Clock), clock: c.Clock, log: log,
	}
	c.route(pages)
	door.mux.Handle(pages.root, pages.handler())
	door.mux.Handle("GET "+linkPath, door.answer(func(w http.ResponseWriter, r *http.Request) error {
		// Or else any page's images could use up the attempts.
		if purpose := r.Header.Get("Sec-Fetch-Dest"); purpose != "" && purpose != "document" {
			return errCrossOrigin
		}
		return door.admit(w, r, r.URL.Query().Get("code"), pages)
	}))
	return onlyLoopback(door.handler())
}

func (c Instance) route(s *site) {
	s.page("{$}", c.search)
	s.page("timeline", c.timeline)
	s.page("new", c.newMemory)
	s.action("new", c.remember)
	s.page("memories/{id}", c.memory)
	s.action("memories/{id}/correct", c.correct)
	s.action("memories/{id}/share", c.share)
	s.action("memories/{id}/resolve", changeMemory(c.Keeper.Resolve))
	s.action("memories/{id}/reopen", changeMemory(c.Keeper.Reopen))
	s.action("memories/{id}/forget", changeMemory(c.Keeper.Forget))
	s.page("briefing", c.briefing)
	s.page("pools", c.pools)
	s.page("pools/{pool}", c.pool)
	s.action("pools/{pool}/invite", c.invite)
	s.action("pools/{pool}/revoke", c.revoke)
	s.action("pools/{pool}/role", c.setRole)
	s.page("health", c.health)
	s.page("database", c.database)
	s.page("comparison", c.comparison)
	s.action("comparison/switch", c.switchComparison)
	s.action("comparison/judge", c.judge)
}

// onlyLoopback refuses a site that has pointed its own name at this machine, and
// whatever another origin asks for. Any port will do, for a tunnel's sake.
func onlyLoopback(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		address, _ := netip.ParseAddr(host)
		origin := r.Header.Get("Origin")
		if !address.IsLoopback() && !strings.EqualFold(host, "localhost") || origin != "" && origin != "http://"+r.Host {
			http.Error(w, "This console answers only its own pages, on a loopback address. Run `tarn console`.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
