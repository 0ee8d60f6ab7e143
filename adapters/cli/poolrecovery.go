package cli

import (
	"context"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

type poolRecoveryCommand struct {
	Export recoveryExportCommand `cmd:"" help:"Move a pool's recovery key into a file, under a passphrase."`
	Use    recoveryUseCommand    `cmd:"" help:"Make this device an owner of the pool that a recovery file is for."`
}

type recoveryExportCommand struct {
	Pool string `arg:"" help:"The pool's name or ID."`
	File string `arg:"" help:"The file to make. The passphrase comes from $$TARN_PASSPHRASE, or else stdin."`
	New  bool   `help:"Give the pool a new recovery key first. Earlier files stop working."`
}

func (c *recoveryExportCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device, files ports.RecoveryFiles) error {
	passphrase, err := terminal.passphrase("Choose a passphrase:", "Type it again:")
	if err != nil {
		return err
	}
	pool, err := device.ExportRecovery(ctx, c.Pool, c.New, func(kit ports.RecoveryKit) error { return files.Write(c.File, passphrase, kit) })
	if err != nil {
		return err
	}
	shown := struct {
		Pool ports.PoolID `json:"pool"`
		File string       `json:"file"`
	}{pool.Pool, c.File}
	return terminal.print(shown, func(p *page) {
		p.linef("The recovery key of %s is now only in %s. Keep that file away from this device.", pool.Name, c.File)
		p.next("If every owner's device is lost, run this on a new one:", "tarn pool recovery use FILE")
	})
}

type recoveryUseCommand struct {
	File  string `arg:"" help:"The recovery file. The passphrase comes from $$TARN_PASSPHRASE, or else stdin."`
	Relay string `placeholder:"URL" help:"The pool's relay, if it has changed since the export."`
	entryFlags
}

func (c *recoveryUseCommand) Run(ctx context.Context, terminal *Terminal, device *replica.Device, files ports.RecoveryFiles) error {
	passphrase, err := terminal.passphrase("Passphrase:")
	if err != nil {
		return err
	}
	kit, err := files.Read(c.File, passphrase)
	if err != nil {
		return err
	}
	if c.Relay != "" {
		kit.Relay = ports.RelayAddress{URL: c.Relay}
	}
	kit.Relay.AllowHTTP = kit.Relay.AllowHTTP || c.AllowHTTP
	if err := device.Recover(ctx, kit, c.DeviceName); err != nil {
		return err
	}
	return syncOne(ctx, terminal, device, kit.Pool, func(p *page, result replica.Result) {
		p.linef("This device owns %s, and pulled %d. The lost devices are still members.", result.Name, result.Pulled)
		p.next("Find them with `tarn pool members "+result.Handle+"`, and remove each:", "tarn pool remove "+result.Handle+" DEVICE")
	})
}

// passphrase returns the environment's, or what stdin holds. A terminal is asked
// once for each prompt, without echo.
func (t *Terminal) passphrase(prompts ...string) (string, error) {
	if passphrase, _ := t.secret("", "TARN_PASSPHRASE"); passphrase != "" {
		return passphrase, nil
	}
	missing := ports.ErrUsage.Withf("no passphrase was given").WithHint("give it in TARN_PASSPHRASE, or on stdin")
	if !isTerminal(t.Stdin) {
		if passphrase, err := t.secret("-", ""); err == nil {
			return passphrase, nil
		}
		return "", missing
	}
	var passphrase string
	for _, prompt := range prompts {
		t.notef("%s", prompt)
		typed, err := term.ReadPassword(int(t.Stdin.(*os.File).Fd()))
		switch text := strings.TrimSpace(string(typed)); {
		case err != nil, text == "":
			return "", missing
		case passphrase != "" && text != passphrase:
			return "", ports.ErrUsage.Withf("the two passphrases differ").WithHint("try again")
		default:
			passphrase = text
		}
	}
	return passphrase, nil
}
