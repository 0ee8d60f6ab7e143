package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

var errInput = ports.NewError(ports.Invalid, "input_unreadable", "cannot read the input", "check the file's path and permissions")

type importCommand struct {
	File     string   `arg:"" help:"A file of JSON lines, Markdown notes, a folder of such notes, or - for standard input."`
	Markdown bool     `help:"Read Markdown, whatever the file's name."`
	Pool     poolFlag `placeholder:"POOL" help:"Share the memories with this pool, those stored before too."`
}

func (c importCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, home ports.Home, keeper *memory.Keeper) error {
	workspace, err := here()
	if err != nil {
		return err
	}
	var file io.ReadSeekCloser
	if c.isNotes() {
		file, err = c.openNotes(terminal.Stdin, workspace.Root)
	} else if file, err = c.open(terminal.Stdin, home); err != nil {
		err = errInput.Wrap(err)
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	progress, done := terminal.progress("Importing")
	counts, err := keeper.Import(ctx, memory.Import{File: file, Here: workspace, Pool: string(c.Pool), Progress: progress})
	done()
	if err != nil {
		return err
	}
	return terminal.print(counts, func(p *page) {
		p.linef("Imported %d, skipped %d already stored.", counts.Imported, counts.Skipped)
		if counts.Shared > 0 {
			p.linef("Shared %d of those skipped.", counts.Shared)
		}
		c.Pool.showNext(p)
	})
}

// open returns the input in a form that can be read twice.
func (c importCommand) open(stdin io.Reader, home ports.Home) (io.ReadSeekCloser, error) {
	if c.File == "-" {
		return newSpool(io.NopCloser(stdin), home.DataDir)
	}
	file, err := os.Open(c.File)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return file, nil
	}
	return newSpool(file, home.DataDir)
}

type exportCommand struct {
	scopeFlag
}

func (c exportCommand) Run(ctx context.Context, terminal *Terminal, here ports.Here, reader *memory.Reader) error {
	project, err := c.project(here)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(terminal.Stdout, 64<<10)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := reader.Export(ctx, project, func(line memory.Line) error { return encoder.Encode(line) }); err != nil {
		return printedResult{err}
	}
	return out.Flush()
}
