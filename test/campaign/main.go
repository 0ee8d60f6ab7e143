// Command campaign runs a whole relay and its devices, breaks them in every way
// that it knows, and then checks tarn's promises.
//
//	go run ./test/campaign --seed 1 --minutes 30
//
// The seed fixes what each actor does, and in which order. It cannot fix how
// they interleave. It needs Debian or Ubuntu, and user namespaces.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/tarnmem/tarn/test/patronitest"
)

type options struct {
	Seed     uint64  `help:"Choose the load and the faults by this number (default: a random one)."`
	Minutes  float64 `default:"30" help:"Keep up the faults for this long."`
	Binary   string  `type:"existingfile" help:"Run this tarn binary instead of building one."`
	Sabotage bool    `help:"Test the checks: damage what each looks at, and fail unless every one notices."`
}

// folderVariable hands the run's folder to the isolated process.
const folderVariable = "TARN_CAMPAIGN_FOLDER"

func main() {
	var chosen options
	kong.Parse(&chosen, kong.Name("campaign"), kong.Description("Break a relay and its devices, then check tarn's promises."))
	if chosen.Seed == 0 {
		chosen.Seed = 1 + rand.Uint64N(1e6)
	}
	if err := run(chosen); err != nil {
		fmt.Fprintf(os.Stderr, "campaign: seed %d: %v\n", chosen.Seed, err)
		os.Exit(1)
	}
}

func run(chosen options) error {
	if os.Getenv(folderVariable) == "" {
		if err := prepare(chosen.Binary); err != nil {
			return errors.Join(err, os.RemoveAll(os.Getenv(folderVariable)))
		}
	}
	folder := os.Getenv(folderVariable)
	if err := patronitest.Isolate(); err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c := newCampaign(chosen, folder)
	if err := errors.Join(c.run(ctx), c.close()); err != nil {
		return fmt.Errorf("%w\nthe logs and the devices' homes are in %s", err, folder)
	}
	return os.RemoveAll(folder)
}

// prepare does what needs the network.
func prepare(binary string) error {
	folder, err := os.MkdirTemp("", "tarn-campaign-")
	if err != nil {
		return err
	}
	if err := os.Setenv(folderVariable, folder); err != nil {
		return err
	}
	const script = `cd "$(go list -m -f '{{.Dir}}')" && test/external/patroni/install &&
		if [ -n "$1" ]; then cp "$1" "$2"; else CGO_ENABLED=0 go build -o "$2" ./cmd/tarn; fi`
	return execute("sh", "-c", script, "sh", binary, filepath.Join(folder, string(tarn)))
}

func execute(program string, args ...string) error {
	command := exec.Command(program, args...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
