package route

import (
	"context"
	"errors"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// ShardRoles are the roles that a shard can have.
var ShardRoles = []ports.Role{ports.RolePool, ports.RoleReplay}

// Why the registry refuses a change.
var (
	ErrLastShard = ports.NewError(ports.Conflict, "shard_last", "", "register another shard of that role first")
	ErrNotEmpty  = ports.NewError(ports.Conflict, "shard_not_empty", "", "empty it with `tarn shard evacuate NAME`")
	errNoRole    = ports.NewError(ports.Conflict, "shard_not_active", "", "`tarn shard status` shows each shard's roles")
)

// Register stamps configured databases as this relay's, and activates them for
// their configured roles: all of them, or none. The first other shard of a role
// drains control of it.
func (s *Shards) Register(ctx context.Context, names []ports.ShardName) error {
	known, err := s.List(ctx)
	if err != nil {
		return err
	}
	var wanted []ports.Shard
	for _, name := range names {
		shard, err := s.stamp(ctx, name, known)
		if err != nil {
			return err
		}
		wanted = append(wanted, shard)
	}
	return s.Control().Update(ctx, func(tx ports.ControlTx) error {
		for _, shard := range wanted {
			if err := admit(ctx, tx, shard, slices.Contains(names, ports.ControlShard)); err != nil {
				return err
			}
		}
		return nil
	})
}

// stamp returns what a shard is to be registered as. A stamp of this relay that
// no name has is left from an interrupted registration or a removal, and is
// taken up again.
func (s *Shards) stamp(ctx context.Context, name ports.ShardName, known []ports.Shard) (shard ports.Shard, err error) {
	shard = ports.Shard{Name: name, Pool: ports.ShardNone, Replay: ports.ShardNone}
	if i := slices.IndexFunc(known, func(k ports.Shard) bool { return k.Name == name }); i >= 0 {
		shard.ID = known[i].ID
	}
	if name == ports.ControlShard {
		shard.Pool, shard.Replay = ports.ShardActive, ports.ShardActive
		return shard, nil
	}
	config, err := s.config(name)
	if err != nil {
		return shard, err
	}
	db, err := s.open(ctx, config)
	if err != nil {
		return shard, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	found, err := s.stampOf(ctx, db, name)
	switch registered := shard.ID != (ports.UniqueID{}); {
	case err != nil:
		return shard, err
	case registered && found != shard.ID:
		return shard, errOtherDatabase(name)
	case found == ports.UniqueID{}:
		found = newID()
	}
	shard.ID = found
	for _, role := range config.Roles {
		shard.SetState(role, ports.ShardActive)
		if err := KeeperOf(db, role).AddStamp(ctx, ports.Stamp{Relay: s.Identity.ID, Shard: shard.ID}); err != nil {
			return shard, err
		}
	}
	return shard, s.checkStamps(ctx, db, shard)
}

// stampOf returns the shard ID that any role of a database bears, or zero.
func (s *Shards) stampOf(ctx context.Context, db ports.Database, name ports.ShardName) (id ports.UniqueID, err error) {
	ledger, err := db.Schema().Ledger(ctx)
	if err != nil {
		return id, err
	}
	for _, role := range ShardRoles {
		if !slices.ContainsFunc(ledger.Entries, func(e ports.LedgerEntry) bool { return e.Role == role }) {
			continue
		}
		switch stamp, err := KeeperOf(db, role).Stamp(ctx); {
		case errors.Is(err, ports.ErrNoRow):
		case err != nil:
			return id, err
		case stamp.Relay != s.Identity.ID:
			return id, ErrShardIdentity.Withf("the database configured as %s belongs to another relay", name)
		default:
			id = stamp.Shard
		}
	}
	return id, nil
}

func admit(ctx context.Context, tx ports.ControlTx, shard ports.Shard, keepControl bool) error {
	shards, err := tx.Registry.Shards(ctx)
	if err != nil {
		return err
	}
	var control ports.Shard
	for _, other := range shards {
		switch {
		case other.ID == shard.ID && other.Name != shard.Name:
			return ErrShardIdentity.Withf("%s and %s are one database", shard.Name, other.Name)
		case other.ID != shard.ID && other.Name == shard.Name:
			return errOtherDatabase(shard.Name)
		case other.Name == ports.ControlShard:
			control = other
		}
	}
	for _, role := range ShardRoles {
		if shard.State(role) == ports.ShardNone {
			if err := checkLeavable(ctx, tx, shards, shard.Name, role); err != nil {
				return err
			}
		} else if !keepControl && !slices.ContainsFunc(shards, func(s ports.Shard) bool { return s.Name != control.Name && s.State(role) != ports.ShardNone }) {
			control.SetState(role, ports.ShardDraining)
		}
	}
	if err := tx.Registry.PutShard(ctx, control); err != nil {
		return err
	}
	return tx.Registry.PutShard(ctx, shard)
}

// Drain stops new pools and buckets from going to a shard, in those of the
// given roles that it has.
func (s *Shards) Drain(ctx context.Context, name ports.ShardName, roles []ports.Role) error {
	return s.Control().Update(ctx, func(tx ports.ControlTx) error {
		shard, err := Registered(ctx, tx, name)
		if err != nil {
			return err
		}
		if len(roles) == 1 && shard.State(roles[0]) == ports.ShardNone {
			return errNoRole.Withf("shard %s does not have the %s role", name, roles[0])
		}
		shards, err := tx.Registry.Shards(ctx)
		for _, role := range roles {
			if err == nil && shard.State(role) == ports.ShardActive {
				shard.SetState(role, ports.ShardDraining)
				err = checkNotLast(shards, name, role)
			}
		}
		if err != nil {
			return err
		}
		return tx.Registry.PutShard(ctx, shard)
	})
}

// CheckRemovable refuses a shard that the relay still needs.
func CheckRemovable(ctx context.Context, tx ports.ControlTx, name ports.ShardName) error {
	if name == ports.ControlShard {
		return ErrNotEmpty.Withf("control holds the relay's routes, and cannot be removed").WithHint("")
	}
	if _, err := Registered(ctx, tx, name); err != nil {
		return err
	}
	shards, err := tx.Registry.Shards(ctx)
	for _, role := range ShardRoles {
		if err == nil {
			err = checkLeavable(ctx, tx, shards, name, role)
		}
	}
	return err
}

// checkLeavable refuses to take a role from a shard that is needed in it.
func checkLeavable(ctx context.Context, tx ports.ControlTx, shards []ports.Shard, name ports.ShardName, role ports.Role) error {
	counts, err := tx.Routes.Counts(ctx)
	if err != nil {
		return err
	}
	provisions, err := tx.Provisions.List(ctx)
	if err != nil {
		return err
	}
	live, err := tx.Moves.Live(ctx)
	if err != nil {
		return err
	}
	pools := role == ports.RolePool
	switch {
	case pools && counts[name].Pools > 0:
		return ErrNotEmpty.Withf("shard %s still serves pools (%d)", name, counts[name].Pools)
	case !pools && counts[name].Buckets > 0:
		return ErrNotEmpty.Withf("shard %s still serves buckets (%d)", name, counts[name].Buckets)
	case pools && slices.ContainsFunc(provisions, func(p ports.Provision) bool { return p.Shard == name }):
		return ErrNotEmpty.Withf("a pool is being created on shard %s", name).WithHint("`tarn job list` shows the creation")
	case slices.ContainsFunc(live, func(m ports.Move) bool {
		return (m.Pool != nil) == pools && (m.Source == name || m.Destination == name)
	}):
		return ErrNotEmpty.Withf("shard %s has a part in a live move", name).WithHint("`tarn move status` shows it")
	}
	return checkNotLast(shards, name, role)
}

func checkNotLast(shards []ports.Shard, name ports.ShardName, role ports.Role) error {
	if !slices.ContainsFunc(shards, func(s ports.Shard) bool { return s.Name != name && s.State(role) == ports.ShardActive }) {
		return ErrLastShard.Withf("%s is the only active %s shard", name, role).
			WithHint("register another first; `tarn shard register control` activates control again")
	}
	return nil
}
