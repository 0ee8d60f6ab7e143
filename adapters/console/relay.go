package console

import (
	"context"
	"encoding"
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/tarnmem/tarn/domain/job"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/ports"
)

const (
	relayRoot = "/ui/"
	// actionPatience leaves time for an answer within the server's own limit.
	actionPatience = 15 * time.Second

	// The seconds between refreshes.
	refreshLive = 1
	refreshIdle = 10
)

var errCursor = ports.NewError(ports.Invalid, "cursor_invalid", "this address names no page of the list", "start again from the menu")

// Relay is what the relay's console shows and acts on. None of it has a pool's key.
type Relay struct {
	View      oversight.Relay
	SignIns   *operator.SignIns
	Grants    *pool.Grants
	Mover     *move.Mover
	Handlers  job.Handlers
	Node      ports.NodeName // the answering process
	PublicURL string         // or "" if devices reach the relay where the browser does
	Log       *slog.Logger
}

// Mount serves the console at /ui/, and passes every other request on.
func (c Relay) Mount(rest http.Handler) http.Handler {
	console := c.site().handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; strings.HasPrefix(path, relayRoot) || path == relayRoot[:len(relayRoot)-1] {
			console.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}

func (c Relay) site() *site {
	s := &site{
		name: "relay", root: relayRoot, folder: "relay", sessions: c.SignIns, clock: c.View.Clock, log: c.Log,
		nav: []navItem{
			{"Overview", "", "home"},
			{"Teams", "teams", "people"},
			{"Grants", "grants", "key"},
			{"Shards", "shards", "grid"},
			{"Moves", "moves", "move"},
			{"Nodes", "nodes", "server"},
			{"Jobs", "jobs", "list"},
			{"Replication", "replication", "database"},
			{"Backups", "backups", "archive"},
		},
		signIn: signInForm{
			Field:   "Operator token",
			Help:    "The token is in relay-operator-token, where the relay first started. Or get a link on any machine that has the relay's configuration:",
			Command: "tarn operator link",
		},
		funcs: template.FuncMap{
			"tone": toneOf, "latency": latency, "shortID": shortPoolID, "deed": deedOf,
			"lag":  func(bytes *int64) int64 { return *bytes },
			"node": func() ports.NodeName { return c.Node },
		},
	}
	// Opening a link only shows a button, so that a chat's preview does not spend it.
	s.mux.Handle("GET "+relayRoot+"enter", s.answer(func(w http.ResponseWriter, r *http.Request) error {
		return s.render(w, r, view{Template: "enter", Title: "Sign in", Data: r.FormValue("link")})
	}))
	s.page("{$}", c.overview)
	s.page("teams", c.teams)
	s.page("teams/{pool}", c.team)
	s.page("grants", c.grants)
	s.page("shards", c.shards)
	s.page("moves", c.moves)
	s.page("nodes", c.nodes)
	s.page("jobs", c.jobs)
	s.page("replication", c.replication)
	s.page("backups", c.backups)
	s.action("grants", bounded(c.issueGrant))
	s.action("grants/revoke", bounded(c.revokeGrant))
	s.action("teams/{pool}/move", bounded(c.startMove))
	s.action("moves/{move}/cancel", bounded(c.cancelMove))
	s.action("moves/{move}/resume", bounded(c.resumeMove))
	s.action("jobs/retry", bounded(c.retryJob))
	s.action("jobs/drop", bounded(c.dropJob))
	return s
}

func bounded(do func(*http.Request) (outcome, error)) func(*http.Request) (outcome, error) {
	return func(r *http.Request) (outcome, error) {
		ctx, cancel := context.WithTimeout(r.Context(), actionPatience)
		defer cancel()
		return do(r.WithContext(ctx))
	}
}

// readCursor leaves into as it is if the query has no such parameter.
func readCursor(r *http.Request, parameter string, into encoding.TextUnmarshaler) error {
	if text := r.FormValue(parameter); text != "" && into.UnmarshalText([]byte(text)) != nil {
		return errCursor
	}
	return nil
}
