package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"time"

	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/agentfiles"
	"github.com/tarnmem/tarn/adapters/llm"
	"github.com/tarnmem/tarn/domain/background"
	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/ports"
)

func extractModule() fx.Option {
	return fx.Provide(extract.NewExtractor, extract.NewConsultant, llm.New, newServeLocal, localTasks(extractionTasks))
}

func extractionTasks(home ports.Home, capturer *capture.Capturer, extractor *extract.Extractor, consultant *extract.Consultant) []background.Task {
	const (
		// Short shares, with pauses between, leave the database to the hooks.
		share = time.Second
		// A conversation that has rested this long is worth a call to the model.
		rest = 10 * time.Minute
	)
	counted := func(work func(context.Context, time.Duration) (int64, error), limit time.Duration) func(context.Context, *slog.Logger) error {
		return func(ctx context.Context, log *slog.Logger) error {
			added, err := work(ctx, limit)
			if added > 0 {
				log.InfoContext(ctx, "extracted", "memories", added)
			}
			return err
		}
	}
	return []background.Task{
		{Name: "capture", Pause: 2 * time.Second, Run: func(ctx context.Context, _ *slog.Logger) error {
			if _, err := capturer.CatchUp(ctx, nil, agentfiles.NewJournal(home), share); !errors.Is(err, capture.ErrBehind) {
				return err
			}
			return nil
		}},
		{Name: "extraction", Pause: time.Second, Run: counted(extractor.Work, share)},
		{Name: "model", Pause: time.Minute, Run: counted(consultant.Work, rest)},
	}
}

func checkModel(model ports.ModelConfig) error {
	switch {
	case model == ports.ModelConfig{}:
		return nil
	case model.DailyCalls < 0:
		return errors.New("extraction.model.daily_calls cannot be negative")
	case model.Provider == ports.ModelClaude || model.Provider == ports.ModelCodex:
		if model.URL != "" || model.APIKeyEnv != "" {
			return errors.New(`extraction.model takes a url and an api_key_env only with the provider "openai"`)
		}
		return nil
	case model.Provider != ports.ModelOpenAI:
		return errors.New(`extraction.model.provider must be "claude", "codex" or "openai"`)
	}
	address, err := url.Parse(model.URL)
	if err != nil || !agentAddress.MatchString(model.URL) || model.Name == "" {
		return errors.New(`extraction.model needs a name, and a url like "https://api.openai.com/v1" without a user or password`)
	}
	if host := address.Hostname(); address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return errors.New("extraction.model.url must use https, unless it is on this machine")
	}
	return nil
}
