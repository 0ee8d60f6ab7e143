package route

import "github.com/tarnmem/tarn/ports"

// Holding is a configured database, as this process has it now.
type Holding struct {
	Config   ports.ShardConfig
	Database ports.Database // nil unless it is open
	Problem  error          // of the last refresh's probe
}

// Holdings lists the configured databases, control first. It opens none, and asks
// none anything.
func (s *Shards) Holdings() []Holding {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := []Holding{{Config: s.controlConfig, Database: s.control}}
	for _, config := range s.configured {
		holding := Holding{Config: config, Problem: s.probed[config.Name]}
		if attempt := s.opened[config.Name]; attempt != nil {
			holding.Database = attempt.db
		}
		all = append(all, holding)
	}
	return all
}

func (s *Shards) noteProbes(shards []ports.Shard, failures []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.probed = map[ports.ShardName]error{}
	for i, shard := range shards {
		s.probed[shard.Name] = failures[i]
	}
}
