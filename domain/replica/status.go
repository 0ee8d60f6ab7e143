package replica

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"sync"

	"github.com/tarnmem/tarn/ports"
)

// Summary is a pool as this device last saw it.
type Summary struct {
	ports.Replica
	ports.ArchiveCounts
	// Handle stands for this pool alone, and is safe on a command line.
	Handle  string
	Members int
	Outbox  int64
}

// Problems returns what is wrong with the pool, the gravest first.
func (s Summary) Problems() []*ports.Error {
	if s.Problem == nil {
		return s.Warnings()
	}
	return append([]*ports.Error{s.Problem}, s.Warnings()...)
}

// ExportCommand is what saves the pool's recovery key.
func (s Summary) ExportCommand() string { return "tarn pool recovery export " + s.Handle + " FILE" }

// Warnings returns the problems that do not stop a sync.
func (s Summary) Warnings() (warnings []*ports.Error) {
	if s.Gaps > 0 {
		warnings = append(warnings, ErrGap.Withf("records are missing from the middle of a device's history (gaps: %d)", s.Gaps))
	}
	if s.Quarantined > 0 {
		warnings = append(warnings, ErrQuarantined.Withf("records that do not verify or decode are in quarantine (%d)", s.Quarantined))
	}
	if s.Postponed > 0 {
		warnings = append(warnings, ErrPostponed.Withf("records that this version cannot use yet are set aside (%d)", s.Postponed))
	}
	return warnings
}

// Pools summarizes the given pools, or else all, by name.
func Pools(ctx context.Context, store ports.LocalStore, only ...ports.PoolID) (summaries []Summary, err error) {
	err = store.View(ctx, func(view ports.LocalView) error {
		summaries, err = summarize(ctx, view, only...)
		return err
	})
	return summaries, err
}

func summaryOf(ctx context.Context, store ports.LocalStore, pool ports.PoolID) (Summary, error) {
	summaries, err := Pools(ctx, store, pool)
	if err != nil || len(summaries) == 0 {
		return Summary{}, cmp.Or[error](err, ErrPoolUnknown)
	}
	return summaries[0], nil
}

// Members returns a pool and its current members, in the order of joining.
func Members(ctx context.Context, store ports.LocalStore, nameOrID string) (Summary, []ports.Peer, error) {
	var replica ports.Replica
	var members []ports.Peer
	if err := store.View(ctx, func(view ports.LocalView) (err error) {
		if replica, err = findActive(ctx, view, nameOrID); err == nil {
			members, err = currentMembers(ctx, view, replica.Pool)
		}
		return err
	}); err != nil {
		return Summary{}, nil, err
	}
	summary, err := summaryOf(ctx, store, replica.Pool)
	return summary, members, err
}

func currentMembers(ctx context.Context, view ports.LocalView, pool ports.PoolID) ([]ports.Peer, error) {
	peers, err := view.Rosters().Peers(ctx, pool)
	return slices.DeleteFunc(peers, func(peer ports.Peer) bool { return !peer.Role.CanRead() }), err
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`) })

func among(replicas []ports.Replica, only []ports.PoolID) []ports.Replica {
	return slices.DeleteFunc(replicas, func(r ports.Replica) bool { return len(only) > 0 && !slices.Contains(only, r.Pool) })
}

func summarize(ctx context.Context, view ports.LocalView, only ...ports.PoolID) ([]Summary, error) {
	replicas, err := view.Replicas().List(ctx)
	if err != nil {
		return nil, err
	}
	namesakes := map[string]int{}
	for _, replica := range replicas {
		namesakes[replica.Name]++
	}
	replicas = among(replicas, only)
	summaries := make([]Summary, len(replicas))
	for i, replica := range replicas {
		summary := Summary{Replica: replica, Handle: replica.Pool.String()}
		if _, isID := ports.ParsePoolID(replica.Name); !isID && namesakes[replica.Name] == 1 && plainWord().MatchString(replica.Name) {
			summary.Handle = replica.Name
		}
		members, err := currentMembers(ctx, view, replica.Pool)
		if err != nil {
			return nil, err
		}
		summary.Members = len(members)
		if summary.Outbox, err = view.Outbox().Count(ctx, replica.Pool); err != nil {
			return nil, err
		}
		if summary.ArchiveCounts, err = view.Archive().Counts(ctx, replica.Pool); err != nil {
			return nil, err
		}
		summaries[i] = summary
	}
	return summaries, nil
}

// Status is an instance as its own database and files show it.
type Status struct {
	Device     ports.PublicKey
	DeviceName string
	KeyProblem error // why the device cannot sync at all
	Memories   int64
	Pools      []Summary
}

// Inspect reads an instance's status. It needs no network.
func Inspect(ctx context.Context, store ports.LocalStore, keys ports.KeyStore) (status Status, err error) {
	if err := store.View(ctx, func(view ports.LocalView) (err error) {
		if status.Memories, err = view.Memories().CountActive(ctx); err == nil {
			status.Pools, err = summarize(ctx, view)
		}
		return err
	}); err != nil {
		return Status{}, err
	}
	if status.Device, err = Self(ctx, store, keys); err != nil {
		return Status{}, err
	}
	_, status.KeyProblem = identify(keys, ports.Map(status.Pools, func(pool Summary) ports.Replica { return pool.Replica }))
	status.DeviceName, err = keys.DeviceName()
	return status, err
}
