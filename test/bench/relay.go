package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const relayMemoryLimitMiB = 256

// The only setting that differs from the defaults.
const relayConfig = `{"relay": {"rate_limit": {"burst": 1000000, "per_second": 1000000}}}`

// A relay is `tarn serve remote` on a database of its own, with one pool.
type relay struct {
	*process
	harness     *harness
	dialect     ports.Dialect
	database    ports.DatabaseURL
	pool        *pool
	incarnation ports.Incarnation
}

func (h *harness) startRelay(ctx context.Context, dialect ports.Dialect, p *pool) (_ *relay, err error) {
	var database ports.DatabaseURL
	if dialect == ports.Postgres {
		if database, err = h.createDatabase(ctx); err != nil {
			return nil, err
		}
	}
	return h.startRelayOn(ctx, dialect, database, p)
}

// startRelayOn takes a file in the relay's folder if it is given no database.
func (h *harness) startRelayOn(ctx context.Context, dialect ports.Dialect, database ports.DatabaseURL, p *pool) (*relay, error) {
	process, err := h.newProcess("relay")
	if err != nil {
		return nil, err
	}
	r := &relay{process: process, harness: h, dialect: dialect, pool: p}
	r.database = cmp.Or(database, ports.SQLiteURL(filepath.Join(process.dir, "relay.db")))
	if err := os.WriteFile(filepath.Join(r.dir, "config.json"), []byte(relayConfig), 0o600); err != nil {
		return nil, err
	}
	if err := r.start(ctx, r.tarn(ctx, "serve", "remote", "--listen", r.address), r.ready); err != nil {
		return nil, err
	}
	if err := r.createPool(ctx); err != nil {
		return nil, r.explain(fmt.Errorf("create the pool: %w", err))
	}
	return r, nil
}

// tarnAt returns a command that sees one home, and none of the user's.
func (h *harness) tarnAt(ctx context.Context, home string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, h.Binary, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "TARN_") })
	command.Env = append(command.Env, "TARN_HOME="+home)
	return command
}

func (r *relay) tarn(ctx context.Context, args ...string) *exec.Cmd {
	command := r.harness.tarnAt(ctx, r.dir, args...)
	command.Env = append(command.Env, "TARN_RELAY_DATABASE_URL="+r.database.Reveal())
	return command
}

func (r *relay) ready() error {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + r.address + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}

func (r *relay) issueGrant(ctx context.Context) (string, error) {
	text, err := output(r.tarn(ctx, "grant", "issue", "--json"))
	if err != nil {
		return "", err
	}
	var issued printed
	err = json.Unmarshal([]byte(text), &issued)
	return issued.Code, err
}

func (r *relay) createPool(ctx context.Context) error {
	code, err := r.issueGrant(ctx)
	if err != nil {
		return err
	}
	grant, err := wire.ParseGrant(code)
	if err != nil {
		return err
	}
	owner, err := dialDevice(r.address, r.pool.owner.Signer, r.incarnation)
	if err != nil {
		return err
	}
	defer owner.Close()
	if err := owner.create(grant.Authorize(r.pool.id, r.pool.genesis.Bytes())); err != nil {
		return err
	}
	r.incarnation = owner.incarnation
	for _, w := range r.pool.writers {
		if err := r.enroll(owner, w); err != nil {
			return err
		}
	}
	return nil
}

func (r *relay) enroll(owner *device, w *writer) error {
	newcomer, err := dialDevice(r.address, w.signer, r.incarnation)
	if err != nil {
		return err
	}
	defer newcomer.Close()
	if _, err := owner.call(wire.OfferTarget(r.pool.id, w.locator), wire.TypeBinary, nil); err != nil {
		return err
	}
	if _, err := newcomer.call(wire.ClaimTarget(r.pool.id, w.locator), wire.TypeBinary, w.claim); err != nil {
		return err
	}
	_, err = owner.call(wire.ExtendTarget(r.pool.id), wire.TypeBinary, w.entry.Bytes())
	return err
}

type relayAppender struct {
	*device
	target wire.Target
}

func (r *relay) dial(client int) (appender, error) {
	d, err := dialDevice(r.address, r.pool.writers[client].signer, r.incarnation)
	return relayAppender{d, wire.AppendTarget(r.pool.id)}, err
}

func (a relayAppender) append(b batch) ([]ports.Seq, error) {
	answer, err := a.call(a.target, wire.TypeBinary, b.body)
	if err != nil {
		return nil, err
	}
	return wire.ParseSeqs(answer, len(b.records))
}

func (r *relay) read(ctx context.Context, visit func([]byte) error) error {
	owner, err := dialDevice(r.address, r.pool.owner.Signer, r.incarnation)
	if err != nil {
		return err
	}
	defer owner.Close()
	for at := (ports.Cursor{}); ctx.Err() == nil; {
		answer, err := owner.call(wire.PullTarget(r.pool.id, at), wire.TypeBinary, nil)
		if err != nil {
			return err
		}
		page, err := wire.ParsePage(answer)
		if err != nil {
			return err
		}
		for _, raw := range page.Items {
			parsed, err := envelope.Parse(raw)
			if err := errors.Join(err, visit(raw)); err != nil {
				return err
			}
			at = wire.Advance(at, parsed.ID)
		}
		if at == page.Heads.Log {
			return nil
		} else if len(page.Items) == 0 {
			return fmt.Errorf("the log's records end at %d, and do not lead to its head at %d", at.Seq, page.Heads.Log.Seq)
		}
	}
	return ctx.Err()
}

func (r *relay) finish(ctx context.Context) (float64, error) {
	peak, err := peakMiB(r.command)
	r.harness.relayPeakMiB = max(r.harness.relayPeakMiB, peak)
	err = errors.Join(err, r.remove())
	if r.dialect == ports.Postgres {
		err = errors.Join(err, r.harness.dropDatabase(ctx, r.database))
	}
	return peak, err
}
