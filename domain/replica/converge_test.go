package replica_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

// teammate is a device with real memories.
type teammate struct {
	*device
	keeper  *memory.Keeper
	offline bool
}

// saga is a team's random history.
type saga struct {
	*team
	*rand.Rand
	mates   []*teammate // the first owns the pool throughout
	moved   map[string]string
	backups []ports.DatabaseURL
	notes   int
	// founders holds what the first device wrote, none of which may get lost.
	founders []ports.MemoryID
}

func (s *saga) add(d *device) {
	mate := &teammate{device: d}
	self := func() (ports.PublicKey, error) { return replica.Self(s.t.Context(), d.Store, d.Keys) }
	mate.keeper = memory.NewKeeper(d.Store, replica.Sharing{}, self, d.clock)
	d.Applier = mate.keeper.Applier()
	d.net.moved = s.moved
	d.net.before = func(string) error {
		if mate.offline {
			return errCut
		}
		return nil
	}
	s.mates = append(s.mates, mate)
}

func (m *teammate) memories() (found []ports.Memory) {
	must(m.t, m.Store.View(m.t.Context(), func(view ports.LocalView) (err error) {
		found, err = view.Memories().Page(m.t.Context(), ports.AllProjects, 0, 1000)
		return err
	}))
	return slices.DeleteFunc(found, func(m ports.Memory) bool { return m.State == ports.Forgotten })
}

func (m *teammate) view() string {
	lines := ports.Map(m.memories(), func(m ports.Memory) string { return fmt.Sprint(m.Text, " ", m.State, " ", m.Author.DeviceID()) })
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

// tolerate passes the refusals that such a history must bring.
func (s *saga) tolerate(err error) {
	s.t.Helper()
	for _, expected := range []error{errCut, replica.ErrFork, wire.ErrRemoved, wire.ErrSuspended, wire.ErrRole, replica.ErrDeviceUnknown, memory.ErrSuperseded} {
		if errors.Is(err, expected) {
			return
		}
	}
	must(s.t, err)
}

// edit changes only what the pool hears of: a private change is no divergence.
func (s *saga) edit(m *teammate) (err error) {
	ctx, known := s.t.Context(), m.memories()
	if _, err := m.writable("team"); err != nil {
		return err
	}
	s.notes++
	note := memory.Note{Project: "shop", Text: fmt.Sprint("note ", s.notes), Pool: "team"}
	var target []ports.MemoryID
	action := 0
	if len(known) > 0 {
		target, action = []ports.MemoryID{known[s.IntN(len(known))].ID}, s.IntN(8)
	}
	switch {
	case action == 1:
		_, err = m.keeper.Resolve(ctx, target)
	case action == 2:
		_, err = m.keeper.Reopen(ctx, target)
	case action == 3 && m == s.mates[0]:
		s.founders = slices.DeleteFunc(s.founders, func(id ports.MemoryID) bool { return id == target[0] })
		_, err = m.keeper.Forget(ctx, target)
	case action == 4:
		note.Supersedes = target
		fallthrough
	default:
		var saved memory.Remembered
		if saved, err = m.keeper.Remember(ctx, note); m.id() == s.mates[0].id() {
			s.founders = append(s.founders, saved.ID)
		}
	}
	return err
}

func (s *saga) step() {
	owner, m := s.mates[0], s.mates[s.IntN(len(s.mates))]
	switch roll := s.IntN(100); {
	case roll < 40:
		s.tolerate(s.edit(m))
	case roll < 72:
		s.tolerate(m.sync().Err)
	case roll < 78:
		m.offline = !m.offline
	case roll < 81:
		m.clock.Advance(time.Duration(s.IntN(96)-48) * time.Hour)
	case roll < 85:
		_, err := m.Rotate(s.t.Context(), "team")
		s.tolerate(err)
	case roll < 88 && m.id() != owner.id():
		s.tolerate(owner.setRole(m.device, ports.Removed))
	case roll < 91 && len(s.mates) < 7:
		home := ports.Home{ConfigDir: s.t.TempDir()}
		must(s.t, os.CopyFS(home.ConfigDir, os.DirFS(m.home.ConfigDir)))
		s.add(s.deviceOn(home, copyOf(s.t, m.database)))
	case roll < 95:
		s.backups = append(s.backups, copyOf(s.t, s.db))
	default:
		s.db = copyOf(s.t, s.backups[s.IntN(len(s.backups))])
		restored := relaytest.StartOn(s.t, s.db)
		s.moved[s.relay.URL], s.relay.Grants = restored.URL, restored.Grants
	}
}

// settle has every device sync, and the first one win each fork. It returns the members.
func (s *saga) settle() (members []*teammate) {
	for _, m := range s.mates {
		m.offline = false
		err := m.sync().Err
		if m == s.mates[0] && errors.Is(err, replica.ErrFork) {
			must(s.t, m.relocate(s.relay.URL, s.relay.Grant(s.t).Code(), true))
			err = m.sync().Err
		} else if errors.Is(err, replica.ErrFork) {
			_, err = m.SwitchBranch(s.t.Context(), s.pool)
			must(s.t, err)
			err = m.sync().Err
		}
		if err == nil {
			members = append(members, m)
		} else if m == s.mates[0] || !errors.Is(err, wire.ErrRemoved) && !errors.Is(err, wire.ErrSuspended) {
			s.t.Fatal(err)
		}
	}
	return members
}

func TestMembersEndWithTheSameMemories(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := &saga{team: newTeam(t), Rand: rand.New(rand.NewPCG(seed, 7)), moved: map[string]string{}}
			s.add(s.owner)
			for range 3 {
				s.add(s.enroll(ports.Writer))
			}
			s.backups = append(s.backups, copyOf(t, s.db))
			for range 120 {
				s.step()
			}
			s.settle()
			s.settle()
			newcomer := s.newDevice()
			s.add(newcomer)
			must(t, newcomer.join(s.owner.invite(ports.Reader)))
			members, want := s.settle(), s.mates[0].view()
			for _, m := range members {
				if got := m.view(); got != want {
					t.Errorf("device %d has\n%s\nand the owner\n%s", slices.Index(s.mates, m), got, want)
				}
			}
			held := ports.Map(members[len(members)-1].memories(), func(m ports.Memory) ports.MemoryID { return m.ID })
			if len(members) < 2 || slices.ContainsFunc(s.founders, func(id ports.MemoryID) bool { return !slices.Contains(held, id) }) {
				t.Errorf("the newcomer lacks some of the owner's %d memories", len(s.founders))
			}
		})
	}
}

func TestFormerOwnersForgetsCountUpToItsManifest(t *testing.T) {
	s := &saga{team: newTeam(t)}
	s.add(s.owner)
	s.add(s.enroll(ports.Owner))
	ada, bob := s.mates[0], s.mates[1]
	share := func(text string) []ports.MemoryID {
		saved, err := ada.keeper.Remember(t.Context(), memory.Note{Project: "shop", Text: text, Pool: "team"})
		must(t, err)
		return []ports.MemoryID{saved.ID}
	}
	early, late := share("forgotten by an owner"), share("not by a writer")
	s.settle()
	_, err := bob.keeper.Forget(t.Context(), early)
	must(t, errors.Join(err, bob.sync().Err, ada.setRole(bob.device, ports.Writer)))
	_, err = bob.keeper.Forget(t.Context(), late) // it has not heard yet
	must(t, errors.Join(err, bob.sync().Err))

	newcomer := s.newDevice()
	s.add(newcomer)
	must(t, newcomer.join(ada.invite(ports.Reader)))
	s.settle()
	for _, m := range []*teammate{ada, s.mates[2]} {
		if m.reports(); !strings.HasPrefix(m.view(), "not by a writer active") || len(m.memories()) != 1 {
			t.Errorf("the device has\n%s", m.view())
		}
	}
}
