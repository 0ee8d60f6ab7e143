package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/test/patronitest"
)

// A fault is done to a victim, and undone.
type fault[Victim any] struct {
	name         string
	strike, mend func(Victim) error
}

func inflict[Victim any](ctx context.Context, c *campaign, f fault[Victim], victim Victim, name string, span time.Duration) error {
	c.notef("fault: %s: %s, for %s", name, f.name, span.Round(time.Second))
	c.count("fault: " + f.name)
	if err := f.strike(victim); err != nil {
		return err
	}
	sleep(ctx, span)
	if f.mend == nil {
		return nil
	}
	return f.mend(victim)
}

// settled is a cluster as it was before a fault.
type settled struct {
	*cluster
	patronitest.Roles
}

func nodeFaults(role string, of func(settled) *patronitest.Node) []fault[settled] {
	thaw := func(s settled) error { return of(s).Thaw() }
	reconnect := func(s settled) error { return of(s).Reconnect() }
	return []fault[settled]{
		{role + "'s PostgreSQL is killed", func(s settled) error { return of(s).Kill(patronitest.Postgres) }, nil},
		{role + "'s PostgreSQL is frozen", func(s settled) error { return of(s).Freeze(patronitest.Postgres) }, thaw},
		{role + "'s machine is killed", func(s settled) error { return of(s).Kill() }, func(s settled) error { return of(s).Start(patronitest.Etcd, patronitest.Patroni) }},
		{role + "'s machine is frozen", func(s settled) error { return of(s).Freeze() }, thaw},
		{role + " is cut off", func(s settled) error { return of(s).CutOff() }, reconnect},
		{role + "'s disk is full", func(s settled) error { return disk(of(s).DataDir()).fill(0) }, func(s settled) error { return disk(of(s).DataDir()).free() }},
	}
}

func (s settled) everyNode(do func(*patronitest.Node) error) (err error) {
	for _, n := range s.Nodes {
		err = errors.Join(err, do(n))
	}
	return err
}

func (c *campaign) databaseFaults() func(context.Context, dice) error {
	faults := append(nodeFaults("the primary", func(s settled) *patronitest.Node { return s.Leader }),
		nodeFaults("the synchronous standby", func(s settled) *patronitest.Node { return s.Synchronous })...)
	deal := deck(append(faults, []fault[settled]{
		{"the primary is switched over", func(s settled) error {
			_ = s.Switchover(context.Background()) // Patroni may stop waiting for it on a slow machine
			return nil
		}, nil},
		{"the primary's Patroni is killed", func(s settled) error { return s.Leader.Kill(patronitest.Patroni) }, func(s settled) error { return s.Leader.Start(patronitest.Patroni) }},
		{
			"the primary is cut off from its peers, with its Patroni frozen",
			func(s settled) error {
				return errors.Join(s.Leader.Freeze(patronitest.Patroni), s.Leader.CutOff(s.Others(s.Leader)...))
			},
			func(s settled) error { return errors.Join(s.Leader.Reconnect(), s.Leader.Thaw()) },
		},
		{"the primary is killed with commits that no standby has", func(s settled) error {
			err := s.Leader.FreezeSenders()
			time.Sleep(4 * time.Second)
			return errors.Join(err, s.Leader.Kill(patronitest.Postgres))
		}, nil},
		{
			"every etcd is killed",
			func(s settled) error {
				return s.everyNode(func(n *patronitest.Node) error { return n.Kill(patronitest.Etcd) })
			},
			func(s settled) error {
				return s.everyNode(func(n *patronitest.Node) error { return n.Start(patronitest.Etcd) })
			},
		},
		{"the primary's etcd is frozen", func(s settled) error { return s.Leader.Freeze(patronitest.Etcd) }, func(s settled) error { return s.Leader.Thaw() }},
	}...))
	return func(ctx context.Context, d dice) error {
		began, victims := time.Now(), []*cluster{pick(d, c.clusters)}
		if d.chance(25) {
			victims = c.clusters
		}
		var group errgroup.Group
		for _, victim := range victims {
			// Patroni's lease lasts 20 s, so some faults end before a failover and some after.
			f, span := deal(d), d.around(22*time.Second)
			if f.mend == nil {
				span = 3 * time.Second
			}
			group.Go(func() error { return c.breakCluster(ctx, victim, f, span) })
		}
		err := group.Wait()
		c.front.replayAround(ctx, "after a database's fault", began)
		return err
	}
}

func (c *campaign) breakCluster(ctx context.Context, victim *cluster, f fault[settled], span time.Duration) error {
	before, err := c.settle(ctx, victim)
	if err != nil {
		return err
	}
	if err := inflict(ctx, c, f, before, victim.name, span); err != nil {
		return err
	}
	after, err := c.settle(ctx, victim)
	if err != nil {
		return err
	}
	if after.Leader != before.Leader {
		c.count("failovers")
	}
	c.notef("whole: %s: %s led, and %s leads", victim.name, before.Leader.Name, after.Leader.Name)
	return nil
}

// settle does what an operator would for a cluster that stays unsettled for minutes.
func (c *campaign) settle(ctx context.Context, cl *cluster) (s settled, err error) {
	s.cluster = cl
	err = await(ctx, func() (err error) {
		if s.Roles, err = cl.Settle(ctx); err == nil || ctx.Err() != nil {
			return err
		}
		c.notef("%s does not settle: %v", cl.name, err)
		if s.Synchronous != nil && s.Potential != nil { // a restarted Patroni has left its standby unnamed
			c.notef("%s: switching over: %v", cl.name, s.Switchover(ctx))
			return err
		}
		leader, failure := patronitest.Leader(ctx, cl.Nodes...)
		for _, n := range cl.Nodes {
			if _, gone := n.ProcessID(patronitest.Patroni); gone != nil {
				c.notef("%s: starting the Patroni of %s again: %v", cl.name, n.Name, n.Start(patronitest.Patroni))
			} else if failure == nil && n != leader && n != s.Synchronous && n != s.Spare {
				c.notef("%s: rebuilding %s: %v", cl.name, n.Name, n.Reinitialize(ctx))
			}
		}
		return err
	})
	return s, err
}

// relayFaults never end the first relay, so that a leak has the whole run to show.
func (c *campaign) relayFaults() func(context.Context, dice) error {
	reconnect := func(r *relay) error { return r.Reconnect() }
	deal := deck([]fault[*relay]{
		{"a relay is killed", func(r *relay) error { return r.Kill(tarn) }, nil},
		{"a relay is stopped", func(r *relay) error {
			id, err := r.ProcessID(tarn)
			if err != nil {
				return err
			}
			return errors.Join(syscall.Kill(id, syscall.SIGTERM), await(context.Background(), func() error {
				_, err := r.ProcessID(tarn)
				return unless(err != nil, "%s does not stop", r.name)
			}))
		}, nil},
		{"a relay is frozen", func(r *relay) error { return r.Freeze(tarn) }, func(r *relay) error { return r.Thaw() }},
		{"a relay is cut off", func(r *relay) error { return r.CutOff() }, reconnect},
		{"a relay is cut off from control and near", func(r *relay) error { return r.CutOff(c.clusters[0].Nodes...) }, reconnect},
		{"a relay is cut off from far", func(r *relay) error { return r.CutOff(c.clusters[1].Nodes...) }, reconnect},
		{"a relay's disk is full", (*relay).fillDisk, (*relay).freeDisk},
	})
	return func(ctx context.Context, d dice) error {
		f, victim := deal(d), pick(d, c.relays)
		if f.mend == nil {
			victim = pick(d, c.relays[1:])
		}
		victim.struck.toggle()
		defer victim.struck.toggle()
		if err := inflict(ctx, c, f, victim, victim.name, d.around(14*time.Second)); err != nil || f.mend != nil {
			return err
		}
		return victim.start(ctx)
	}
}

// deviceFaults never end the first device's `serve local`, for the same reason.
func (c *campaign) deviceFaults() func(context.Context, dice) error {
	lossy := func(on bool) func(*front) error {
		return func(f *front) error {
			f.lossy.Store(on)
			return nil
		}
	}
	signal := func(s syscall.Signal) func(*device) error {
		return func(v *device) error { return v.serving.Signal(s) }
	}
	return func(ctx context.Context, d dice) error {
		span, all := d.around(12*time.Second), c.devices()
		f, victim := fault[*device]{"a device's disk is full", (*device).fillDisk, (*device).freeDisk}, pick(d, all)
		switch d.IntN(6) {
		case 0, 1:
			return inflict(ctx, c, fault[*front]{"requests and answers are lost", lossy(true), lossy(false)}, c.front, "the network", span)
		case 2:
			f, victim = fault[*device]{"`serve local` is killed", (*device).stopServing, (*device).serve}, pick(d, all[1:liveCount])
			if d.chance(50) {
				f, victim = fault[*device]{"`serve local` is frozen", signal(syscall.SIGSTOP), signal(syscall.SIGCONT)}, pick(d, all[:liveCount])
			}
		}
		return inflict(ctx, c, f, victim, victim.name, span)
	}
}
