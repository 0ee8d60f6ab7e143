package background_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/background"
	"github.com/tarnmem/tarn/ports"
)

func TestAFailingTaskIsRepeatedAndLoggedOnce(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var logged strings.Builder
	runs, ended := 0, false
	background.Run(ctx, []background.Task{
		{Name: "lasting", Run: func(ctx context.Context, _ *slog.Logger) error {
			<-ctx.Done()
			ended = true
			return ctx.Err()
		}},
		{Name: "failing", Run: func(context.Context, *slog.Logger) error {
			if runs++; runs == 4 {
				stop()
			}
			return errors.New("disk full")
		}},
	}, ports.SystemClock{}, slog.New(slog.NewTextHandler(&logged, nil)))
	if !ended || strings.Count(logged.String(), "\n") != 1 || !strings.Contains(logged.String(), `task=failing error="disk full"`) {
		t.Errorf("ended %t, logged %s", ended, logged.String())
	}
}
