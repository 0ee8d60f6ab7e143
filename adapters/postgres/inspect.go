package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/ports"
)

const inspectTimeout = 10 * time.Second

// InspectServers implements [ports.ServerInspector].
func (d Driver) InspectServers(ctx context.Context, url ports.DatabaseURL) ([]ports.ServerFacts, error) {
	if !slices.Contains(d.Schemes(), url.Scheme()) {
		return nil, nil
	}
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	hosts := hostsOf(&config.ConnConfig.Config)
	servers := make([]ports.ServerFacts, len(hosts))
	var inspecting sync.WaitGroup
	for i, host := range hosts {
		alone := host.alone(config.ConnConfig)
		inspecting.Go(func() {
			facts, err := inspect(ctx, alone)
			if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
				err = failed.Unwrap()
			}
			facts.Host, facts.Port, facts.Err = alone.Host, alone.Port, err
			servers[i] = facts
		})
	}
	inspecting.Wait()
	return servers, nil
}

func inspect(ctx context.Context, host *pgx.ConnConfig) (facts ports.ServerFacts, err error) {
	host.ConnectTimeout = cmp.Or(host.ConnectTimeout, defaultConnectTimeout)
	conn, err := pgx.ConnectConfig(ctx, host)
	if err != nil {
		return facts, err
	}
	defer func() { _ = conn.Close(ctx) }()
	var backend uint32
	err = conn.QueryRow(ctx, serverFacts, pgx.QueryExecModeExec).Scan(
		&backend, &facts.SystemID, &facts.Primary, &facts.Timeline, &facts.Fsync, &facts.FullPageWrites, &facts.StandbyNames, &facts.Slots)
	if err == nil {
		facts.SharedSessions, err = sharesSessions(ctx, conn, backend, host)
	}
	if err != nil {
		return ports.ServerFacts{}, err
	}
	return facts, nil
}
