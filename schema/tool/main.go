// Command tool writes, checks and reviews tarn's migrations.
//
//	go run ./schema/tool new NAME | record [ROLE...] | check [BASE] | review BASE
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/tarnmem/tarn/ports"
)

type commandLine struct {
	New    newCommand    `cmd:"" help:"Turn the edits of the desired schemas into the next migrations, and regenerate sqlc."`
	Record recordCommand `cmd:"" help:"Rewrite checksums and catalogs, after a migration was edited by hand."`
	Check  checkCommand  `cmd:"" help:"Fail on a migration that is stale, forbidden, or edited since it landed."`
	Review reviewCommand `cmd:"" help:"Print the schema diff against a commit as Markdown."`
}

func main() {
	parsed := kong.Parse(&commandLine{}, kong.Name("go run ./schema/tool"), kong.Description("Write, check and review tarn's migrations."))
	if err := run(parsed); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(parsed *kong.Context) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	root, err := project{root: "."}.git(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	engines, err := startEngines(ctx)
	defer func() { err = errors.Join(err, engines.close()) }()
	if err != nil {
		return err
	}
	parsed.BindTo(ctx, (*context.Context)(nil))
	return parsed.Run(project{strings.TrimSpace(root), engines})
}

type newCommand struct {
	Name string `arg:"" help:"What the migrations add, like move_tables."`
}

func (c newCommand) Run(ctx context.Context, p project) error {
	written, err := p.author(ctx, c.Name)
	for _, name := range written {
		fmt.Println("wrote", name)
	}
	if err != nil {
		return err
	}
	sqlc := exec.CommandContext(ctx, "go", "tool", "-modfile=.tools/go.mod", "sqlc", "generate")
	sqlc.Dir, sqlc.Stderr, sqlc.Env = p.root, os.Stderr, append(os.Environ(), "CGO_ENABLED=0")
	if err := sqlc.Run(); err != nil {
		return fmt.Errorf("the migrations are written, but `%s` failed: %w", strings.Join(sqlc.Args[1:], " "), err)
	}
	return checkCommand{}.Run(ctx, p)
}

type recordCommand struct {
	Roles []ports.Role `arg:"" optional:"" help:"Only these roles."`
}

func (c recordCommand) Run(ctx context.Context, p project) error {
	if len(c.Roles) == 0 {
		c.Roles = rolesIn(p.tree())
	}
	return p.record(ctx, c.Roles)
}

type checkCommand struct {
	Base string `arg:"" optional:"" help:"The commit whose migrations have landed. Without it, every committed one has."`
}

func (c checkCommand) Run(ctx context.Context, p project) error {
	found, err := p.check(ctx, c.Base)
	if err := errors.Join(err, found.err()); err != nil {
		return err
	}
	fmt.Printf("the migrations of %d roles are sound on %s\n", len(rolesIn(p.tree())), p.engines)
	return nil
}

type reviewCommand struct {
	Base string `arg:"" help:"The commit or branch that the change is based on."`
}

func (c reviewCommand) Run(ctx context.Context, p project) error {
	report, err := p.review(ctx, c.Base)
	fmt.Print(report)
	return err
}
