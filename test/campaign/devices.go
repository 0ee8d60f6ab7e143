package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// The device in each of the first seats owns a pool, and stays. The others join
// two pools, and give their seat to a new device once they are out of both.
const (
	seatCount = 20
	poolCount = 4
	// liveCount of the owners also run `serve local`.
	liveCount = 2
)

// A pool knows which memories its members must hold.
type pool struct {
	id    ports.PoolID
	name  string
	owner *device

	mu  sync.Mutex
	due []string // by label
}

// A device is changed only by its seat's actor.
type device struct {
	*home
	pools, former []*pool
	written       int
	// unsent are acknowledged by `remember`, and lost if the device is removed before it syncs.
	unsent  map[*pool][]string
	serving *instance // changed only by the actor of the devices' faults
}

func (c *campaign) startDevices(ctx context.Context) error {
	d := c.dice("founding")
	for seat := range poolCount {
		owner, err := c.newDevice(seat)
		if err != nil {
			return err
		}
		var grant struct{ Code string }
		if err := c.operator.insist(ctx, d, call{verb: "grant issue", result: &grant}); err != nil {
			return err
		}
		p := &pool{name: fmt.Sprint("pool-", seat+1), owner: owner}
		var created struct{ ID ports.PoolID }
		if err := owner.insist(ctx, d, call{verb: "pool create", args: []string{p.name, "--relay", c.front.server.URL, "--grant", grant.Code, "--name", owner.name}, result: &created}); err != nil {
			return err
		}
		p.id, owner.pools, c.pools = created.ID, []*pool{p}, append(c.pools, p)
		if seat < liveCount {
			if err := owner.serve(); err != nil {
				return err
			}
			c.onClose(owner.stopServing)
		}
	}
	var group errgroup.Group
	group.SetLimit(4)
	for seat := poolCount; seat < seatCount; seat++ {
		own := d.fork()
		group.Go(func() error { return c.seatNewcomer(ctx, own, seat) })
	}
	return group.Wait()
}

func (c *campaign) newDevice(seat int) (*device, error) {
	event := fmt.Sprint("device-", seat+1)
	earlier, _ := filepath.Glob(c.path("homes", event+".*"))
	h, err := c.newHome(fmt.Sprint(event, ".", len(earlier)+1), 12)
	v := &device{home: h, unsent: map[*pool][]string{}}
	c.seats[seat].Store(v)
	return v, err
}

func (c *campaign) seatNewcomer(ctx context.Context, d dice, seat int) error {
	v, err := c.newDevice(seat)
	for _, i := range d.Perm(poolCount)[:2] {
		if err == nil {
			err = v.join(ctx, d, c.pools[i])
		}
	}
	return err
}

// work is one step of a seat.
func (c *campaign) work(ctx context.Context, d dice, seat int) error {
	v := c.seats[seat].Load()
	if len(v.pools) == 0 {
		// Its files would only take up memory.
		return errors.Join(os.Remove(v.databaseFile()), c.seatNewcomer(ctx, d, seat))
	}
	p := pick(d, v.pools)
	switch roll := d.IntN(100); {
	case roll < 2 && seat >= poolCount:
		return v.leave(ctx, d, p)
	case roll < 4 && seat >= poolCount:
		return v.beRemoved(ctx, d, p)
	case roll < 5:
		_ = v.try(ctx, d, call{verb: "pool rotate", args: []string{p.name}})
	case roll < 15: // overlapping syncs
		var other sync.WaitGroup
		own := d.fork()
		other.Go(func() { _ = v.try(ctx, own, call{verb: "sync"}) })
		v.remember(ctx, d, p)
		_ = v.sync(ctx, d)
		other.Wait()
	case roll < 50:
		v.remember(ctx, d, p)
	default:
		v.remember(ctx, d, p)
		_ = v.sync(ctx, d)
	}
	return nil
}

// A memory's text begins with its label, which begins with its pool's name.
func labelOf(text string) (label, poolName string) {
	label, _, _ = strings.Cut(text, " ")
	poolName, _, _ = strings.Cut(label, "/")
	return label, poolName
}

func (v *device) remember(ctx context.Context, d dice, p *pool) {
	v.written++
	v.count(memoriesBegun)
	label, words := fmt.Sprint(p.name, "/", v.name, "/", v.written), 5+d.IntN(40)
	if d.chance(2) {
		words = 3000
	}
	text := []byte(label)
	for range words {
		text = fmt.Appendf(text, " w%x", d.IntN(5000))
	}
	if v.try(ctx, d, call{verb: "remember", args: []string{"-", "--pool", p.name}, input: string(text)}) == nil {
		v.unsent[p] = append(v.unsent[p], label)
	}
}

func (v *device) sync(ctx context.Context, d dice, expected ...ports.Code) error {
	err := v.try(ctx, d, call{verb: "sync", expected: expected})
	if err == nil {
		for _, p := range v.pools {
			v.delivered(p)
		}
	}
	return err
}

func (v *device) delivered(p *pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = append(p.due, v.unsent[p]...)
	delete(v.unsent, p)
}

func (v *device) join(ctx context.Context, d dice, p *pool) error {
	var invitation struct{ Code string }
	if err := p.owner.insist(ctx, d, call{verb: "pool invite", args: []string{p.name, "--no-wait"}, result: &invitation}); err != nil {
		return err
	}
	claim := call{verb: "pool join", args: []string{invitation.Code, "--no-wait", "--name", v.name}}
	if err := v.insist(ctx, d, claim); err != nil {
		return err
	}
	if err := p.owner.insist(ctx, d, call{verb: "sync"}); err != nil {
		return err
	}
	v.pools = append(v.pools, p)
	v.count("members: joined")
	return v.insist(ctx, d, call{verb: "sync"})
}

func (v *device) leave(ctx context.Context, d dice, p *pool) error {
	v.remember(ctx, d, p)
	err := v.drop(ctx, d, p)
	v.delivered(p)
	v.count("members: left")
	return err
}

// beRemoved has the device write while the owner removes it.
func (v *device) beRemoved(ctx context.Context, d dice, p *pool) error {
	var removal errgroup.Group
	own := d.fork()
	removal.Go(func() error {
		return p.owner.insist(ctx, own, call{verb: "pool remove", args: []string{p.name, v.name}})
	})
	refusals := []ports.Code{wire.ErrSuspended.Code, wire.ErrRemoved.Code}
	v.remember(ctx, d, p)
	_ = v.sync(ctx, d, refusals...)
	if err := removal.Wait(); err != nil {
		return err
	}
	if err := await(ctx, func() error {
		err := v.try(ctx, d, call{verb: "sync", expected: refusals})
		v.require(confined, err != nil, "%s still syncs after its removal from %s", v.name, p.name)
		return unless(err == nil || errors.Is(err, wire.ErrRemoved), "has not learnt of its removal: %w", err)
	}); err != nil {
		return err
	}
	delete(v.unsent, p)
	v.count("members: removed")
	return v.drop(ctx, d, p)
}

// drop may find that a killed attempt has done the work.
func (v *device) drop(ctx context.Context, d dice, p *pool) error {
	v.pools, v.former = slices.DeleteFunc(v.pools, func(other *pool) bool { return other == p }), append(v.former, p)
	return v.insist(ctx, d, call{verb: "pool leave", args: []string{p.name}, expected: []ports.Code{"pool_unknown"}})
}

func (v *device) databaseFile() string { return filepath.Join(string(v.disk), "tarn.db") }

func (v *device) serve() error {
	log, err := os.OpenFile(filepath.Join(string(v.disk), "tarn.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, stop := context.WithCancel(context.Background())
	command, ended := v.command(ctx, "serve", "local", "--listen", "127.0.0.1:0"), make(chan struct{})
	command.Stderr = log
	if err := command.Start(); err != nil {
		stop()
		return err
	}
	go func() {
		defer close(ended)
		_ = command.Wait()
		v.require(orderly, ctx.Err() != nil, "`serve local` of %s has ended by itself: %s", v.name, command.ProcessState)
	}()
	v.serving = &instance{command.Process, stop, ended}
	return nil
}

// An instance is a running `serve local`.
type instance struct {
	*os.Process
	stop  func()
	ended <-chan struct{}
}

func (v *device) stopServing() error {
	v.serving.stop()
	<-v.serving.ended
	return nil
}

func (c *campaign) devices() (all []*device) {
	for seat := range seatCount {
		all = append(all, c.seats[seat].Load())
	}
	return all
}

// converge waits for the last moves, then has every device send, and then receive.
func (c *campaign) converge(ctx context.Context) error {
	d := c.dice("converge")
	if err := c.awaitMoves(ctx, d); err != nil {
		return err
	}
	for _, v := range slices.Concat(c.devices(), c.devices()) {
		if err := await(ctx, func() error { return v.sync(ctx, d) }); err != nil {
			return err
		}
	}
	return nil
}
