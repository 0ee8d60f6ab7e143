package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/plain"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

var (
	errUnchanged = memory.ErrInvalid.Withf("the text is the same as before").WithHint("a correction needs another text, even to change the kind")
	errNoProject = memory.ErrInvalid.Withf("a memory needs a project").WithHint("choose one, or type its name")
	errNoPool    = memory.ErrInvalid.Withf("no pool was chosen").WithHint("go back, and choose one")
)

// sharing is this device's pools, and what is linked to them.
type sharing struct {
	Pools []replica.Summary
	links []ports.Link
}

func (c Instance) sharing(ctx context.Context) (s sharing, err error) {
	if s.Pools, err = replica.Pools(ctx, c.Device.Store); err != nil {
		return s, err
	}
	err = c.Device.Store.View(ctx, func(view ports.LocalView) error {
		s.links, err = view.Links().List(ctx)
		return err
	})
	return s, err
}

// Name is a pool's ID if it has no name here.
func (s sharing) Name(pool ports.PoolID) string {
	if at := slices.IndexFunc(s.Pools, func(p replica.Summary) bool { return p.Pool == pool }); at >= 0 {
		return cmp.Or(s.Pools[at].Name, pool.String())
	}
	return pool.String()
}

// Linked lists the projects whose new memories go to a pool.
func (s sharing) Linked(pool ports.PoolID) (projects []ports.Project) {
	for _, link := range s.links {
		if link.Pool == pool {
			projects = append(projects, link.Project)
		}
	}
	return projects
}

// IsPersonal reports whether a pool is that of the person's own devices.
func (s sharing) IsPersonal(pool ports.PoolID) bool {
	return slices.Contains(s.Linked(pool), ports.AllProjects)
}

// teams lists the pools with which this device can share a memory.
func (s sharing) teams() []replica.Summary {
	return slices.DeleteFunc(slices.Clone(s.Pools), func(p replica.Summary) bool { return !p.Role.CanWrite() || s.IsPersonal(p.Pool) })
}

// A noteForm adds or corrects a memory.
type noteForm struct {
	Text    string
	Kind    ports.MemoryKind
	Pool    string
	Teams   []replica.Summary
	Default string // who gets it if no pool is chosen
	Refusal error
}

func readNote(r *http.Request) noteForm {
	text := strings.TrimSpace(strings.ReplaceAll(r.PostFormValue("text"), "\r\n", "\n"))
	return noteForm{Text: text, Kind: ports.MemoryKind(r.PostFormValue("kind")), Pool: r.PostFormValue("pool")}
}

// refuse shows a form again with what was typed, so that nothing is lost.
func (f noteForm) refuse(r *http.Request, refusal error, show func(*http.Request, noteForm) (view, error)) (outcome, error) {
	if ports.Classify(refusal).Kind == ports.Internal {
		return outcome{}, refusal
	}
	f.Refusal = ports.Classify(refusal).Withf("%s", refusal) // with its cause
	shown, err := show(r, f)
	shown.Status = statusOf(ports.Classify(refusal))
	return outcome{Show: &shown}, err
}

func (c Instance) newMemory(r *http.Request) (view, error) {
	return c.showNewMemory(r, noteForm{Kind: ports.Fact})
}

func (c Instance) showNewMemory(r *http.Request, form noteForm) (view, error) {
	choice, err := c.chooseProject(r)
	if err != nil {
		return view{}, err
	}
	pools, err := c.sharing(r.Context())
	form.Teams, form.Default = pools.teams(), "Its project's linked pool, if any"
	return view{Template: "new", Title: "Add a memory", Section: "Search", Data: struct {
		projectChoice
		Form noteForm
	}{choice, form}}, err
}

func (c Instance) remember(r *http.Request) (outcome, error) {
	form := readNote(r)
	choice, err := c.chooseProject(r)
	if err != nil {
		return outcome{}, err
	}
	project := ports.Project(strings.TrimSpace(string(choice.Project)))
	if project == "" {
		return form.refuse(r, errNoProject, c.showNewMemory)
	}
	saved, err := c.Keeper.Remember(r.Context(), memory.Note{Project: project, Text: form.Text, Kind: form.Kind, Pool: form.Pool})
	switch {
	case err != nil:
		return form.refuse(r, err, c.showNewMemory)
	case saved.Known:
		return toMemory(saved.ID, "This was remembered already."), nil
	}
	return toMemory(saved.ID, "Remembered."), nil
}

func toMemory(id ports.MemoryID, notice string) outcome {
	return outcome{To: "memories/" + id.String(), Notice: notice}
}

func memoryIDs(r *http.Request) ([]ports.MemoryID, error) {
	return memory.ParseIDs([]string{r.PathValue("id")})
}

func (c Instance) trace(r *http.Request) (memory.Trace, error) {
	ids, err := memoryIDs(r)
	if err != nil {
		return memory.Trace{}, err
	}
	return c.Reader.Trace(r.Context(), ids[0])
}

func (c Instance) memory(r *http.Request) (view, error) { return c.showMemory(r, noteForm{}) }

func (c Instance) showMemory(r *http.Request, form noteForm) (_ view, err error) {
	var page struct {
		memory.Trace
		Authors  authorNames
		Sharing  sharing
		Unshared []replica.Summary
		Form     noteForm
	}
	if page.Trace, err = c.trace(r); err != nil {
		return view{}, err
	}
	if page.Authors, err = c.authors(r.Context()); err != nil {
		return view{}, err
	}
	if page.Sharing, err = c.sharing(r.Context()); err != nil {
		return view{}, err
	}
	form.Teams, form.Default = page.Sharing.teams(), "No team"
	for _, team := range form.Teams {
		if slices.Contains(page.Sharing.Linked(team.Pool), page.Project) {
			form.Default = team.Name + ", as the project is linked"
		}
	}
	holds := func(pool replica.Summary) bool { return slices.Contains(page.Pools, pool.Pool) }
	if form.Refusal == nil {
		form.Text, form.Kind = page.Text, page.Kind
		if at := slices.IndexFunc(form.Teams, holds); at >= 0 {
			form.Pool = form.Teams[at].Pool.String()
		}
	}
	page.Form, page.Unshared = form, slices.DeleteFunc(slices.Clone(form.Teams), holds)
	return view{Template: "memory", Title: "Memory", Section: "Search", Data: page}, nil
}

func (c Instance) correct(r *http.Request) (outcome, error) {
	form := readNote(r)
	old, err := c.trace(r)
	if err != nil {
		return outcome{}, err
	}
	if form.Text == strings.TrimSpace(plain.Text(old.Text)) {
		return form.refuse(r, errUnchanged, c.showMemory)
	}
	saved, err := c.Keeper.Remember(r.Context(), memory.Note{
		Project: old.Project, Text: form.Text, Kind: form.Kind, Pool: form.Pool, Supersedes: []ports.MemoryID{old.ID}, Files: old.Files.List(),
	})
	switch {
	case err != nil:
		return form.refuse(r, err, c.showMemory)
	case saved.Unreplaced:
		return toMemory(saved.ID, "Corrected. A pool has lost the old memory without getting this one; share it to send it there."), nil
	}
	return toMemory(saved.ID, "Corrected. This memory replaces the old one."), nil
}

func (c Instance) share(r *http.Request) (outcome, error) {
	ids, err := memoryIDs(r)
	if err != nil {
		return outcome{}, err
	}
	pool := r.PostFormValue("pool")
	if pool == "" {
		return outcome{}, errNoPool
	}
	_, err = c.Keeper.Share(r.Context(), pool, ids)
	return toMemory(ids[0], "Shared. The pool's members get it when they next sync."), err
}

func changeMemory(act func(context.Context, []ports.MemoryID) ([]memory.Change, error)) func(*http.Request) (outcome, error) {
	return func(r *http.Request) (outcome, error) {
		ids, err := memoryIDs(r)
		if err != nil {
			return outcome{}, err
		}
		changes, err := act(r.Context(), ids)
		if err != nil {
			return outcome{}, err
		}
		done := toMemory(ids[0], "The memory is "+string(changes[0].State)+".")
		if changes[0].State == ports.Forgotten {
			done.To = ""
		}
		if len(changes[0].Untold) > 0 {
			done.Notice += " In a pool where this device's role does not allow the change, it stays as it was."
		}
		return done, nil
	}
}
