package ports

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// MemoryID is a hash of a memory's project, ref and text, and so the same on
// every device.
type MemoryID [15]byte

const memoryPrefix = "mem_"

// ParseMemoryID reads what [MemoryID.String] wrote.
func ParseMemoryID(text string) (MemoryID, bool) {
	digits, prefixed := strings.CutPrefix(text, memoryPrefix)
	raw, err := Base32.DecodeString(digits)
	if !prefixed || err != nil || len(raw) != len(MemoryID{}) {
		return MemoryID{}, false
	}
	return MemoryID(raw), true
}

func (m MemoryID) String() string { return memoryPrefix + Base32.EncodeToString(m[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (m MemoryID) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *MemoryID) UnmarshalText(text []byte) error {
	id, ok := ParseMemoryID(string(text))
	if !ok {
		return fmt.Errorf("%.60q is not a memory ID", text)
	}
	*m = id
	return nil
}

// MemorySeq numbers one database's memories in order of arrival, from 1.
type MemorySeq int64

// OperationID is a hash of an operation and its author.
type OperationID [20]byte

// OperationIDs is a list of IDs, end to end.
type OperationIDs string

// JoinOperationIDs packs ids.
func JoinOperationIDs(ids []OperationID) OperationIDs {
	var packed []byte
	for _, id := range ids {
		packed = append(packed, id[:]...)
	}
	return OperationIDs(packed)
}

// List unpacks the IDs.
func (o OperationIDs) List() (ids []OperationID) {
	for rest := []byte(o); len(rest) >= len(OperationID{}); rest = rest[len(OperationID{}):] {
		ids = append(ids, OperationID(rest))
	}
	return ids
}

// Project names a code base in the same way on every machine.
type Project string

// AllProjects stands for a project where a scope is asked for.
const AllProjects Project = ""

// Workspace is where a command runs.
type Workspace struct {
	Project Project
	Root    string // the absolute path of the work tree or folder
}

// Here finds the workspace of the current folder.
type Here func() (Workspace, error)

// MemoryKind says what a memory is good for.
type MemoryKind string

// The kinds of memory.
const (
	Decision   MemoryKind = "decision"
	Fix        MemoryKind = "fix"
	Preference MemoryKind = "preference"
	Fact       MemoryKind = "fact"
	Todo       MemoryKind = "todo"
	Summary    MemoryKind = "summary"
)

// MemoryKinds lists them all.
func MemoryKinds() []MemoryKind { return []MemoryKind{Decision, Fix, Preference, Fact, Todo, Summary} }

// MemoryState says whether a memory still holds.
type MemoryState string

// The states of a memory.
const (
	Active     MemoryState = "active"
	Resolved   MemoryState = "resolved"
	Superseded MemoryState = "superseded"
	// Forgotten is the state of a row that has lost its text, ref and labels.
	Forgotten MemoryState = "forgotten"
)

// Paths is a list of file paths with a NUL between them.
type Paths string

// JoinPaths packs paths, which hold no NUL.
func JoinPaths(paths []string) Paths { return Paths(strings.Join(paths, "\x00")) }

// List unpacks the paths.
func (p Paths) List() []string {
	return strings.FieldsFunc(string(p), func(r rune) bool { return r == 0 })
}

// Content is what makes two memories one.
type Content struct {
	Project Project
	Ref     string // the memory's name in some other system
	Text    string
}

// Details are what the copies of one memory may disagree on.
type Details struct {
	Author       PublicKey
	Time         time.Time // UTC, in whole milliseconds
	Kind         MemoryKind
	By           string // who said it: a label that nobody vouches for
	Conversation string
	Source       string // the way by which it came in
	Files        Paths
}

// Memory is a memory as recall shows it, with the details of one of its copies.
type Memory struct {
	Seq   MemorySeq
	ID    MemoryID
	State MemoryState
	Content
	Details
}

// Private stands for the pool of what is in none.
var Private PoolID

// A Copy is one create operation, in one pool.
type Copy struct {
	Memory MemorySeq
	ID     OperationID
	Pool   PoolID
	Details
}

// Effect is the type of an operation.
type Effect string

// A Mark is what an operation other than a create says of one copy.
type Mark struct {
	Target    OperationID
	Operation OperationID
	Pool      PoolID
	Effect    Effect
	Author    PublicKey
	Time      time.Time
	Successor OperationID // the copy that replaces the target, or zero
	Cancels   OperationIDs
}

// A Receipt says which operation a record carried.
type Receipt struct {
	Record    RecordID
	Operation OperationID
}

// MemoryViews reads memories and their search index.
type MemoryViews interface {
	Memories() MemoryReader
	Histories() HistoryReader
	Index() IndexReader
}

// MemoryWriters writes memories and their search index.
type MemoryWriters interface {
	MemoryWriter() MemoryWriter
	Retractor() Retractor
	IndexWriter() IndexWriter
}

// A MemoryReader reads memories. Lists come in order of Seq, without what is
// not there.
type MemoryReader interface {
	// CountActive counts the active memories of all projects.
	CountActive(ctx context.Context) (int64, error)
	// LastSeq returns the highest Seq, or 0.
	LastSeq(ctx context.Context) (MemorySeq, error)
	ByID(ctx context.Context, ids []MemoryID) ([]Memory, error)
	BySeq(ctx context.Context, seqs []MemorySeq) ([]Memory, error)
	// Page returns the first memories past after, of one project or of
	// [AllProjects].
	Page(ctx context.Context, project Project, after MemorySeq, limit int) ([]Memory, error)
	// Newest returns a project's active memories of one kind, the latest first.
	Newest(ctx context.Context, project Project, kind MemoryKind, limit int) ([]Memory, error)
	// CountOfKind counts all of those.
	CountOfKind(ctx context.Context, project Project, kind MemoryKind) (int64, error)
	// Window returns the nearest memories first.
	Window(ctx context.Context, window MemoryWindow) ([]Memory, error)
	// Shelf is Window for one project's memories of one state and kind. It passes
	// over no others, however many there are.
	Shelf(ctx context.Context, window MemoryWindow, state MemoryState, kind MemoryKind) ([]MemoryPoint, error)
	// NextProject returns the first project past after, in the order of bytes, with
	// a memory that is not forgotten; or "".
	NextProject(ctx context.Context, after Project) (Project, error)
}

// A MemoryPoint is a memory's place in the order of time and Seq.
type MemoryPoint struct {
	Time time.Time
	Seq  MemorySeq
}

// A MemoryWindow selects the memories to one side of a point in the order of
// time and Seq, without the point itself.
type MemoryWindow struct {
	Project  Project // or [AllProjects]
	Time     time.Time
	Seq      MemorySeq
	Backward bool
	Limit    int
}

// A HistoryReader reads the operations behind memories. Copies come in order
// of memory, ID and pool; marks in order of target, operation and pool.
type HistoryReader interface {
	CopiesOf(ctx context.Context, memories []MemorySeq) ([]Copy, error)
	CopiesByID(ctx context.Context, ids []OperationID) ([]Copy, error)
	MarksOn(ctx context.Context, targets []OperationID) ([]Mark, error)
	MarksBySuccessor(ctx context.Context, successors []OperationID) ([]Mark, error)
}

// A MemoryWriter writes memories and their operations. Adding a copy, a mark
// or a receipt for the second time changes nothing.
type MemoryWriter interface {
	// Put adds each memory, or replaces all but the ID and project of the one that
	// has its Seq. No Seq may be given twice.
	Put(ctx context.Context, memories []Memory) error
	AddCopies(ctx context.Context, copies []Copy) error
	// EraseCopies empties the labels and files of these memories' copies. Where
	// the engine can, nothing that this transaction overwrites then stays in its
	// files.
	EraseCopies(ctx context.Context, memories []MemorySeq) error
	AddMarks(ctx context.Context, marks []Mark) error
	AddReceipts(ctx context.Context, pool PoolID, receipts []Receipt) error
}

// A Retractor deletes what a pool's records brought.
type Retractor interface {
	// DeleteReceipts returns the operations that the deleted receipts named.
	DeleteReceipts(ctx context.Context, pool PoolID, records []RecordID) ([]OperationID, error)
	// Receipted returns those of the operations that a receipt names.
	Receipted(ctx context.Context, pool PoolID, operations []OperationID) ([]OperationID, error)
	// DeleteCopies returns the memories of the deleted copies.
	DeleteCopies(ctx context.Context, pool PoolID, operations []OperationID) ([]MemorySeq, error)
	// DeleteMarks deletes supersedes, resolves and reopens, and returns their targets.
	DeleteMarks(ctx context.Context, pool PoolID, operations []OperationID) ([]OperationID, error)
}
