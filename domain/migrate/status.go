package migrate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tarnmem/tarn/ports"
)

// State says how a role's ledger relates to the migrations of this binary.
type State string

// The states. Current and Ahead are healthy.
const (
	Empty   State = "empty"
	Pending State = "pending"
	Current State = "current"
	Ahead   State = "ahead"
	Dirty   State = "dirty"
	Foreign State = "foreign"
)

// The refusals. Each leaves the database as it was.
var (
	ErrPending  = ports.NewError(ports.Conflict, "migrations_pending", "", "")
	ErrDirty    = ports.NewError(ports.Conflict, "schema_dirty", "", "")
	ErrAhead    = ports.NewError(ports.Conflict, "schema_ahead", "", "use the newer tarn that migrated it; to roll back, just run this one, which works on the newer schema")
	ErrForeign  = ports.NewError(ports.Conflict, "database_foreign", "", "check the URL; tarn needs an empty database or schema of its own")
	ErrLedger   = ports.NewError(ports.Conflict, "ledger_mismatch", "", "use the tarn build that migrated it, or restore a backup")
	ErrBaseline = ports.NewError(ports.Invalid, "at_baseline", "", "")
)

// Status describes one database.
type Status struct {
	Name   string            `json:"name"`
	Driver ports.Dialect     `json:"driver"`
	URL    ports.DatabaseURL `json:"url"`
	Policy Policy            `json:"policy"`
	Roles  []RoleStatus      `json:"roles"`
	Hint   string            `json:"hint,omitempty"`
	// Transfer is the state of the database's [Mark].
	Transfer MarkState `json:"transfer,omitempty"`
	Mark     Mark      `json:"-"`
	// Damage is why a dirty or foreign database cannot be used, and Withheld why a
	// marked one cannot.
	Damage, Withheld *ports.Error `json:"-"`
}

// Has reports whether any role is in this state.
func (s Status) Has(state State) bool {
	return slices.ContainsFunc(s.Roles, func(role RoleStatus) bool { return role.State == state })
}

// Version returns a role's version, which is 0 if the database lacks the role.
func (s Status) Version(role ports.Role) ports.SchemaVersion {
	if i := slices.IndexFunc(s.Roles, func(r RoleStatus) bool { return r.Role == role }); i >= 0 {
		return s.Roles[i].Version
	}
	return 0
}

// RoleStatus describes one role of a database.
type RoleStatus struct {
	Role    ports.Role          `json:"role"`
	State   State               `json:"state"`
	Version ports.SchemaVersion `json:"version"`
	Latest  ports.SchemaVersion `json:"latest"`
	Pending int                 `json:"pending"`
	Dirty   bool                `json:"dirty"`
}

// standing is a role's status, with what it was worked out from.
type standing struct {
	RoleStatus
	history []ports.Migration
	refusal *ports.Error // why a dirty or foreign role cannot be used
}

func (m Migrator) assess(ledger ports.Ledger, roles []ports.Role) ([]standing, error) {
	foreign := m.foreignness(ledger)
	standings := make([]standing, len(roles))
	for i, role := range roles {
		history, err := m.Histories(m.Database.Dialect(), role)
		if err != nil {
			return nil, err
		}
		s := standing{RoleStatus: RoleStatus{Role: role, Latest: ports.SchemaVersion(len(history))}, history: history}
		entries := slices.DeleteFunc(slices.Clone(ledger.Entries), func(e ports.LedgerEntry) bool { return e.Role != role })
		for _, entry := range entries {
			s.Version = entry.Version
			s.Dirty = s.Dirty || entry.Dirty
		}
		s.refusal = cmp.Or(foreign, m.mismatch(entries, history))
		switch {
		case s.refusal != nil:
			s.State = Foreign
		case s.Dirty:
			s.State, s.refusal = Dirty, m.dirtiness(s)
		case s.Version > s.Latest:
			s.State = Ahead
		case s.Version == s.Latest:
			s.State = Current
		case s.Version == 0:
			s.State, s.Pending = Empty, len(history)
		default:
			s.State, s.Pending = Pending, int(s.Latest-s.Version)
		}
		standings[i] = s
	}
	return standings, nil
}

// foreignness refuses another program's database, and one of tarn's that has
// another purpose. Only a shard may gain or give up a role.
func (m Migrator) foreignness(ledger ports.Ledger) *ports.Error {
	if ledger.Occupied {
		return ErrForeign.Withf("%s has tables that are not tarn's", m)
	}
	held := rolesOf(ledger)
	if len(held) > 0 && purpose(held) != purpose(m.Roles) {
		return ErrForeign.Withf("%s is %s, not %s", m, purpose(held), purpose(m.Roles))
	}
	return nil
}

func rolesOf(ledger ports.Ledger) (roles []ports.Role) {
	for _, entry := range ledger.Entries {
		if entry.Role != markRole {
			roles = append(roles, entry.Role)
		}
	}
	return slices.Compact(roles)
}

func purpose(roles []ports.Role) string {
	switch {
	case slices.Contains(roles, ports.RoleLocal):
		return "an instance's database"
	case slices.Contains(roles, ports.RoleControl):
		return "a relay's control database"
	}
	return "a relay's shard"
}

// mismatch refuses a ledger that neither starts history nor continues it.
func (m Migrator) mismatch(entries []ports.LedgerEntry, history []ports.Migration) *ports.Error {
	for i, entry := range entries {
		switch {
		case entry.Version != ports.SchemaVersion(i+1):
			return ErrLedger.Withf("%s records %s version %d where version %d belongs", m, entry.Role, entry.Version, i+1)
		case i >= len(history):
		case entry.Name != history[i].Name:
			return ErrLedger.Withf("%s has %s migration %d (%q), which this tarn does not know", m, entry.Role, entry.Version, entry.Name)
		case entry.Checksum != history[i].Checksum:
			return ErrLedger.Withf("%s has %s migration %d with another checksum than this tarn's", m, entry.Role, entry.Version)
		}
	}
	return nil
}

func (m Migrator) dirtiness(s standing) *ports.Error {
	dirty := ErrDirty.Withf("%s has a half-done %s migration, at version %d", m, s.Role, s.Version)
	if s.Version > s.Latest {
		return dirty.WithHint("repair it with the newer tarn that knows this version")
	}
	return dirty.WithHint("repair what `tarn migrate verify --database %s` names, then run `tarn migrate force --database %[1]s --role %s VERSION`", m.Name, s.Role)
}

func (m Migrator) status(standings []standing, mark Mark) Status {
	status := Status{
		Name: m.Name, Driver: m.Database.Dialect(), URL: m.URL, Policy: m.Policy,
		Transfer: mark.State, Mark: mark, Damage: firstRefusal(standings), Withheld: m.markRefusal(mark),
	}
	status.Hint = m.hint(standings, cmp.Or(status.Withheld, status.Damage))
	for _, s := range standings {
		status.Roles = append(status.Roles, s.RoleStatus)
	}
	return status
}

func (m Migrator) hint(standings []standing, refusal *ports.Error) string {
	switch {
	case refusal != nil:
		return refusal.Message + "; " + refusal.Hint
	case anyIs(standings, Pending) && m.Policy == Explicit:
		return upHint
	case anyIs(standings, Pending), anyIs(standings, Empty):
		return fmt.Sprintf("the next command that uses it migrates it; `tarn migrate up --database %s` does so now", m.Name)
	case anyIs(standings, Ahead):
		return "a newer tarn migrated it; this one keeps working"
	}
	return ""
}

const upHint = "take a backup with `tarn backup relay FILE`, then run `tarn migrate up --relay`; running relays keep serving"

func firstRefusal(standings []standing) *ports.Error {
	for _, s := range standings {
		if s.refusal != nil {
			return s.refusal
		}
	}
	return nil
}

func anyIs(standings []standing, state State) bool {
	return slices.ContainsFunc(standings, func(s standing) bool { return s.State == state })
}
