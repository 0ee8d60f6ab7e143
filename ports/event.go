package ports

import (
	"context"
	"encoding/json"
	"math"
	"time"
)

// AgentClient names a coding agent's program.
type AgentClient string

// The clients whose work tarn captures.
const (
	ClaudeCode AgentClient = "claude-code"
	Codex      AgentClient = "codex"
)

// ConversationID is a hash of a client, its session and a project.
type ConversationID [16]byte

// A Conversation is what one session of a client, with its sub-agents, did in
// one project.
type Conversation struct {
	ID      ConversationID
	Client  AgentClient
	Session string // the client's own name for it
	Project Project
	Root    string // the work tree where it began; never to leave this machine
	// Started and Updated are the times of its earliest and latest events.
	Started, Updated time.Time
	LastEvent        EventSeq
	// Extracted is the last event that extraction is done with.
	Extracted EventSeq
}

// EventSeq numbers one database's events in order of arrival, from 1.
type EventSeq int64

// EventID is a hash of what a client calls an event, and so the same in every
// copy of a transcript.
type EventID [16]byte

// EventKind says which fields of an [EventBody] are in use.
type EventKind string

// The kinds of event.
const (
	EventPrompt     EventKind = "prompt"     // Text, as the person typed it
	EventReply      EventKind = "reply"      // Text
	EventTool       EventKind = "tool"       // a finished call: all but Todos
	EventTodos      EventKind = "todos"      // Todos, the whole list as it now stands
	EventCompaction EventKind = "compaction" // Text, the client's summary of what came before
)

// ToolAction is what a tool does, whatever its client calls it.
type ToolAction string

// The actions of tools.
const (
	ToolRun   ToolAction = "run"
	ToolEdit  ToolAction = "edit"
	ToolRead  ToolAction = "read"
	ToolOther ToolAction = "other"
)

// A TodoItem is one line of an agent's plan.
type TodoItem struct {
	Text string `json:"text"`
	Done bool   `json:"done,omitempty"`
}

// EventBody is the part of an event that can be erased. It is already redacted,
// and long texts have lost their middle.
type EventBody struct {
	// Text is a message, or an edit's changed lines, each after a + or a -.
	Text    string     `json:"text,omitempty"`
	Tool    string     `json:"tool,omitempty"`
	Action  ToolAction `json:"action,omitempty"`
	Command string     `json:"command,omitempty"`
	// Files are relative to the work tree, or absolute if outside it.
	Files []string `json:"files,omitempty"`
	// Exit is a command's status. Any other failure counts as 1.
	Exit   int        `json:"exit,omitempty"`
	Output string     `json:"output,omitempty"`
	Todos  []TodoItem `json:"todos,omitempty"`
}

// Payload returns the body as it is stored.
func (b EventBody) Payload() []byte {
	payload, _ := json.Marshal(b) // strings and numbers cannot fail
	return payload
}

// EventBodyOf reverses [EventBody.Payload]. An erased payload has no content.
func EventBodyOf(payload []byte) (body EventBody) {
	_ = json.Unmarshal(payload, &body)
	return body
}

// EventStamp is all that it takes to recognise an event, and outlives its body.
type EventStamp struct {
	ID     EventID
	Digest int64 // of the redacted body
}

// An Event is one step of a conversation.
type Event struct {
	Seq EventSeq
	EventStamp
	Conversation ConversationID
	Kind         EventKind
	Time         time.Time // UTC, in whole milliseconds
	// Agent names the sub-agent, if one did this. A sub-agent has no prompts.
	Agent  string
	Erased bool
	EventBody
}

// An EventWindow selects the unerased events to one side of a point in the
// order of time and Seq, without the point itself.
type EventWindow struct {
	Project  Project // or [AllProjects]
	Time     time.Time
	Seq      EventSeq
	Backward bool
	Farthest time.Time // the last moment to look at, or zero
	Limit    int
}

// FarthestMilli returns Farthest in milliseconds, with no time past it if it is zero.
func (w EventWindow) FarthestMilli() int64 {
	switch {
	case !w.Farthest.IsZero():
		return w.Farthest.UnixMilli()
	case w.Backward:
		return math.MinInt64
	}
	return math.MaxInt64
}

// A Source is a transcript, and how far it has been read.
type Source struct {
	Path   string
	Client AgentClient
	Offset int64
	// Fingerprint tells whether the bytes before Offset are still the same.
	Fingerprint int64
	// State is what capture must remember from one line to the next.
	State []byte
	// Skipped counts lines of unknown type or form, and Conflicts events that
	// differ from the stored ones of their identity.
	Skipped, Conflicts int64
}

// CaptureTotals sums up all that was captured.
type CaptureTotals struct{ Sources, Skipped, Conflicts int64 }

// EventViews reads what was captured.
type EventViews interface {
	Events() EventReader
	Conversations() ConversationReader
	Sources() SourceReader
}

// EventWriters writes what is captured.
type EventWriters interface {
	EventWriter() EventWriter
}

// An EventReader reads events. Lists come in order of Seq unless they say
// otherwise, and without what is not there.
type EventReader interface {
	// LastSeq returns the highest Seq, or 0.
	LastSeq(ctx context.Context) (EventSeq, error)
	Stamps(ctx context.Context, ids []EventID) ([]EventStamp, error)
	BySeq(ctx context.Context, seqs []EventSeq) ([]Event, error)
	// Of returns a conversation's first events past after.
	Of(ctx context.Context, conversation ConversationID, after EventSeq, limit int) ([]Event, error)
	// Prompts returns the first unerased prompts past after.
	Prompts(ctx context.Context, after EventSeq, limit int) ([]Event, error)
	// Window returns the nearest events first.
	Window(ctx context.Context, window EventWindow) ([]Event, error)
	// Expired returns the oldest unerased events from before a time that
	// extraction is done with, oldest first.
	Expired(ctx context.Context, before time.Time, limit int) ([]Event, error)
}

// A ConversationReader reads conversations.
type ConversationReader interface {
	// ByID lists them in order of ID.
	ByID(ctx context.Context, ids []ConversationID) ([]Conversation, error)
	// Span returns the earliest Started and the latest Updated of a project's
	// conversations, or [ErrNoRow].
	Span(ctx context.Context, project Project) (first, last time.Time, err error)
	// Unextracted returns the first, in order of LastEvent, whose LastEvent is
	// past both after and their Extracted.
	Unextracted(ctx context.Context, after EventSeq, limit int) ([]Conversation, error)
}

// A SourceReader reads how far transcripts have been read.
type SourceReader interface {
	// Get returns [ErrNoRow] for a transcript that was never read.
	Get(ctx context.Context, path string) (Source, error)
	Totals(ctx context.Context) (CaptureTotals, error)
}

// An EventWriter writes events, conversations and sources.
type EventWriter interface {
	// Add adds events whose Seq and ID are new.
	Add(ctx context.Context, events []Event) error
	// Erase empties the bodies of these events, and keeps the rest. A
	// [Scrubber] is then owed a turn.
	Erase(ctx context.Context, seqs []EventSeq) error
	// PutConversation adds a conversation, or widens the known one's times and
	// sets its LastEvent. It never writes Extracted.
	PutConversation(ctx context.Context, conversation Conversation) error
	SetExtracted(ctx context.Context, conversation ConversationID, through EventSeq) error
	PutSource(ctx context.Context, source Source) error
}
