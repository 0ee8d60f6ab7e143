// Package setup connects tarn to the agents' clients by editing their settings,
// and tells whether the connection works.
package setup

import (
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// The problems of a client's connection.
var (
	ErrSettings = ports.NewError(ports.Invalid, "settings_invalid", "", "correct the file, then run the command again")
	ErrMissing  = ports.NewError(ports.NotFound, "hooks_missing", "tarn's hooks are not in its settings, or their program is gone", "")
	ErrSilent   = ports.NewError(ports.NotFound, "hooks_never_fired", "no hook has run since they were set up", "")
)

// UnknownClient stands in the journal for hooks that name no client.
const UnknownClient ports.AgentClient = "unknown"

// A Client says where an agent's program keeps its files, and how to edit them.
type Client struct {
	Hooks
	Title   string
	Command string // that starts it
	Folder  string
	// History lists the folders of its transcripts.
	History []string
	// Settings start with the file that holds the hooks.
	Settings []Settings
	// Activation is what its user must do before the hooks run.
	Activation string
}

// Settings are one file, and the edits that put tarn in it and take it out.
type Settings struct {
	Path        string
	Add, Remove func(text string) (string, error)
}

// JSONSettings describes a file of JSON.
func JSONSettings(path string, add, remove func(*Document)) Settings {
	return Settings{
		Path:   path,
		Add:    func(text string) (string, error) { return EditJSON(text, add) },
		Remove: func(text string) (string, error) { return EditJSON(text, remove) },
	}
}

// A Machine is the user's files and programs.
type Machine interface {
	// Read returns "" for a file that is not there.
	Read(path string) (string, error)
	// Write replaces a file at once, and keeps its mode and any link to it.
	Write(path, text string) error
	Exists(path string) bool
	CanRun(program string) bool
}

// A Record is what is known of one client's hooks.
type Record struct {
	SetUp bool
	Fired time.Time
	Fault *ports.Error // of the latest hook
}

// A Journal keeps records outside the database, whose faults it must hold too.
type Journal interface {
	Record(client ports.AgentClient) Record
	// Fired notes that a hook has just run, and its fault or nil.
	Fired(client ports.AgentClient, fault *ports.Error) error
	// Reset forgets a client's hooks, and notes whether they are now set up.
	Reset(client ports.AgentClient, setUp bool) error
}

// An Installer sets up the clients of one machine.
type Installer struct {
	Clients []Client
	Machine Machine
	Journal Journal
}

// Present reports whether a client is installed, or has been used.
func (i Installer) Present(client Client) bool {
	return i.Machine.Exists(client.Folder) || i.Machine.CanRun(client.Command)
}

// Apply adds tarn to a client's settings or, to undo, takes it out, and returns
// the files that changed. If one cannot be edited, none is.
func (i Installer) Apply(client Client, undo bool) (changed []string, _ error) {
	texts := map[string]string{}
	for _, file := range client.Settings {
		edit := file.Add
		if undo {
			edit = file.Remove
		}
		before, err := i.Machine.Read(file.Path)
		if err == nil {
			texts[file.Path], err = edit(before)
		}
		if err != nil {
			return nil, ErrSettings.Withf("%s is left as it was, and so is the rest of %s's settings", file.Path, client.Title).Wrap(err)
		}
		if texts[file.Path] != before {
			changed = append(changed, file.Path)
		}
	}
	for n, path := range changed {
		if err := i.Machine.Write(path, texts[path]); err != nil {
			return changed[:n], ErrSettings.Withf("cannot write %s", path).WithHint("check its permissions, then run the command again").Wrap(err)
		}
	}
	err := i.Journal.Reset(UnknownClient, false)
	if undo || len(changed) > 0 || !i.Journal.Record(client.Client).SetUp {
		err = errors.Join(err, i.Journal.Reset(client.Client, !undo))
	}
	return changed, err
}

// Histories lists the clients' folders of transcripts that exist.
func (i Installer) Histories() (folders []string) {
	for _, client := range i.Clients {
		folders = append(folders, client.History...)
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return !i.Machine.Exists(folder) })
}

// CaughtUp withdraws the hooks' reports of a backlog.
func (i Installer) CaughtUp() (err error) {
	for _, client := range i.Clients {
		if fault := i.Journal.Record(client.Client).Fault; fault != nil && fault.Kind == ports.Busy {
			err = errors.Join(err, i.Journal.Fired(client.Client, nil))
		}
	}
	return err
}

// State says how a client's hooks are doing.
type State string

// The states of hooks.
const (
	Missing    State = "missing"
	NeverFired State = "never_fired"
	Failing    State = "failing"
	Working    State = "working"
)

// Health is the state of one client's hooks, with the problem behind it. Hooks
// that nobody asked for are missing without being a problem.
type Health struct {
	State   State
	Fired   time.Time
	Problem error
}

// Check looks at a client's settings, and at what its hooks recorded.
func (i Installer) Check(client Client) Health {
	record := i.Journal.Record(client.Client)
	health := Health{State: Working, Fired: record.Fired}
	switch installed := i.installed(client); {
	case record.Fault != nil:
		health.State, health.Problem = Failing, record.Fault
	case !installed && record.SetUp:
		health.State, health.Problem = Missing, ErrMissing.WithHint("run `tarn setup %s`, or add --undo if you meant that", client.Client)
	case !record.Fired.IsZero(): // perhaps from a project's own settings
	case installed:
		health.State, health.Problem = NeverFired, ErrSilent.WithHint("%s", client.Activation)
	default:
		health.State = Missing
	}
	return health
}

func (i Installer) installed(client Client) (all bool) {
	text, _ := i.Machine.Read(client.Settings[0].Path) // what tarn cannot read, the client cannot either
	_, _ = EditJSON(text, func(d *Document) {
		all = !slices.ContainsFunc(slices.Compact(client.Programs(d)), func(program string) bool { return !i.Machine.CanRun(program) })
	})
	return all
}
