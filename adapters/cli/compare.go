package cli

import (
	"context"
	"fmt"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

type compareCommand struct {
	On     compareOnCommand     `cmd:"" creates:"yes" help:"Keep the searches that agents make, and what they then open."`
	Off    compareOffCommand    `cmd:"" help:"Stop, and delete those searches."`
	Judge  compareJudgeCommand  `cmd:"" help:"List searches to judge, or say which memories answer one."`
	Report compareReportCommand `cmd:"" help:"Replay the searches under each ranking."`
}

type (
	compareOnCommand     struct{}
	compareOffCommand    struct{}
	compareReportCommand struct{}
)

func (compareOnCommand) Run(ctx context.Context, terminal *Terminal, comparison *recall.Comparison) error {
	if err := comparison.Switch(ctx, true); err != nil {
		return err
	}
	return terminal.print(map[string]bool{"on": true}, func(p *page) {
		p.linef("The comparison is on.")
		p.next("After your agents have searched for a while:", "tarn recall compare report")
	})
}

func (compareOffCommand) Run(ctx context.Context, terminal *Terminal, comparison *recall.Comparison) error {
	if err := comparison.Switch(ctx, false); err != nil {
		return err
	}
	return terminal.print(map[string]bool{"on": false}, func(p *page) { p.linef("The comparison is off, and its searches are deleted.") })
}

type compareJudgeCommand struct {
	Search  int64    `arg:"" optional:"" help:"A search's number."`
	IDs     []string `arg:"" optional:"" name:"id" help:"The memories that answer it."`
	Useless bool     `help:"Say that they do not."`
}

func (c compareJudgeCommand) Run(ctx context.Context, terminal *Terminal, comparison *recall.Comparison, reader *memory.Reader) error {
	if len(c.IDs) == 0 {
		if c.Search != 0 {
			return ports.ErrUsage.Withf("name the memories to judge").WithHint("`tarn recall compare judge` lists them")
		}
		return showBallots(ctx, terminal, comparison)
	}
	ids, err := memory.ParseIDs(c.IDs)
	if err != nil {
		return err
	}
	found, err := reader.Get(ctx, ids)
	if err != nil {
		return err
	}
	verdict := recall.Useful
	if c.Useless {
		verdict = recall.Useless
	}
	if err := comparison.Judge(ctx, c.Search, ports.Map(found, func(d memory.Description) ports.MemorySeq { return d.Seq }), verdict); err != nil {
		return err
	}
	return terminal.print(map[string]int{"judged": len(ids)}, func(p *page) { p.linef("Judged as %s.", verdict) })
}

func showBallots(ctx context.Context, terminal *Terminal, comparison *recall.Comparison) error {
	ballots, err := comparison.Ballots(ctx, 5)
	if err != nil {
		return err
	}
	type ballot struct {
		Number  int64          `json:"number"`
		Query   string         `json:"query"`
		Answers []searchResult `json:"answers"`
	}
	listed := ports.Map(ballots, func(b recall.Ballot) ballot { return ballot{b.Number, b.Query, ports.Map(b.Answers, searchResultOf)} })
	return terminal.print(map[string][]ballot{"searches": listed}, func(p *page) {
		for _, b := range ballots {
			p.linef("Search %d: %s", b.Number, excerpt(b.Query))
			for _, m := range b.Answers {
				p.row("", m.ID, recall.Excerpt(m.Text, 100))
			}
		}
		if len(ballots) == 0 {
			p.linef("No search waits for a judgment.")
		} else {
			p.next("To say which memories answer one:", "tarn recall compare judge NUMBER ID...")
		}
	})
}

func (compareReportCommand) Run(ctx context.Context, terminal *Terminal, comparison *recall.Comparison) error {
	report, err := comparison.Report(ctx)
	if err != nil {
		return err
	}
	return terminal.print(report, func(p *page) {
		p.linef("Searches: %d. With a known answer: %d.", report.Searches, report.Answered)
		if report.Answered > 0 {
			p.row("RANKING", "IN THE FIRST 10", "SCORE")
			for _, standing := range report.Standings {
				p.row(standing.Ranking, standing.Found, fmt.Sprintf("%.2f", standing.Score))
			}
		}
		if !report.On {
			p.next("To collect searches:", "tarn recall compare on")
		}
	})
}
