package route

import (
	"bytes"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// Prefer returns the active pool shards in the order in which this pool is to
// try them. The order is a hash of both, so pools spread evenly without being
// counted, and a new shard changes no other's rank.
func Prefer(shards []ports.Shard, pool ports.PoolID) []ports.Shard {
	active := slices.DeleteFunc(slices.Clone(shards), func(s ports.Shard) bool { return s.Pool != ports.ShardActive })
	rank := func(s ports.Shard) []byte {
		sum := ports.HashOf("tarn/v1/placement", pool[:], []byte(s.Name))
		return sum[:]
	}
	slices.SortFunc(active, func(a, b ports.Shard) int { return bytes.Compare(rank(a), rank(b)) })
	return active
}
