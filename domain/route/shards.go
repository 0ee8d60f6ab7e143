package route

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	// Patience bounds each wait for a database on a request's behalf.
	Patience = 5 * time.Second
	// A shard that did not open fails at once for this long.
	reopenAfter = time.Second
	// A replaced connection pool outlives the requests that may still hold it.
	retireAfter = time.Minute
)

// Why a shard cannot be used.
var (
	ErrShardDown     = ports.NewError(ports.Unavailable, "shard_unavailable", "", "`tarn shard status` probes each shard")
	ErrShardIdentity = ports.NewError(ports.Conflict, "shard_identity", "", "correct the shard's URL in config.json")
	errRestart       = ports.NewError(ports.Conflict, "restart_to_apply", "the control database's settings have changed, and this process keeps the old ones until it is restarted", "")
	errNotConfigured = ports.NewError(ports.Invalid, "shard_not_configured", "", "add it to database.relay.shards in config.json")
)

// Layout reads the configured databases as they are now.
type Layout func() (ports.RelayDatabases, error)

// Fixed returns a layout that never changes.
func Fixed(databases ports.RelayDatabases) Layout {
	return func() (ports.RelayDatabases, error) { return databases, nil }
}

// Shards holds a relay's open databases.
type Shards struct {
	Identity ports.RelayIdentity

	control       ports.Database
	controlConfig ports.ShardConfig
	layout        Layout
	open          ports.RelayOpener
	clock         ports.Clock

	mu         sync.Mutex
	configured []ports.ShardConfig
	outdated   bool // control is configured otherwise than it was opened
	opened     map[ports.ShardName]*opening
	retired    []*opening
	probed     map[ports.ShardName]error // by the last refresh
}

// opening is one attempt at a shard, which all its callers share.
type opening struct {
	done   chan struct{}
	cancel context.CancelFunc
	config ports.ShardConfig // that it went by, which may have changed before it finished
	db     ports.Database
	stamp  ports.Stamp // that db bore when it was opened
	err    error
	at     time.Time // of its failure or retirement
}

// OpenShards opens the control database, and makes a relay of it if it is new.
// Other shards open on first use, so that one being down stops nothing else.
func OpenShards(ctx context.Context, layout Layout, open ports.RelayOpener, clock ports.Clock) (*Shards, error) {
	databases, err := layout()
	if err != nil {
		return nil, err
	}
	control, err := open(ctx, databases.All()[0])
	if err != nil {
		return nil, err
	}
	identity, err := establish(ctx, control)
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}
	return &Shards{
		Identity: identity, control: control, controlConfig: databases.All()[0], layout: layout, open: open, clock: clock,
		configured: databases.Shards, opened: map[ports.ShardName]*opening{},
	}, nil
}

// Control returns the control store.
func (s *Shards) Control() ports.ControlStore { return s.control.Control() }

// Signals returns those of the control database, which every process has open.
func (s *Shards) Signals() ports.Signals { return s.control.Signals() }

// List returns the registered shards.
func (s *Shards) List(ctx context.Context) (shards []ports.Shard, err error) {
	err = s.Control().View(ctx, func(tx ports.ControlTx) error {
		shards, err = tx.Registry.Shards(ctx)
		return err
	})
	return shards, err
}

// Get returns a registered shard's database, once its stamps have been checked.
func (s *Shards) Get(ctx context.Context, name ports.ShardName) (ports.Database, error) {
	if name == ports.ControlShard {
		return s.control, nil
	}
	return s.attempt(ctx, name).await(ctx, name)
}

func (o *opening) await(ctx context.Context, name ports.ShardName) (ports.Database, error) {
	select {
	case <-o.done:
		return o.db, o.err
	case <-ctx.Done():
		return nil, ErrShardDown.Withf("shard %s does not answer", name).Wrap(ctx.Err())
	}
}

// attempt returns the shard's present opening, and begins one if it is time to.
func (s *Shards) attempt(ctx context.Context, name ports.ShardName) *opening {
	s.mu.Lock()
	defer s.mu.Unlock()
	attempt := s.opened[name]
	if attempt == nil || attempt.err != nil && s.clock.Now().Sub(attempt.at).Abs() >= reopenAfter {
		attempt = &opening{done: make(chan struct{})}
		s.opened[name] = attempt
		connecting, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
		attempt.cancel = cancel
		go s.connect(connecting, name, attempt)
	}
	return attempt
}

func (s *Shards) connect(ctx context.Context, name ports.ShardName, attempt *opening) {
	defer attempt.cancel()
	db, id, err := s.openRegistered(ctx, name, &attempt.config)
	s.mu.Lock()
	defer s.mu.Unlock()
	attempt.db, attempt.stamp, attempt.at = db, ports.Stamp{Relay: s.Identity.ID, Shard: id}, s.clock.Now()
	if err != nil {
		attempt.err = ErrShardDown.Withf("shard %s cannot be used", name).Wrap(err)
	}
	close(attempt.done)
}

func (s *Shards) openRegistered(ctx context.Context, name ports.ShardName, config *ports.ShardConfig) (ports.Database, ports.UniqueID, error) {
	var shard ports.Shard
	err := s.Control().View(ctx, func(tx ports.ControlTx) (err error) {
		shard, err = Registered(ctx, tx, name)
		return err
	})
	if err != nil {
		return nil, shard.ID, err
	}
	if *config, err = s.config(name); err != nil {
		return nil, shard.ID, err
	}
	db, err := s.open(ctx, *config)
	if err != nil {
		return nil, shard.ID, err
	}
	if err := s.checkStamps(ctx, db, shard); err != nil {
		return nil, shard.ID, errors.Join(err, db.Close())
	}
	return db, shard.ID, nil
}

func (s *Shards) checkStamps(ctx context.Context, db ports.Database, shard ports.Shard) error {
	for _, role := range ShardRoles {
		if shard.State(role) == ports.ShardNone {
			continue
		}
		stamp, err := KeeperOf(db, role).Stamp(ctx)
		if err != nil && !errors.Is(err, ports.ErrNoRow) {
			return err
		}
		if stamp != (ports.Stamp{Relay: s.Identity.ID, Shard: shard.ID}) {
			return errOtherDatabase(shard.Name)
		}
	}
	return nil
}

func errOtherDatabase(name ports.ShardName) error {
	return ErrShardIdentity.Withf("the URL of %s leads to another database than the one that was registered", name)
}

// KeeperOf returns the store that holds the stamp of a role.
func KeeperOf(db ports.Database, role ports.Role) ports.StampKeeper {
	if role == ports.RolePool {
		return db.Pools()
	}
	return db.Replay()
}

// Configured returns a database's settings as they were last read.
func (s *Shards) Configured(name ports.ShardName) (ports.ShardConfig, bool) {
	if name == ports.ControlShard {
		return s.controlConfig, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return find(s.configured, name)
}

// Layout is that of this relay, whatever the configuration names as control by
// now: its control is the open one, and its shards those of the last valid reading.
func (s *Shards) Layout() (ports.RelayDatabases, error) {
	_ = s.Reload() // whoever refreshes the shards reports an invalid one
	s.mu.Lock()
	defer s.mu.Unlock()
	return ports.RelayDatabases{Control: s.controlConfig.DatabaseConfig, Shards: s.configured}, nil
}

// config reads the layout again first, since a move may outrun the next reload.
func (s *Shards) config(name ports.ShardName) (ports.ShardConfig, error) {
	invalid := s.Reload()
	if config, ok := s.Configured(name); ok {
		return config, nil
	}
	return ports.ShardConfig{}, errNotConfigured.Withf("shard %q is not configured", name).Wrap(invalid)
}

func find(configs []ports.ShardConfig, name ports.ShardName) (ports.ShardConfig, bool) {
	if i := slices.IndexFunc(configs, func(c ports.ShardConfig) bool { return c.Name == name }); i >= 0 {
		return configs[i], true
	}
	return ports.ShardConfig{}, false
}

// Reload takes up changes to the configured shards. An invalid layout changes
// nothing.
func (s *Shards) Reload() error {
	databases, err := s.layout()
	if err != nil {
		return err
	}
	now := s.clock.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, attempt := range s.opened {
		config, _ := find(databases.Shards, name)
		if finished := attempt.db != nil || attempt.err != nil; finished && !reflect.DeepEqual(attempt.config, config) {
			s.retire(name)
		}
	}
	s.configured = databases.Shards
	s.outdated = !reflect.DeepEqual(databases.Control, s.controlConfig.DatabaseConfig)
	for len(s.retired) > 0 && now.Sub(s.retired[0].at) > retireAfter {
		go s.retired[0].close() // nothing uses it any more
		s.retired = s.retired[1:]
	}
	return nil
}

// retire makes the next caller open a shard anew. It needs the lock.
func (s *Shards) retire(name ports.ShardName) {
	attempt := s.opened[name]
	delete(s.opened, name)
	attempt.at = s.clock.Now()
	s.retired = append(s.retired, attempt)
}

func (o *opening) close() error {
	o.cancel()
	if <-o.done; o.db == nil {
		return nil
	}
	return o.db.Close()
}

// Close closes every database.
func (s *Shards) Close() error {
	s.mu.Lock()
	all := s.retired
	for _, attempt := range s.opened {
		all = append(all, attempt)
	}
	s.mu.Unlock()
	return errors.Join(errors.Join(ports.Map(all, (*opening).close)...), s.control.Close())
}

// Probe checks that a shard answers for a role now, as the database that was
// opened. One that was replaced behind its URL must pass its checks again.
func (s *Shards) Probe(ctx context.Context, name ports.ShardName, role ports.Role) error {
	ctx, cancel := context.WithTimeout(ctx, Patience/2)
	defer cancel()
	if name == ports.ControlShard {
		_, err := KeeperOf(s.control, role).Stamp(ctx)
		return err
	}
	attempt := s.attempt(ctx, name)
	db, err := attempt.await(ctx, name)
	if err != nil {
		return err
	}
	stamp, err := KeeperOf(db, role).Stamp(ctx)
	if err == nil && stamp != attempt.stamp {
		err = errOtherDatabase(name)
	}
	if err == nil || ctx.Err() != nil || ports.Classify(err).Kind.Retryable() {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened[name] == attempt {
		s.retire(name)
	}
	return ErrShardDown.Withf("shard %s cannot be used", name).Wrap(err)
}

// Now returns the time by the relay's clock.
func (s *Shards) Now() time.Time { return s.clock.Now() }
