package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"strings"
)

type consoleSuite struct {
	Only string `enum:"both,instance,relay" default:"both" help:"Measure only this console: instance or relay."`
}

func (s consoleSuite) Run(ctx context.Context, h *harness) (err error) {
	if s.Only != "relay" {
		err = h.raceInstancePages(ctx)
	}
	if err == nil && s.Only != "instance" {
		err = h.raceRelayPages(ctx)
	}
	return err
}

// A visitor is signed in to a console.
type visitor struct {
	client *http.Client
	root   string
}

func newVisitor() visitor {
	jar, _ := cookiejar.New(nil) // it has no options to refuse
	return visitor{client: &http.Client{Jar: jar}}
}

// A consolePage is an address below a console's root, and something that it must say.
type consolePage struct{ name, path, says string }

// get returns where the page was found in the end.
func (v visitor) get(ctx context.Context, page consolePage) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.root+page.path, nil)
	if err != nil {
		return "", err
	}
	response, err := v.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), page.says)) {
		err = fmt.Errorf("%s, without %q:\n%s", response.Status, page.says, body)
	}
	return response.Request.URL.String(), err
}

// racePages times each page on a large store and a small one.
func (h *harness) racePages(ctx context.Context, large, small visitor, pages []consolePage) error {
	var entrants []entrant
	for _, page := range pages {
		visit := func(size string, v visitor) entrant {
			return entrant{page.name + size, func(int) (*exec.Cmd, error) {
				_, err := v.get(ctx, page)
				return nil, err
			}}
		}
		entrants = append(entrants, visit("_large", large), visit("_small", small))
	}
	if err := h.race(entrants...); err != nil {
		return err
	}
	for _, page := range pages {
		h.report.conclude(page.name+"_large_vs_small", h.report.quotient(latencyP50, page.name+"_large", page.name+"_small"), atMost(2))
	}
	return nil
}

func (h *harness) raceInstancePages(ctx context.Context) error {
	progress("storing %d memories", largeStore)
	notes, err := h.goNotes(ctx, largeStore)
	if err != nil {
		return err
	}
	// The small store is a sample of the large, and both have a project with one old memory.
	var sample []note
	for i := range smallStore {
		sample = append(sample, notes[i*(largeStore/smallStore)+i%10]) // of every kind
	}
	large, id, err := h.serveConsole(ctx, notes)
	if err != nil {
		return err
	}
	small, _, err := h.serveConsole(ctx, sample)
	if err != nil {
		return err
	}
	const found, project = `class="text"`, "project=example.com/acme/shop"
	search := func(name, query string) consolePage {
		return consolePage{"search_" + name, "?q=" + url.QueryEscape(query), found}
	}
	return h.racePages(ctx, large, small, []consolePage{
		{"newest", "", found},
		search("word", "function"), search("words", "returns error value"), search("prefix", "a*"), search("typing", "the con"),
		search("question", "Why does the type check fail when we change the size of a register?"),
		{"search_in_project", "?q=function&kind=fact&" + project, found},
		{"search_none", "?q=function&state=superseded", "No memory matches"},
		{"timeline", "timeline?events=1", found},
		{"timeline_around", "timeline?around=2024-06-01&" + project, found},
		{"timeline_none", "timeline?state=resolved", "Nothing happened"},
		{"timeline_rare_project", "timeline?project=rare", found},
		{"memory", "memories/" + id, "History"},
		{"new", "new", "Remember"},
		{"briefing", "briefing?" + project, "tarn-memory"},
		{"pools", "pools", "Pools"},
		{"health", "health", "Active memories"},
		{"database", "database", "SQLite"},
		{"comparison", "comparison", "Recall comparison"},
	})
}

// serveConsole also returns the ID of a memory that every such store has.
func (h *harness) serveConsole(ctx context.Context, notes []note) (v visitor, id string, _ error) {
	dev, err := h.newDeveloper(ctx, notes)
	if err != nil {
		return v, "", err
	}
	rare := jsonLines(map[string]string{"text": "A zebra stands alone", "project": "rare", "time": "2020-01-01"})
	var page struct{ Results []struct{ ID string } }
	if err := errors.Join(dev.ask(ctx, new(struct{}), rare, "import", "-"), dev.ask(ctx, &page, nil, "recall", "search", "--all-projects", `"zebra stands alone"`)); err != nil || len(page.Results) == 0 {
		return v, "", errors.Join(errors.New("cannot store a rare project"), err)
	}
	v, _, err = h.serveLocal(ctx, dev)
	return v, page.Results[0].ID, err
}

func (h *harness) serveLocal(ctx context.Context, dev developer) (v visitor, server *process, err error) {
	if server, err = h.newProcess("console"); err != nil {
		return v, nil, err
	}
	var link struct{ URL string }
	if err := server.start(ctx, dev.command(context.WithoutCancel(ctx), nil, "serve", "local", "--listen", server.address), func() error {
		return dev.ask(ctx, &link, nil, "console")
	}); err != nil {
		return v, server, err
	}
	v = newVisitor()
	v.root, err = v.get(ctx, consolePage{path: link.URL, says: "Sign out"})
	return v, server, err
}
