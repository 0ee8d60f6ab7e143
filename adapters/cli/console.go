package cli

import (
	"context"
	"errors"
	"html"
	"log/slog"
	"reflect"
	"strings"
	"time"

	"github.com/pkg/browser"

	"github.com/tarnmem/tarn/ports"
)

// ErrNotServing says that there is no console to link to.
var ErrNotServing = ports.NewError(ports.NotFound, "not_serving", "`tarn serve local` is not running",
	"start it, or run `tarn console` in a terminal, where it serves by itself")

// A ConsoleLink returns an address that signs one browser in, or [ErrNotServing].
type ConsoleLink func() (url string, expires time.Time, err error)

// A Runner calls a function as it would a command's Run method.
type Runner func(ctx context.Context, command reflect.Value) error

type consoleCommand struct {
	NoOpen bool `help:"Only print the link."`
}

// Run opens no database unless it has to serve.
func (c consoleCommand) Run(ctx context.Context, terminal *Terminal, link ConsoleLink, run Runner) error {
	attended := isTerminal(terminal.Stdout) && !terminal.JSON
	err := c.show(terminal, link, attended)
	if !errors.Is(err, ErrNotServing) || !attended {
		return err
	}
	return run(ctx, reflect.ValueOf(func(ctx context.Context, serve ServeLocal) error {
		return serve(ctx, "127.0.0.1:0", terminal.logger(slog.LevelWarn), func(string) error {
			terminal.notef("`tarn serve local` was not running, so this command serves until you press Ctrl-C.\n")
			return c.show(terminal, link, attended)
		})
	}))
}

func (c consoleCommand) show(terminal *Terminal, link ConsoleLink, attended bool) error {
	url, expires, err := link()
	if err != nil {
		return err
	}
	shown := struct {
		URL       string    `json:"url"`
		ExpiresAt time.Time `json:"expires_at"`
	}{url, expires.UTC().Truncate(time.Second)}
	if err := terminal.print(shown, func(p *page) {
		p.linef("This link signs one browser in to the console, until %s:\n  %s", expires.Local().Format("15:04"), url)
	}); err != nil || c.NoOpen || !attended {
		return err
	}
	openBrowser(terminal, url)
	return nil
}

// openBrowser waits only briefly: an opener may last as long as its browser. It is
// given an owner-only page that leads on, since other users can read its arguments.
func openBrowser(terminal *Terminal, url string) {
	browser.Stdout, browser.Stderr = nil, nil // silences the opener
	opened := make(chan error, 1)
	page := `<!doctype html><meta http-equiv="refresh" content="0; url=` + html.EscapeString(url) + `">`
	go func() { opened <- browser.OpenReader(strings.NewReader(page)) }()
	select {
	case err := <-opened:
		if err != nil {
			terminal.notef("No browser could be opened. Paste the link into one on this machine.")
		}
	case <-time.After(time.Second):
	}
}
