package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

type rememberCommand struct {
	Text       words    `arg:"" help:"What to remember, or - to read it from standard input."`
	Kind       string   `enum:"decision,fix,preference,fact,todo,summary" default:"fact" placeholder:"KIND" help:"decision, fix, preference, fact, todo or summary (default fact)."`
	Pool       poolFlag `placeholder:"POOL" help:"Share it with this pool."`
	Supersedes []string `placeholder:"ID" help:"The memory that this one replaces."`
}

// poolFlag is a pool's name or ID, or empty where the flag is not given.
type poolFlag string

// UnmarshalText refuses --pool "$UNSET", which would quietly share nothing.
func (f *poolFlag) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("give a pool's name or ID")
	}
	*f = poolFlag(text)
	return nil
}

func (c rememberCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, keeper *memory.Keeper) error {
	workspace, err := here()
	if err != nil {
		return err
	}
	note := memory.Note{Project: workspace.Project, Root: workspace.Root, Text: c.Text.text(), Kind: ports.MemoryKind(c.Kind), Pool: string(c.Pool)}
	if note.Supersedes, err = memory.ParseIDs(c.Supersedes); err != nil {
		return err
	}
	if note.Text == "-" {
		if isTerminal(terminal.Stdin) {
			terminal.notef("Type the memory, then press Ctrl-D on an empty line:")
		}
		// Two more bytes may be a line's end, and a third shows that it is too long.
		text, err := io.ReadAll(io.LimitReader(transform.NewReader(terminal.Stdin, unicode.BOMOverride(transform.Nop)), memory.MaxTextBytes+3))
		if err != nil {
			return errInput.Wrap(err)
		}
		note.Text = strings.TrimSuffix(strings.TrimSuffix(string(text), "\n"), "\r")
	}
	saved, err := keeper.Remember(ctx, note)
	if err != nil {
		return err
	}
	if saved.Unreplaced {
		terminal.notef("note: the old memory is superseded in its pool too, but this one is not there; repeat the command with --pool to share it")
	}
	return terminal.print(map[string]ports.MemoryID{"id": saved.ID}, func(p *page) {
		if saved.Known {
			p.linef("Already remembered as %s (%s) in %s.", saved.ID, saved.Kind, saved.Project)
		} else {
			p.linef("Remembered %s in %s.", saved.ID, saved.Project)
		}
		if c.Pool == "" && saved.Shared {
			p.next("A link shares it with a pool. To send it now:", "tarn sync")
		}
		c.Pool.showNext(p)
	})
}

func (f poolFlag) showNext(p *page) {
	if f != "" {
		p.next("To send it to the pool:", "tarn sync")
	}
}
