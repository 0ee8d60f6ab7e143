package ha

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// State sums up a database's replication.
type State string

// The states.
const (
	Healthy      State = "healthy"
	Degraded     State = "degraded" // there is a primary, and something is missing
	Down         State = "down"
	Unreplicated State = "unreplicated"
)

// Status is a database's leader and standbys.
type Status struct {
	State    State     `json:"state"`
	Reasons  []string  `json:"reasons"`
	Leader   string    `json:"leader,omitempty"`  // as Patroni names it
	Primary  string    `json:"primary,omitempty"` // the URL's host that takes writes
	Timeline int64     `json:"timeline,omitempty"`
	Standbys []Standby `json:"standbys"`
}

// A Standby is alive while its replication slot is in use, however far behind it is.
type Standby struct {
	Name        string `json:"name"`
	Alive       bool   `json:"alive"`
	Synchronous bool   `json:"synchronous"`
	LagBytes    *int64 `json:"lag_bytes"` // nil without a slot

	member ports.PatroniMember // zero where no agent answers
}

// Status says what the survey found.
func (s Survey) Status() Status {
	status := Status{State: Healthy, Reasons: []string{}, Standbys: s.standbys()}
	cluster, managed := s.cluster()
	for _, member := range cluster.Members {
		if member.Leader {
			status.Leader = member.Name
		}
	}
	primary, found := s.primary()
	if found {
		status.Primary, status.Timeline = hostPort(primary.Host, primary.Port), primary.Timeline
	}
	if len(s.Servers) == 0 || len(s.Servers) == 1 && found && !managed && len(status.Standbys) == 0 {
		status.State = Unreplicated
		return status
	}
	var faults findings
	faults.availability(s)
	if len(faults) > 0 {
		status.State, status.Reasons = Degraded, ports.Map(faults, func(f Finding) string { return f.Found })
	}
	if !found {
		status.State = Down
	}
	return status
}

// standbys are Patroni's members or, where no agent answers, the primary's slots.
// Another slot, such as a WAL archiver's, cannot take over.
func (s Survey) standbys() []Standby {
	primary, _ := s.primary()
	cluster, managed := s.cluster()
	standbys := []Standby{}
	if !managed {
		for _, slot := range primary.Slots {
			standbys = append(standbys, Standby{Name: slot.Name, Alive: slot.Active, LagBytes: &slot.LagBytes})
		}
	}
	for _, member := range cluster.Members {
		if member.Leader {
			continue
		}
		standby := Standby{Name: member.Name, Synchronous: member.Synchronous, member: member}
		if i := slices.IndexFunc(primary.Slots, func(slot ports.ReplicationSlot) bool { return slot.Name == slotOf(member) }); i >= 0 {
			standby.Alive, standby.LagBytes = primary.Slots[i].Active, &primary.Slots[i].LagBytes
		}
		standbys = append(standbys, standby)
	}
	return standbys
}

func slotOf(member ports.PatroniMember) string {
	const longestSlotName = 63
	var name []byte
	for _, r := range strings.ToLower(member.Name) {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			name = append(name, byte(r))
		case strings.ContainsRune("_-.", r):
			name = append(name, '_')
		default:
			name = fmt.Appendf(name, "u%04d", r)
		}
	}
	return string(name[:min(len(name), longestSlotName)])
}
