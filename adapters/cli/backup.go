package cli

import (
	"context"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/domain/transfer"
	"github.com/tarnmem/tarn/ports"
)

type backupCommand struct {
	Local  backupLocalCommand  `cmd:"" help:"Write this instance's database to one verified file. Keys are not in it."`
	Relay  backupRelayCommand  `cmd:"" help:"Write the relay, with all its shards, to one verified file, while it serves."`
	Verify backupVerifyCommand `cmd:"" help:"Check that a backup is whole. Changes nothing."`
}

type backupFile struct {
	File    string `arg:"" type:"path" help:"The file to write."`
	Replace bool   `help:"If the file is an earlier backup, replace it once the new one is whole."`
}

func (c backupFile) destination() transfer.Destination {
	return transfer.Destination{File: c.File, Replace: c.Replace}
}

type backupView struct {
	State string `json:"state"`
	transfer.Backup
	Keys string `json:"keys,omitempty"`
}

func (t *Terminal) printBackup(verb string, backup transfer.Backup, home ports.Home) error {
	shown := backupView{State: "verified", Backup: backup}
	if backup.Subject == transfer.Instance {
		shown.Keys = "Your keys are not in this backup. To save them, copy device.key and the pol_*.json files from " + home.ConfigDir +
			" to a safe place; for a pool that you own, also run `tarn pool recovery export`."
	}
	return t.print(shown, func(p *page) {
		writeTables(p, backup.Tables)
		p.linef("\n%s %s: %s, taken at %s.", verb, backup.File, humanize.IBytes(uint64(backup.Bytes)), backup.TakenAt.Local().Format(time.DateTime))
		if shown.Keys != "" {
			p.linef("It holds your memories and conversations unencrypted.\n%s", shown.Keys)
		}
	})
}

type backupLocalCommand struct{ backupFile }

func (c backupLocalCommand) Run(ctx context.Context, terminal *Terminal, home ports.Home, config ports.Config, copier transfer.Copier) error {
	backup, err := watched(terminal, 0, func(options transfer.Options) (transfer.Backup, error) {
		return copier.BackUpLocal(ctx, config.Database.Local, c.destination(), options)
	})
	if err != nil {
		return err
	}
	return terminal.printBackup("Wrote and verified", backup, home)
}

type backupRelayCommand struct{ backupFile }

func (c backupRelayCommand) Run(ctx context.Context, terminal *Terminal, home ports.Home, layout route.Layout, copier transfer.Copier) error {
	host, _ := os.Hostname()
	backup, err := watched(terminal, 0, func(options transfer.Options) (transfer.Backup, error) {
		return copier.BackUpRelay(ctx, layout, c.destination(), ports.Backup{Kind: ports.ManualBackup, Node: ports.NodeName(host)}, options)
	})
	if backup.File == "" {
		return err
	} else if err != nil {
		terminal.notef("The backup is whole, but `tarn cluster status` will not show it: %v", err)
	}
	return terminal.printBackup("Wrote and verified", backup, home)
}

type backupVerifyCommand struct {
	File string `arg:"" type:"path" help:"The backup."`
}

func (c backupVerifyCommand) Run(ctx context.Context, terminal *Terminal, home ports.Home, copier transfer.Copier) error {
	backup, err := watched(terminal, 0, func(options transfer.Options) (transfer.Backup, error) { return copier.Verify(ctx, c.File, options) })
	if err != nil {
		return err
	}
	return terminal.printBackup("Verified", backup, home)
}

type restoreCommand struct {
	Local restoreLocalCommand `cmd:"" help:"Fill an empty instance from a backup."`
	Relay restoreRelayCommand `cmd:"" help:"Fill an empty relay, with any shards, from a backup."`
}

type restoreFile struct {
	File string `arg:"" type:"path" help:"The backup."`
	copyTarget
}

type restoreLocalCommand struct{ restoreFile }

func (c restoreLocalCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, copier transfer.Copier, alone WhileNotServing) error {
	to := config.Database.Local
	elsewhere, err := c.elsewhere(to)
	if err != nil {
		return err
	}
	next := nextStep{"Put your keys back if this is a new machine, then fetch what is newer than the backup:", "tarn sync"}
	if elsewhere {
		to, next = ports.DatabaseConfig{URL: c.To}, nextForInstance(c.To, true)
	}
	return alone(func() error {
		return terminal.copy(c.File, c.Batch, next, func(options transfer.Options) (transfer.Report, error) {
			return copier.RestoreLocal(ctx, c.File, to, options)
		})
	})
}

type restoreRelayCommand struct{ restoreFile }

func (c restoreRelayCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, copier transfer.Copier) error {
	to := config.Database.Relay
	elsewhere, err := c.elsewhere(to.Control)
	if err != nil {
		return err
	}
	next := nextForRelay(c.To, elsewhere, len(to.Shards) > 0)
	if elsewhere {
		to = ports.RelayDatabases{Control: ports.DatabaseConfig{URL: c.To}}
	}
	return terminal.copy(c.File, c.Batch, next, func(options transfer.Options) (transfer.Report, error) {
		return copier.RestoreRelay(ctx, c.File, to, options)
	})
}

// backupStanding is the relay's backups, as `cluster status` shows them.
type backupStanding struct {
	TakenAt    time.Time        `json:"taken_at,omitzero"`
	AgeSeconds *int64           `json:"age_seconds"`
	Kind       ports.BackupKind `json:"kind,omitempty"`
	Node       ports.NodeName   `json:"node,omitempty"`
	File       string           `json:"file,omitempty"`
	Bytes      int64            `json:"bytes,omitempty"`
	Problem    *problem         `json:"problem,omitempty"`
}

func viewStanding(standing transfer.Standing) (view backupStanding) {
	if b := standing.Latest; b != nil {
		view = backupStanding{TakenAt: b.TakenAt, AgeSeconds: new(int64(standing.Age.Seconds())), Kind: b.Kind, Node: b.Node, File: b.File, Bytes: b.Bytes}
	}
	if standing.Problem != nil {
		view.Problem = new(problemOf(standing.Problem))
	}
	return view
}

func (b backupStanding) write(p *page) {
	if b.AgeSeconds == nil {
		p.linef("Latest backup: none. `tarn backup relay FILE` takes one, and relay.backup in config.json schedules them.")
	} else {
		p.linef("Latest backup: %s ago, %s on %s", time.Duration(*b.AgeSeconds)*time.Second, b.File, b.Node)
	}
	if b.Problem != nil {
		p.linef("Problem with backups: %s [%s]\n  Remedy: %s", b.Problem.Message, b.Problem.Code, b.Problem.Hint)
	}
}
