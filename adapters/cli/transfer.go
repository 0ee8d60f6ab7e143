package cli

import (
	"context"
	"fmt"
	"net/url"

	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

type transferCommand struct {
	Local transferLocalCommand `cmd:"" help:"Copy this instance's database into an empty one."`
	Relay transferRelayCommand `cmd:"" help:"Copy a stopped relay into empty databases."`
}

// DefaultDatabases are the SQLite files that serve when none is configured.
type DefaultDatabases struct{ Local, Relay ports.DatabaseConfig }

// LeftBehind returns the problem of data that stayed in the default file, or nil.
type LeftBehind func(context.Context) error

// WhileNotServing runs work, and keeps `serve local` from running beside it.
type WhileNotServing func(work func() error) error

// copyTarget has the flags of every command that fills a database.
type copyTarget struct {
	To    ports.DatabaseURL `placeholder:"URL" help:"The empty database to fill (default: the configured one). Put a password in PGPASSWORD or ~/.pgpass."`
	Batch int               `default:"5000" placeholder:"N" help:"Rows in each checkpoint (default 5000)."`
}

// elsewhere reports whether --to names another database than the configured one.
func (c copyTarget) elsewhere(configured ports.DatabaseConfig) (bool, error) {
	if c.Batch < 1 {
		return false, ports.ErrUsage.Withf("--batch must be 1 or more").WithHint("")
	}
	return !c.To.IsZero() && !sameDatabase(c.To, configured.URL), checkArgumentURL("--to", c.To)
}

func checkArgumentURL(flag string, given ports.DatabaseURL) error {
	switch {
	case given.IsZero():
	case given.Scheme() == "":
		return ports.ErrUsage.Withf("%s is not a URL", flag).WithHint("write sqlite:///absolute/path.db or postgres://user@host/database")
	case given.String() != given.Reveal():
		return ports.ErrUsage.Withf("%s holds a password, which other users of this machine can see", flag).
			WithHint("put it in PGPASSWORD or ~/.pgpass, or configure the database and leave %s out", flag)
	}
	return nil
}

// sameDatabase goes by spelling, apart from passwords and how one connects. The
// user counts, since a database and a schema are by default named after theirs.
func sameDatabase(a, b ports.DatabaseURL) bool {
	place := func(given ports.DatabaseURL) string {
		u, err := url.Parse(given.Reveal())
		if err != nil {
			return given.Reveal()
		}
		parameters := ports.Map([]string{"host", "port", "dbname", "user", "service", "search_path", "options"}, u.Query().Get)
		return fmt.Sprintf("%q", append(parameters, u.User.Username(), u.Host, u.Path))
	}
	return place(a) == place(b)
}

type transferEnds struct {
	From ports.DatabaseURL `placeholder:"URL" help:"The source (default: the configured database if --to is another, else the default SQLite file)."`
	copyTarget
}

// ends returns source and target, and whether the target has yet to be configured.
func (c transferEnds) ends(configured, file ports.DatabaseConfig) (from, to ports.DatabaseConfig, elsewhere bool, err error) {
	if elsewhere, err = c.elsewhere(configured); err != nil {
		return from, to, false, err
	}
	if from, to = file, configured; elsewhere {
		from, to = configured, ports.DatabaseConfig{URL: c.To}
	}
	if !c.From.IsZero() && !sameDatabase(c.From, from.URL) {
		from = ports.DatabaseConfig{URL: c.From}
	}
	if err = checkArgumentURL("--from", c.From); err == nil && sameDatabase(from.URL, to.URL) {
		err = ports.ErrUsage.Withf("source and target are both %s", to.URL).WithHint("configure the new database, or name it with --to")
	}
	return from, to, elsewhere, err
}

type transferLocalCommand struct{ transferEnds }

func (c transferLocalCommand) Run(
	ctx context.Context, terminal *Terminal, config ports.Config, files DefaultDatabases, copier transfer.Copier, alone WhileNotServing,
) error {
	from, to, elsewhere, err := c.ends(config.Database.Local, files.Local)
	if err != nil {
		return err
	}
	return alone(func() error {
		return terminal.copy(from.URL.String(), c.Batch, nextForInstance(to.URL, elsewhere), func(options transfer.Options) (transfer.Report, error) {
			return copier.Local(ctx, from, to, options)
		})
	})
}

type transferRelayCommand struct {
	transferEnds
	Database ports.ShardName `placeholder:"control" help:"Copy only control, once shards serve all of its pools and buckets."`
}

func (c transferRelayCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, files DefaultDatabases, copier transfer.Copier) error {
	if c.Database != "" && c.Database != ports.ControlShard {
		return ports.ErrUsage.Withf("--database can only be control").WithHint("`tarn shard evacuate` empties a shard into others, while it serves")
	}
	configured := config.Database.Relay
	source, target := configured, configured
	var elsewhere bool
	var err error
	if source.Control, target.Control, elsewhere, err = c.ends(configured.Control, files.Relay); err != nil {
		return err
	}
	if elsewhere && c.Database == "" {
		target.Shards = nil
	}
	next := nextForRelay(target.Control.URL, elsewhere, len(target.Shards) < len(configured.Shards))
	return terminal.copy(source.Control.URL.String(), c.Batch, next, func(options transfer.Options) (transfer.Report, error) {
		if c.Database != "" {
			return copier.Control(ctx, source, target.Control, options)
		}
		return copier.Relay(ctx, source, target, options)
	})
}

type nextStep struct{ intro, command string }

func nextForInstance(to ports.DatabaseURL, elsewhere bool) nextStep {
	if elsewhere {
		return nextStep{fmt.Sprintf("To use it, set database.local.url to %s in config.json, then check:", to), "tarn status"}
	}
	return nextStep{"Check it with the command below. Hooks use it only if config.json names it, not just TARN_DATABASE_URL.", "tarn status"}
}

func nextForRelay(to ports.DatabaseURL, elsewhere, dropShards bool) nextStep {
	next := nextStep{"Start the relay:", "tarn serve remote"}
	if elsewhere {
		next.intro = fmt.Sprintf("To use it, set database.relay.control.url to %s in config.json%s, then start the relay:", to, either(dropShards, " and remove the shards", ""))
	}
	return next
}

// watched runs a copy behind a bar for each stage.
func watched[Result any](t *Terminal, batch int, run func(transfer.Options) (Result, error)) (Result, error) {
	clearBar := func() {}
	defer func() { clearBar() }()
	return run(transfer.Options{Batch: batch, Watch: func(stage transfer.Stage) (bar ports.Progress) {
		clearBar()
		bar, clearBar = t.progress(string(stage))
		return bar
	}})
}

// copy runs a transfer or a restore, and prints its report.
func (t *Terminal) copy(from string, batch int, next nextStep, run func(transfer.Options) (transfer.Report, error)) error {
	report, err := watched(t, batch, run)
	if err != nil {
		return err
	}
	shown := struct {
		State string `json:"state"`
		From  string `json:"from"`
		transfer.Report
		Next string `json:"next"`
	}{"verified", from, report, next.intro + " " + next.command}
	return t.print(shown, func(p *page) {
		if report.Repeated {
			p.linef("%s was transferred and verified before. Nothing was changed.", from)
			p.next(next.intro, next.command)
			return
		}
		for _, database := range report.Databases {
			p.linef("%s: %s", database.Name, database.URL)
			writeTables(p, database.Tables)
			p.linef("")
		}
		p.linef("Copied %d rows from %s, and verified them.", report.Rows, from)
		if report.Resumed > 0 {
			p.linef("An earlier run had copied %d of them.", report.Resumed)
		}
		p.next(next.intro, next.command)
	})
}

// writeTables leaves out the empty ones.
func writeTables(p *page, tables []transfer.Table) {
	if transfer.Rows(tables) == 0 {
		p.linef("  no rows")
		return
	}
	p.row("", "TABLE", "ROWS", "HASH")
	for _, table := range tables {
		if table.Rows > 0 {
			p.row("", table.Name, table.Rows, table.Hash[:16])
		}
	}
}
