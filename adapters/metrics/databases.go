package metrics

import (
	"context"
	"maps"
	"sync"

	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/route"
	"github.com/tarnmem/tarn/ports"
)

type databases struct {
	shards  *route.Shards
	servers ports.ServerInspector

	mu sync.Mutex
	// registered is as control last said, so that its loss hides no other shard.
	registered map[ports.ShardName]bool
}

// Databases collects the health, connections and replication of each database, as
// this process sees them. None waits for another.
func Databases(shards *route.Shards, servers ports.ServerInspector) Collector {
	return (&databases{shards: shards, servers: servers, registered: map[ports.ShardName]bool{ports.ControlShard: true}}).collect
}

func (d *databases) collect(ctx context.Context, scrape Scrape) error {
	var probes sync.WaitGroup
	defer probes.Wait()
	probe := func(name ports.ShardName) {
		probes.Go(func() { d.health(ctx, scrape, name) })
		probes.Go(func() { d.replication(ctx, scrape, name) })
	}
	d.mu.Lock()
	known := maps.Clone(d.registered)
	d.mu.Unlock()
	for name := range known {
		if _, configured := d.shards.Configured(name); configured {
			probe(name)
		} else {
			delete(known, name) // it may have been removed
		}
	}

	shards, err := d.shards.List(ctx)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.registered)
	for _, shard := range shards {
		if d.registered[shard.Name] = true; !known[shard.Name] {
			probe(shard.Name)
		}
	}
	return nil
}

func (d *databases) health(ctx context.Context, scrape Scrape, name ports.ShardName) {
	shard := shardLabel(name)
	db, err := d.shards.Get(ctx, name)
	health := ports.Health{Problem: err}
	if err == nil {
		connections := db.Connections()
		scrape.Gauge("tarn_database_connections_open", float64(connections.Open), shard)
		scrape.Gauge("tarn_database_connections_in_use", float64(connections.InUse), shard)
		scrape.Gauge("tarn_database_connections_max", float64(connections.Max), shard)
		scrape.Counter("tarn_database_connection_waits_total", float64(connections.Waits), shard)
		health = db.Health(ctx)
	}
	condition, reason := failover.Assess(health.Problem)
	scrape.Flag("tarn_database_up", condition != failover.Down, shard)
	scrape.Flag("tarn_database_writable", condition == failover.OK, shard)
	if reason != nil {
		scrape.Gauge("tarn_database_problem", 1, shard, Label{"code", string(reason.Code)})
	}
	if server := health.Server; server != nil {
		scrape.Gauge("tarn_replication_timeline", float64(server.Timeline), shard)
		scrape.Flag("tarn_replication_synchronous", server.Synchronous, shard)
	}
}

func (d *databases) replication(ctx context.Context, scrape Scrape, name ports.ShardName) {
	config, _ := d.shards.Configured(name)
	servers, _ := d.servers.InspectServers(ctx, config.URL) // a URL that cannot be used shows as a database that is down
	shard := shardLabel(name)
	var primary ports.ServerFacts
	for _, server := range servers {
		scrape.Gauge("tarn_replication_hosts", 1, shard)
		scrape.Flag("tarn_replication_hosts_up", server.Err == nil, shard)
		if server.Primary && server.Timeline > primary.Timeline {
			primary = server
		}
	}
	for _, slot := range primary.Slots {
		label := Label{"slot", slot.Name}
		scrape.Flag("tarn_replication_slot_active", slot.Active, shard, label)
		scrape.Gauge("tarn_replication_slot_lag_bytes", float64(slot.LagBytes), shard, label)
	}
}
