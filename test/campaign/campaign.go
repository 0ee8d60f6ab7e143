package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/test/patronitest"
)

const (
	tarn patronitest.Program = "tarn"
	// patience bounds every wait, on a machine that may be very busy.
	patience = 10 * time.Minute
)

// A campaign is one run.
type campaign struct {
	options
	*report
	began    time.Time
	folder   string // what a failure leaves
	live     disk   // holds every process's files
	cleanups []func() error

	clusters  []*cluster
	relays    []*relay
	front     *front
	operator  *home
	archivist *home // takes backups by hand
	pools     []*pool
	seats     [seatCount]atomic.Pointer[device]
	gauges    gauges

	stormy atomic.Bool // commands meet with mishaps
	usual  durations
}

func newCampaign(chosen options, folder string) *campaign {
	return &campaign{options: chosen, began: time.Now(), folder: folder, report: newReport()}
}

func (c *campaign) run(ctx context.Context) (err error) {
	c.notef("seed %d, for %g minutes, in %s", c.Seed, c.Minutes, c.folder)
	defer func() {
		if c.summarize(); err == nil {
			err = c.verdict(c.Sabotage)
		}
		if err != nil {
			err = errors.Join(err, c.keepFiles())
		}
	}()
	for _, phase := range []func(context.Context) error{c.mountLive, c.startClusters, c.startRelays, c.startDevices, c.takeBaseline, c.storm, c.converge} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	if c.Sabotage {
		if err := c.sabotage(ctx); err != nil {
			return err
		}
	}
	c.notef("checking")
	return errors.Join(c.checkGrowth(ctx), c.checkMemories(ctx), c.checkSequences(ctx), c.checkReplays(ctx), c.checkBackups(ctx), c.checkLogs())
}

// An actor takes one step, and leaves nothing broken when it returns.
type actor struct {
	name string
	rest time.Duration // between steps, on average
	step func(context.Context, dice) error
}

// storm runs every actor until the time is up, and lets each finish its step.
func (c *campaign) storm(ctx context.Context) error {
	actors := []actor{
		{"databases", 20 * time.Second, c.databaseFaults()},
		{"relays", 20 * time.Second, c.relayFaults()},
		{"devices", 10 * time.Second, c.deviceFaults()},
		{"mover", 5 * time.Second, c.move},
		{"backups", 30 * time.Second, c.backUp},
		{"gauges", 30 * time.Second, c.sample},
	}
	for seat := range seatCount {
		actors = append(actors, actor{fmt.Sprint("seat ", seat), 8 * time.Second, func(ctx context.Context, d dice) error { return c.work(ctx, d, seat) }})
	}
	group, ctx := errgroup.WithContext(ctx)
	raging, calm := context.WithTimeout(ctx, time.Duration(c.Minutes*float64(time.Minute)))
	defer calm()
	c.notef("the faults begin")
	c.stormy.Store(true)
	group.Go(func() error {
		<-raging.Done()
		c.stormy.Store(false)
		c.notef("healing")
		return nil
	})
	for _, a := range actors {
		group.Go(func() error {
			for d := c.dice(a.name); sleep(raging, d.around(a.rest)); {
				// A step's own dice keep its retries from changing the later steps.
				if err := a.step(ctx, d.fork()); err != nil {
					return fmt.Errorf("%s: %w", a.name, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *campaign) mountLive(context.Context) (err error) {
	if c.live, err = mountDisk(filepath.Join(c.folder, "live")); err != nil {
		return err
	}
	c.onClose(func() error {
		return errors.Join(execute("umount", "--lazy", string(c.live)), os.Remove(string(c.live)))
	})
	log, err := os.Create(filepath.Join(c.folder, "campaign.log"))
	if err == nil {
		c.details.SetOutput(log)
	}
	return err
}

func (c *campaign) path(names ...string) string {
	return filepath.Join(string(c.live), filepath.Join(names...))
}

func (c *campaign) binary() string { return filepath.Join(c.folder, string(tarn)) }

// keepFiles copies all but the servers' data out of memory.
func (c *campaign) keepFiles() error {
	return execute("sh", "-c", `cd "$1" && cp -r --parents homes clusters/*/files "$2"`, "sh", string(c.live), c.folder)
}

func (c *campaign) onClose(cleanup func() error) { c.cleanups = append(c.cleanups, cleanup) }

func (c *campaign) close() (err error) {
	for _, cleanup := range slices.Backward(c.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// dice belong to one goroutine.
type dice struct{ *rand.Rand }

func (c *campaign) dice(name string) dice {
	stream := fnv.New64()
	_, _ = stream.Write([]byte(name))
	return dice{rand.New(rand.NewPCG(c.Seed, stream.Sum64()))}
}

func (d dice) fork() dice { return dice{rand.New(rand.NewPCG(d.Uint64(), d.Uint64()))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) around(mean time.Duration) time.Duration {
	return time.Duration((0.25 + 1.5*d.Float64()) * float64(mean))
}

func pick[T any](d dice, among []T) T { return among[d.IntN(len(among))] }

// deck deals every card before it repeats one.
func deck[T any](cards []T) func(dice) T {
	var left []int
	return func(d dice) T {
		if len(left) == 0 {
			left = d.Perm(len(cards))
		}
		card := cards[left[0]]
		left = left[1:]
		return card
	}
}

func sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await repeats an attempt until it succeeds, slowly enough to spare the machine.
func await(ctx context.Context, attempt func() error) error {
	for began := time.Now(); ; {
		err := attempt()
		if err == nil || time.Since(began) > patience || !sleep(ctx, min(time.Second/2+time.Since(began)/4, 5*time.Second)) {
			return err
		}
	}
}

// unless returns an error if a condition does not hold.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}
