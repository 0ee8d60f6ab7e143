package app

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/natefinch/atomic"
	"go.uber.org/fx"

	"github.com/tarnmem/tarn/adapters/cli"
	"github.com/tarnmem/tarn/adapters/console"
	"github.com/tarnmem/tarn/adapters/process"
	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/checkup"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/migrate"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

var errPass = ports.NewError(ports.Invalid, "console_pass_unusable", "", "check the folder's permissions, and start `tarn serve local` again")

func consoleModule() fx.Option {
	return fx.Provide(newInstanceConsole, newConsoleLink, newRunner)
}

func newInstanceConsole(
	searcher *recall.Searcher, comparison *recall.Comparison, reader *memory.Reader, keeper *memory.Keeper, briefer *briefing.Briefer,
	device *replica.Device, examiner checkup.Examiner, opener migrate.Opener, self ports.Self, clock ports.Clock,
) console.Instance {
	return console.Instance{
		Searcher: searcher, Comparison: comparison, Reader: reader, Keeper: keeper, Briefer: briefer, Device: device, Examiner: examiner,
		Schema: opener.MigratorOf(migrate.LocalTarget(examiner.Config.Database.Local), examiner.Database).Status, Self: self, Clock: clock,
	}
}

func newRunner(terminal *cli.Terminal) cli.Runner {
	return func(ctx context.Context, command reflect.Value) error { return run(ctx, command, terminal) }
}

func passPath(home ports.Home) string { return filepath.Join(home.DataDir, "console.json") }

// writePass leaves the pass where only this user can read it.
func writePass(home ports.Home, pass console.Pass) error {
	content, err := json.Marshal(pass)
	if err != nil {
		return err
	}
	_ = os.Remove(passPath(home)) // or else the new file would take its mode
	if err := atomic.WriteFile(passPath(home), bytes.NewReader(content)); err != nil {
		return errPass.Withf("cannot write %s", passPath(home)).Wrap(err)
	}
	return nil
}

func newConsoleLink(home ports.Home, clock ports.Clock) cli.ConsoleLink {
	return func() (string, time.Time, error) {
		content, err := os.ReadFile(passPath(home))
		// A process that was killed leaves its pass behind, but not its lock.
		if errors.Is(err, fs.ErrNotExist) || !process.NewJob(home, "serve").Taken() {
			return "", time.Time{}, cli.ErrNotServing
		}
		var pass console.Pass
		if err == nil {
			err = json.Unmarshal(content, &pass)
		}
		if err != nil {
			return "", time.Time{}, errPass.Withf("cannot read %s", passPath(home)).Wrap(err)
		}
		now := clock.Now()
		return pass.Link(now), now.Add(console.LinkLifetime), nil
	}
}
