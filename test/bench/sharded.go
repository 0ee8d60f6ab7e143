package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

const (
	firstShard  = "first"
	secondShard = "second"
)

// A shardedRelay has two shards of both roles. The first is on control's server,
// and begins with every pool and bucket; the second is on a server of its own.
type shardedRelay struct{ fullRelay }

func (h *harness) startShardedRelay(ctx context.Context, devices int) (*shardedRelay, error) {
	p, err := newPool(devices)
	if err != nil {
		return nil, err
	}
	r, err := h.startRelay(ctx, ports.Postgres, p)
	if err != nil {
		return nil, err
	}
	server, err := h.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	first, firstErr := h.createDatabase(ctx)
	second, secondErr := server.NewDatabase(ctx)
	if err := errors.Join(firstErr, secondErr); err != nil {
		return nil, err
	}
	if err := r.configureShards(map[string]ports.DatabaseURL{firstShard: first, secondShard: second}); err != nil {
		return nil, err
	}
	for _, args := range [][]string{{"shard", "register", firstShard}, {"shard", "evacuate", string(ports.ControlShard)}} {
		if _, err := output(r.tarn(ctx, args...)); err != nil {
			return nil, err
		}
	}
	return &shardedRelay{fullRelay{relay: r, ledger: &ledger{log: r}, replay: first}}, nil
}

func (r *relay) configureShards(urls map[string]ports.DatabaseURL) error {
	var config map[string]any
	var shards []any
	for name, url := range urls {
		shards = append(shards, map[string]any{"name": name, "roles": route.ShardRoles, "url": url.Reveal()})
	}
	if err := json.Unmarshal([]byte(relayConfig), &config); err != nil {
		return err
	}
	config["database"] = map[string]any{"relay": map[string]any{"shards": shards}}
	encoded, err := json.Marshal(config)
	return errors.Join(err, os.WriteFile(filepath.Join(r.dir, "config.json"), encoded, 0o600))
}

// registerSecond comes after the last new pool, which could else be placed there.
func (s *shardedRelay) registerSecond(ctx context.Context) error {
	_, err := output(s.tarn(ctx, "shard", "register", secondShard))
	return err
}

func (s *shardedRelay) addPool(ctx context.Context, devices, records int) (l *ledger, err error) {
	other := *s.relay
	if other.pool, err = newPool(devices); err != nil {
		return nil, err
	}
	if err := other.createPool(ctx); err != nil {
		return nil, s.explain(err)
	}
	l = &ledger{log: &other}
	return l, other.pool.fill(ctx, records, l)
}

func poolOf(l *ledger) *pool { return l.log.(*relay).pool }

// retire checks all that the relay acknowledged, and stops it.
func (s *shardedRelay) retire(ctx context.Context, ledgers ...*ledger) error {
	progress("checking every record")
	for _, l := range ledgers {
		if err := l.verify(ctx); err != nil {
			return s.explain(err)
		}
	}
	_, err := s.finish(ctx)
	return err
}

type finishedMove struct {
	PauseMS   float64   `json:"pause_ms"`
	UpdatedAt time.Time `json:"updated_at"` // just after the destination's activation
	began     time.Time
	peakMiB   float64
}

func (s *shardedRelay) move(ctx context.Context, args ...string) (finishedMove, error) {
	var stdout, stderr bytes.Buffer
	moved := finishedMove{began: time.Now()}
	command := s.tarn(ctx, slices.Concat([]string{"--json", "move"}, args)...)
	command.Stdout, command.Stderr = &stdout, &stderr
	var err error
	if moved.peakMiB, err = runWatchingMemory(command); err != nil {
		return moved, fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	err = json.Unmarshal(stdout.Bytes(), &moved)
	return moved, err
}
