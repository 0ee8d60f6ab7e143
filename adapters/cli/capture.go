package cli

import (
	"context"
	"errors"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

type captureCommand struct {
	Paths []string `arg:"" optional:"" name:"path" help:"Transcripts, or folders of them. By default, all of Claude Code's and Codex's."`
}

type captureJSON struct {
	Events      int64     `json:"events"`
	Memories    int64     `json:"memories"`
	Transcripts int       `json:"transcripts"`
	Skipped     int64     `json:"skipped"`
	Conflicts   int64     `json:"conflicts"`
	Problems    []problem `json:"problems"`
	modelFault  error
}

func (c captureCommand) Run(
	ctx context.Context, terminal *Terminal, capturer *capture.Capturer, installer setup.Installer, extractor *extract.Extractor, consultant *extract.Consultant,
	scrubber ports.Scrubber,
) error {
	paths := c.Paths
	if len(paths) == 0 {
		paths = installer.Histories()
	}
	progress, finish := terminal.progress("Reading KiB")
	history, err := capturer.ReadAll(ctx, paths, func(done, total int64) { progress(done>>10, total>>10) })
	finish()
	if err != nil {
		return err
	}
	if err := installer.CaughtUp(); err != nil {
		return err
	}
	shown := captureJSON{
		Events: history.Events, Transcripts: history.Transcripts, Skipped: history.Skipped, Conflicts: history.Conflicts,
		Problems: ports.Map(history.Faults, problemOf),
	}
	if shown.Memories, err = extractor.Work(ctx, extract.Unhurried); err != nil {
		return err
	}
	if err := scrubber.Scrub(ctx); err != nil {
		return err
	}
	modelled, err := consultant.Work(ctx, 0)
	if shown.Memories += modelled; errors.Is(err, extract.ErrModel) {
		shown.Problems = append(shown.Problems, problemOf(err))
		shown.modelFault = err
	} else if err != nil {
		return err
	}
	err = terminal.print(shown, shown.describe)
	if len(history.Faults) > 0 {
		return printedResult{errors.Join(history.Faults...)}
	}
	return err
}

func (c captureJSON) describe(p *page) {
	p.row("Transcripts read", c.Transcripts)
	p.row("New events", c.Events)
	p.row("New memories", c.Memories)
	if c.Skipped > 0 {
		p.row("Unknown lines, skipped", c.Skipped)
	}
	if c.Conflicts > 0 {
		p.row("Conflicts: changed events, kept as first read", c.Conflicts)
	}
	if c.modelFault != nil {
		p.linef("\nExtracted by the rules alone, since %s", c.modelFault)
	}
	if c.Memories > 0 {
		p.next("Search them:", `tarn recall search "WORDS"`)
	} else if c.Transcripts == 0 && len(c.Problems) == 0 {
		p.next("No transcript was found. If they lie elsewhere:", "tarn capture FOLDER")
	}
}
