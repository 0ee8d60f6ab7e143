package capture

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// maxOpenCalls bounds the calls that wait for their results.
const maxOpenCalls = 128

// state is what a source stores beside its offset.
type state struct {
	Scene     Scene           `json:"scene"`
	Workspace ports.Workspace `json:"workspace"`
	Located   string          `json:"located,omitempty"` // the folder that Workspace was found for
	Open      []openCall      `json:"open,omitempty"`
}

// An openCall is already clean.
type openCall struct {
	Name string          `json:"name"`
	ID   ports.EventID   `json:"id"`
	Body ports.EventBody `json:"body"`
}

// A reading turns the lines of one transcript into events.
type reading struct {
	*Capturer
	source ports.Source
	state
	format Format

	events        []ports.Event
	conversations map[ports.ConversationID]ports.Conversation
}

// take reads one line.
func (r *reading) take(ctx context.Context, line string, valid bool) {
	if line == "" {
		return
	}
	if valid && r.format == nil {
		if i := slices.IndexFunc(r.formats, func(f Format) bool { return f.Recognises(line) }); i >= 0 {
			r.format, r.source.Client = r.formats[i], r.formats[i].Client()
		}
	}
	var steps []Step
	known := false
	if valid && r.format != nil {
		steps, known = r.format.Parse(line, &r.Scene)
	}
	if !known {
		r.source.Skipped++
	}
	for _, step := range steps {
		r.follow(ctx, step)
	}
}

func (r *reading) follow(ctx context.Context, step Step) {
	if step.Answers != "" {
		r.answer(step)
		return
	}
	r.enter(ctx)
	switch {
	case r.excluded.coverProject(r.Workspace), r.excluded.coverPath(r.Scene.Folder), r.excluded.coverPath(r.Workspace.Root):
		return
	case r.excluded.coverCall(r.Scene.Folder, step.EventBody), isRecall(step.EventBody):
		return
	case step.Kind == ports.EventPrompt && r.Scene.Agent != "":
		return // an agent's words, not the person's
	}
	step.Files = ports.Map(step.Files, func(name string) string { return absolute(r.Scene.Folder, name) })
	id, body := ports.EventID(identity(string(r.source.Client), step.Key)), clean(step.EventBody)
	switch {
	case step.Awaits != "":
		r.Open = append(r.Open[max(0, len(r.Open)-maxOpenCalls+1):], openCall{step.Awaits, id, body})
	case body.Text != "" || step.Kind == ports.EventTool || step.Kind == ports.EventTodos:
		r.emit(id, step.Kind, body)
	}
	if step.Kind == ports.EventPrompt {
		r.Open = nil // interrupted
	}
}

func (r *reading) answer(result Step) {
	i := slices.IndexFunc(r.Open, func(call openCall) bool { return call.Name == result.Answers })
	if i < 0 {
		return
	}
	call := r.Open[i]
	r.Open = slices.Delete(r.Open, i, i+1)
	call.Body.Exit, call.Body.Output = result.Exit, result.Output
	call.Body.Output = cleanOutput(call.Body)
	r.emit(call.ID, ports.EventTool, call.Body)
}

// enter finds the workspace of the scene's folder. A mere subfolder does not
// start a project of its own.
func (r *reading) enter(ctx context.Context) {
	if r.Workspace.Project != "" && r.Located == r.Scene.Folder {
		return
	}
	workspace, firm := r.locate(ctx, r.Scene.Folder, r.Scene.Project)
	if _, below := within(r.Workspace.Root, workspace.Root); firm || !below {
		r.Workspace = workspace
	}
	r.Located = r.Scene.Folder
}

func (r *reading) emit(id ports.EventID, kind ports.EventKind, body ports.EventBody) {
	// The digest comes first, so that it does not depend on this machine's folders.
	digest := sha256.Sum256(body.Payload())
	body.Files = ports.Map(body.Files, func(name string) string {
		relative, _ := within(r.Workspace.Root, name)
		return relative
	})
	conversation := ports.Conversation{
		Client: r.source.Client, Session: r.Scene.Session, Project: r.Workspace.Project, Root: r.Workspace.Root,
	}
	conversation.ID = identity(string(conversation.Client), conversation.Session, string(conversation.Project))
	if _, known := r.conversations[conversation.ID]; !known {
		r.conversations[conversation.ID] = conversation
	}
	r.events = append(r.events, ports.Event{
		EventStamp:   ports.EventStamp{ID: id, Digest: int64(binary.BigEndian.Uint64(digest[:]))},
		Conversation: conversation.ID, Kind: kind, Agent: r.Scene.Agent, EventBody: body,
		Time: cmp.Or(r.Scene.Time, r.clock.Now().UTC().Truncate(time.Millisecond)),
	})
}

func identity(parts ...string) [16]byte {
	var joined []byte
	for _, part := range parts {
		joined = append(binary.AppendUvarint(joined, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(joined)
	return [16]byte(sum[:])
}
