package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

type shardCommand struct {
	Register  shardRegisterCommand  `cmd:"" creates:"yes" help:"Take configured databases into use."`
	Status    shardStatusCommand    `cmd:"" help:"List the shards, and probe each."`
	Pools     shardPoolsCommand     `cmd:"" help:"List the pools that a shard serves."`
	Drain     shardDrainCommand     `cmd:"" help:"Stop placing pools and buckets on a shard."`
	Evacuate  shardEvacuateCommand  `cmd:"" help:"Drain a shard, and move all that it serves to the others."`
	Rebalance shardRebalanceCommand `cmd:"" help:"Spread pools and buckets evenly over the active shards."`
	Remove    shardRemoveCommand    `cmd:"" help:"Unregister a shard that serves nothing."`
}

type shardView struct {
	Name    ports.ShardName                 `json:"name"`
	State   string                          `json:"state"`
	Roles   map[ports.Role]ports.ShardState `json:"roles"`
	Pools   int64                           `json:"pools"`
	Buckets int64                           `json:"buckets"`
	URL     ports.DatabaseURL               `json:"url"`
	Probe   *probeView                      `json:"probe,omitempty"`
}

type probeView struct {
	OK      bool               `json:"ok"`
	Status  failover.Condition `json:"status"`
	MS      float64            `json:"ms"`
	Problem *problem           `json:"problem,omitempty"`
}

func viewShard(status route.Status) shardView {
	view := shardView{
		Name: status.Name, State: "unregistered", Roles: map[ports.Role]ports.ShardState{},
		Pools: status.Pools, Buckets: status.Buckets, URL: status.Config.URL,
	}
	if !status.Registered {
		return view
	}
	view.State = string(ports.ShardActive)
	for _, role := range route.ShardRoles {
		if state := status.State(role); state != ports.ShardNone {
			view.Roles[role] = state
		}
		if status.State(role) == ports.ShardDraining {
			view.State = string(ports.ShardDraining)
		}
	}
	condition, _ := failover.Assess(status.Problem)
	view.Probe = &probeView{OK: status.Problem == nil, Status: condition, MS: milliseconds(status.Latency)}
	if status.Problem != nil {
		view.Probe.Problem = new(problemOf(status.Problem))
	}
	return view
}

// printShards shows the shards as they are after these moves.
func (t *Terminal) printShards(ctx context.Context, shards *route.Shards, moves []ports.Move) error {
	all, err := shards.Status(ctx)
	if err != nil {
		return err
	}
	shown := struct {
		Shards []shardView `json:"shards"`
		Moves  []moveView  `json:"moves,omitempty"`
	}{ports.Map(all, viewShard), ports.Map(moves, viewMove)}
	return t.print(shown, func(p *page) {
		if len(moves) > 0 {
			writeMoves(p, shown.Moves)
			p.linef("")
		}
		writeShards(p, shown.Shards)
	})
}

func writeShards(p *page, shards []shardView) {
	var unregistered, draining []string
	p.row("NAME", "POOL ROLE", "REPLAY ROLE", "POOLS", "BUCKETS", "PROBE", "URL")
	for _, s := range shards {
		probe := "failed"
		switch {
		case s.Probe == nil:
			probe, unregistered = s.State, append(unregistered, string(s.Name))
		case s.Probe.OK:
			probe = fmt.Sprintf("%.1f ms", s.Probe.MS)
		case s.Probe.Status == failover.Degraded:
			probe = string(failover.Degraded)
		}
		p.row(s.Name, cmp.Or(s.Roles[ports.RolePool], "-"), cmp.Or(s.Roles[ports.RoleReplay], "-"), s.Pools, s.Buckets, probe, cmp.Or(s.URL.String(), "-"))
		if s.Roles[ports.RolePool] == ports.ShardDraining && s.Pools > 0 || s.Roles[ports.RoleReplay] == ports.ShardDraining && s.Buckets > 0 {
			draining = append(draining, s.evacuation())
		}
	}
	for _, s := range shards {
		if s.Probe != nil && !s.Probe.OK {
			p.linef("\n%s: %s", s.Name, s.Probe.Problem.Message)
			if s.Probe.Status == failover.Degraded {
				p.linef("  Remedy: %s", s.Probe.Problem.Hint)
			}
		}
	}
	if len(unregistered) > 0 {
		p.next("To take the unregistered shards into use:", "tarn shard register "+strings.Join(unregistered, " "))
	}
	if len(draining) > 0 {
		p.next("A draining shard gets nothing new, and serves what it has until you move that:", strings.Join(draining, " && "))
	}
}

// evacuation returns the command that empties the roles that are draining, and
// no other.
func (s shardView) evacuation() string {
	command := "tarn shard evacuate " + string(s.Name)
	switch {
	case s.Roles[ports.RolePool] == ports.ShardActive:
		return command + " --role replay"
	case s.Roles[ports.RoleReplay] == ports.ShardActive:
		return command + " --role pool"
	}
	return command
}

func (t *Terminal) carryPlan(ctx context.Context, shards *route.Shards, mover *move.Mover, asNode AsNode, plan []move.Step) error {
	moves, err := t.carry(ctx, mover, asNode, ports.Map(plan, func(step move.Step) move.Order { return step.Order })...)
	if err != nil {
		return err
	}
	return t.printShards(ctx, shards, moves)
}

type shardStatusCommand struct{}

func (shardStatusCommand) Run(ctx Diagnosis, terminal *Terminal, shards *route.Shards) error {
	return terminal.printShards(ctx, shards, nil)
}

type shardRegisterCommand struct {
	Names []ports.ShardName `arg:"" name:"name" help:"Shards of database.relay.shards in config.json."`
}

func (c *shardRegisterCommand) Run(ctx context.Context, terminal *Terminal, shards *route.Shards, mover *move.Mover, asNode AsNode) error {
	if err := shards.Register(ctx, c.Names); err != nil {
		return err
	}
	plan, err := mover.PlanEvacuation(ctx, ports.ControlShard, ports.RoleReplay)
	if err != nil {
		return err
	}
	return terminal.carryPlan(ctx, shards, mover, asNode, plan)
}

type shardArgument struct {
	Name ports.ShardName `arg:"" help:"The shard's name."`
}

type shardRolesArgument struct {
	shardArgument
	Role []ports.Role `enum:"pool,replay" default:"pool,replay" placeholder:"ROLE" help:"Only this role: pool or replay."`
}

type shardDrainCommand struct{ shardRolesArgument }

func (c *shardDrainCommand) Run(ctx context.Context, terminal *Terminal, shards *route.Shards) error {
	if err := shards.Drain(ctx, c.Name, c.Role); err != nil {
		return err
	}
	return terminal.printShards(ctx, shards, nil)
}

type shardEvacuateCommand struct{ shardRolesArgument }

func (c *shardEvacuateCommand) Run(ctx context.Context, terminal *Terminal, shards *route.Shards, mover *move.Mover, asNode AsNode) error {
	if err := shards.Drain(ctx, c.Name, c.Role); err != nil {
		return err
	}
	plan, err := mover.PlanEvacuation(ctx, c.Name, slices.Compact(slices.Sorted(slices.Values(c.Role)))...)
	if err != nil {
		return err
	}
	return terminal.carryPlan(ctx, shards, mover, asNode, plan)
}

type shardRebalanceCommand struct {
	DryRun bool `help:"Show the plan, and move nothing."`
}

type stepView struct {
	Pool        *ports.PoolID   `json:"pool,omitempty"`
	Buckets     int64           `json:"buckets,omitempty"`
	Source      ports.ShardName `json:"source"`
	Destination ports.ShardName `json:"destination"`
}

func (c *shardRebalanceCommand) Run(ctx context.Context, terminal *Terminal, shards *route.Shards, mover *move.Mover, asNode AsNode) error {
	plan, err := mover.PlanRebalance(ctx)
	if err != nil {
		return err
	}
	if !c.DryRun && (len(plan) > 0 || terminal.JSON) {
		return terminal.carryPlan(ctx, shards, mover, asNode, plan)
	}
	steps := ports.Map(plan, func(s move.Step) stepView { return stepView{s.Pool, s.Buckets.Len(), s.Source, s.Destination} })
	return terminal.print(map[string][]stepView{"plan": steps}, func(p *page) {
		if len(steps) == 0 {
			p.linef("The shards are balanced.")
			return
		}
		p.row("WHAT", "FROM", "TO")
		for _, step := range steps {
			p.row(cargoName(step.Pool, step.Buckets), step.Source, step.Destination)
		}
		p.next("To make these moves:", "tarn shard rebalance")
	})
}

type shardRemoveCommand struct{ shardArgument }

func (c *shardRemoveCommand) Run(ctx context.Context, terminal *Terminal, mover *move.Mover) error {
	if err := mover.RemoveShard(ctx, c.Name); err != nil {
		return err
	}
	return terminal.print(map[string]ports.ShardName{"removed": c.Name}, func(p *page) {
		p.linef("Removed %s. Take it out of config.json; its database is yours to drop.", c.Name)
	})
}

type shardPoolsCommand struct{ shardArgument }

type routedPoolView struct {
	Pool    ports.PoolID `json:"id"`
	Label   string       `json:"label"`
	Records int64        `json:"records"`
	Devices int64        `json:"devices"`
}

func (c *shardPoolsCommand) Run(ctx context.Context, terminal *Terminal, shards *route.Shards) error {
	pools, err := shards.Pools(ctx, c.Name)
	if err != nil {
		return err
	}
	views := ports.Map(pools, func(p ports.PoolStatistics) routedPoolView { return routedPoolView(p) })
	return terminal.print(map[string][]routedPoolView{"pools": views}, func(p *page) {
		if len(pools) == 0 {
			p.linef("%s serves no pool.", c.Name)
			return
		}
		p.row("ID", "LABEL", "RECORDS", "DEVICES")
		for _, pool := range pools {
			p.row(pool.Pool, cmp.Or(pool.Label, "-"), pool.Records, pool.Devices)
		}
		p.linef("\nA running relay counts records and devices once a minute.")
	})
}
