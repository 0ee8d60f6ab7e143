package httpapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/tarnmem/tarn/domain/failover"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// readiness goes to anyone, so it holds only fixed words and the shards' names.
type readiness struct {
	Status   failover.Condition `json:"status"`
	Problems []shardProblem     `json:"problems,omitempty"`
}

type shardProblem struct {
	Database ports.ShardName `json:"database"`
	Code     ports.Code      `json:"code"`
	Reason   string          `json:"reason"`
}

// ready fails only for control. Another shard's trouble fails its own pools on
// every process alike, so it makes none unready.
func (h handler) ready(w http.ResponseWriter, r *http.Request) error {
	problems := h.relay.Problems(r.Context())
	shown, status := readiness{Status: failover.OK}, http.StatusOK
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		condition, reason := failover.Assess(problems[name])
		shown.Status, shown.Problems = failover.Degraded, append(shown.Problems, shardProblem{name, reason.Code, reason.Message})
		if name == ports.ControlShard {
			shown.Status, status = condition, http.StatusServiceUnavailable
			w.Header().Set("Retry-After", "1")
		}
		h.log.WarnContext(r.Context(), "database not healthy", "database", name, "code", reason.Code, "error", problems[name])
	}
	body, _ := json.Marshal(shown) // strings always encode
	forbidCaching(w)
	send(w, status, wire.TypeJSON, body)
	return nil
}
