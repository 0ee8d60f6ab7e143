package cli

import (
	"context"
	"log/slog"
	"net"

	"github.com/tarnmem/tarn/ports"
)

// A ServeLocal runs the instance's background tasks until ctx ends. It calls
// listening once, when its address answers.
type ServeLocal func(ctx context.Context, listen string, log *slog.Logger, listening func(url string) error) error

type serveLocalCommand struct {
	Listen   string     `default:"127.0.0.1:7421" placeholder:"ADDR" help:"Loopback address to listen on (default 127.0.0.1:7421)."`
	LogLevel slog.Level `default:"info" help:"debug, info, warn or error."`
}

func (c *serveLocalCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, serve ServeLocal, left LeftBehind) error {
	if err := checkLoopback(c.Listen); err != nil {
		return err
	}
	log, announced := terminal.logger(c.LogLevel), false
	if problem := left(ctx); problem != nil {
		log.WarnContext(ctx, "data may have been left behind", "error", problem, "hint", ports.Classify(problem).Hint)
	}
	err := serve(ctx, c.Listen, log, func(url string) error {
		announced = true
		banner := struct {
			URL      string            `json:"url"`
			Database ports.DatabaseURL `json:"database"`
		}{url, config.Database.Local.URL}
		return terminal.print(banner, func(p *page) {
			p.linef("Instance listening on %s", banner.URL)
			p.linef("Database: %s", banner.Database)
			p.next("To open its console, in another terminal:", "tarn console")
		})
	})
	if err != nil && announced {
		return printedResult{err}
	}
	return err
}

func checkLoopback(address string) error {
	if host, _, _ := net.SplitHostPort(address); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return ports.ErrUsage.Withf("%.60q is not a loopback address with a port", address).WithHint("give one like 127.0.0.1:7421")
	}
	return nil
}
