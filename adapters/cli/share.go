package cli

import (
	"bufio"
	"context"
	"strings"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

type shareCommand struct {
	IDs  []string `arg:"" name:"id" help:"The memories to share."`
	Pool poolFlag `required:"" placeholder:"POOL" help:"The pool's name or ID."`
}

func (c shareCommand) Run(ctx context.Context, terminal *Terminal, keeper *memory.Keeper) error {
	ids, err := memory.ParseIDs(c.IDs)
	if err != nil {
		return err
	}
	shared, err := keeper.Share(ctx, string(c.Pool), ids)
	if err != nil {
		return err
	}
	return terminal.print(map[string]int{"shared": shared, "skipped": len(ids) - shared}, func(p *page) {
		p.linef("Shared with %s: %d. Already there: %d.", c.Pool, shared, len(ids)-shared)
		c.Pool.showNext(p)
	})
}

type poolLinkCommand struct {
	Pool     poolFlag `arg:"" help:"The pool's name or ID."`
	Existing bool     `help:"Also share the project's older memories, after listing them and asking."`
	Yes      bool     `short:"y" help:"With --existing, do not ask."`
}

var errUnconfirmed = ports.NewError(ports.Invalid, "not_confirmed", "nothing was linked or shared", "answer yes, give --yes, or leave out --existing")

func (c poolLinkCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, keeper *memory.Keeper) error {
	workspace, err := here()
	if err != nil {
		return err
	}
	older, err := keeper.Unshared(ctx, workspace.Project, string(c.Pool))
	if err != nil {
		return err
	}
	var chosen []ports.MemoryID
	if c.Existing && len(older) > 0 {
		if !c.Yes && !c.confirm(ctx, terminal, older) {
			return errUnconfirmed
		}
		chosen = ports.Map(older, func(m ports.Memory) ports.MemoryID { return m.ID })
	}
	pool, shared, err := keeper.Link(ctx, workspace.Project, string(c.Pool), chosen)
	if err != nil {
		return err
	}
	shown := struct {
		Project  ports.Project `json:"project"`
		Pool     ports.PoolID  `json:"pool"`
		Shared   int           `json:"shared"`
		Unshared int           `json:"unshared"`
	}{workspace.Project, pool, shared, len(older) - len(chosen)}
	return terminal.print(shown, func(p *page) {
		p.linef("New memories of %s now go to %s. Summaries, prompts and events do not.", shown.Project, c.Pool)
		if shared > 0 {
			p.linef("Older memories shared: %d.", shared)
			c.Pool.showNext(p)
		} else if shown.Unshared > 0 {
			p.linef("Older memories that stay as they are: %d.", shown.Unshared)
			p.next("To go through them:", "tarn pool link "+pool.String()+" --existing")
		}
	})
}

func (c poolLinkCommand) confirm(ctx context.Context, terminal *Terminal, older []ports.Memory) bool {
	for _, m := range older {
		terminal.notef("%s  %-10s  %s", m.ID, m.Kind, strings.Join(strings.Fields(m.Text), " "))
	}
	terminal.notef("\nShare these (%d) with every member of %s? [y/N]", len(older), c.Pool)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(terminal.Stdin).ReadString('\n') // no answer is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-ctx.Done():
		return false
	}
}

type poolUnlinkCommand struct {
	Pool string `arg:"" optional:"" hidden:"" help:"Not needed: a project has one pool at most."`
}

func (poolUnlinkCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, keeper *memory.Keeper) error {
	workspace, err := here()
	if err != nil {
		return err
	}
	link, err := keeper.Unlink(ctx, workspace.Project)
	if err != nil {
		return err
	}
	shown := struct {
		Project ports.Project `json:"project"`
		Pool    ports.PoolID  `json:"pool,omitzero"`
	}{link.Project, link.Pool}
	return terminal.print(shown, func(p *page) {
		if link.Pool == ports.Private {
			p.linef("%s is linked to no pool.", shown.Project)
		} else {
			p.linef("New memories of %s no longer go to %s. What was shared stays there.", link.Project, link.Pool)
		}
	})
}
