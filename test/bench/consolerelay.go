package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tarnmem/tarn/adapters/postgres"
	"github.com/tarnmem/tarn/adapters/sqlite"
	"github.com/tarnmem/tarn/domain/traffic"
	"github.com/tarnmem/tarn/ports"
)

const manyPools, fewPools = 10_000, 100

func (h *harness) raceRelayPages(ctx context.Context) error {
	team, err := newPool(8)
	if err != nil {
		return err
	}
	for _, dialect := range []ports.Dialect{ports.SQLite, ports.Postgres} {
		progress("storing %d pools on %s", manyPools, dialect)
		large, err := h.serveRelayConsole(ctx, dialect, team, manyPools)
		if err != nil {
			return err
		}
		small, err := h.serveRelayConsole(ctx, dialect, team, fewPools)
		if err != nil {
			return err
		}
		pages := []consolePage{
			{"overview", "", "served"},
			{"teams", "teams", "Next page"},
			{"teams_later", "teams?after=" + ports.PoolID{0x40}.String(), "Next page"},
			{"teams_of_shard", "teams?shard=control", "Next page"},
			{"teams_by_id", "teams?q=" + team.id.String()[:12], team.id.String()},
			{"teams_by_label", "teams?q=team+42.", "team 42."},
			{"team", "teams/" + team.id.String(), "Created the team"},
			{"grants", "grants", "Next page"},
			{"shards", "shards", "0–4095"},
			{"moves", "moves", "Next page"},
			{"nodes", "nodes", "Nodes"},
			{"backups", "backups", "Backups"},
			{"jobs", "jobs", "Next page"},
		}
		for i := range pages {
			pages[i].name = fmt.Sprintf("relay_%s_%s", dialect, pages[i].name)
		}
		if err := h.racePages(ctx, large, small, pages); err != nil {
			return err
		}
	}
	return nil
}

// serveRelayConsole returns an operator of a relay that has the team, and so many
// pools beside it.
func (h *harness) serveRelayConsole(ctx context.Context, dialect ports.Dialect, team *pool, pools int) (visitor, error) {
	r, err := h.startRelay(ctx, dialect, team)
	if err != nil {
		return visitor{}, err
	}
	return r.serveConsole(ctx, pools)
}

func (r *relay) serveConsole(ctx context.Context, pools int) (visitor, error) {
	v := newVisitor()
	if err := r.storePools(ctx, pools); err != nil {
		return v, err
	}
	printed, err := output(r.tarn(ctx, "operator", "rotate", "--json"))
	var rotated struct{ Token string }
	if err := errors.Join(err, json.Unmarshal([]byte(printed), &rotated)); err != nil {
		return v, err
	}
	v.root = "http://" + r.address + "/ui/"
	response, err := v.client.PostForm(v.root+"sign-in", url.Values{"secret": {rotated.Token}})
	if err != nil {
		return v, err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("signing in: %s", response.Status)
	}
	return v, errors.Join(err, response.Body.Close())
}

// storePools writes what control would hold of so many pools, each created with
// a grant and moved once, and of a busy hour.
func (r *relay) storePools(ctx context.Context, pools int) error {
	driver := map[ports.Dialect]ports.Driver{ports.SQLite: sqlite.Driver{}, ports.Postgres: postgres.Driver{}}[r.dialect]
	db, err := driver.Open(ctx, ports.OpenOptions{DatabaseConfig: ports.DatabaseConfig{URL: r.database}})
	if err != nil {
		return err
	}
	defer db.Close()
	now := time.Now()
	err = db.Control().Update(ctx, func(tx ports.ControlTx) (err error) {
		for i := 0; err == nil && i < pools; i++ {
			key, moved := ports.HashOf("bench", fmt.Append(nil, i)), ports.MoveID(i+1)
			id, label := ports.PoolID(key[:]), fmt.Sprintf("team %d.", i)
			err = errors.Join(
				tx.Routes.PutPool(ctx, id, ports.Route{Shard: ports.ControlShard}),
				tx.Statistics.Put(ctx, []ports.PoolStatistics{{Pool: id, Label: label, Records: 1000, Devices: 5}}),
				tx.Grants.Put(ctx, ports.Grant{Key: ports.PublicKey(key), Label: label, IssuedAt: now.Add(-time.Duration(i) * time.Minute), Pool: &id}),
				tx.Moves.Put(ctx, ports.Move{ID: moved, Pool: &id, Source: "old", Destination: ports.ControlShard, State: ports.MoveDone, UpdatedAt: now}),
				tx.Jobs.Put(ctx, ports.Job{ID: ports.NewJobID("cleanup", moved.String()), RunAt: now.Add(24 * time.Hour)}))
		}
		return err
	})
	recorder := traffic.NewRecorder(db.Control(), ports.SystemClock{})
	for i := range 6000 {
		recorder.Observe(ports.ServedRequest{Began: now.Add(-time.Duration(i%60) * time.Minute), Duration: time.Duration(i) * 10 * time.Microsecond})
	}
	if err = errors.Join(err, recorder.Flush(ctx)); err == nil && r.dialect == ports.Postgres {
		err = settleDatabase(ctx, r.database)
	}
	return err
}
