package ports

import "context"

// CellType is what a column holds, on either engine.
type CellType string

// The types of column.
const (
	NumberCell CellType = "number"
	FlagCell   CellType = "flag"
	TextCell   CellType = "text"
	BytesCell  CellType = "bytes"
)

// A Cell is one stored value. A flag is the number 0 or 1, and text is bytes.
type Cell struct {
	Null   bool
	Number int64
	Bytes  []byte
}

// A Row has a cell for each column of its [Shape].
type Row []Cell

// Shape describes a table to a [CopyStore]. Its names are those of a migration,
// never a user's text.
type Shape struct {
	Table   string
	Columns []string
	Types   []CellType
	Key     []string
}

// A Selection is some of a table's rows, in the order of its key.
type Selection struct {
	*Shape
	// Owner, if set, selects the rows whose key begins with it.
	Owner []byte
	// First selects no more than one row.
	First bool
}

// A Scanner reads one snapshot.
type Scanner interface {
	// Scan calls each for the selected rows, and stops at its first error. A row
	// and its bytes are valid only during the call.
	Scan(ctx context.Context, selection Selection, each func(Row) error) error
}

// Rows are bound for one table.
type Rows struct {
	*Shape
	Rows []Row
}

// A CopyStore moves rows without knowing what they mean.
type CopyStore interface {
	// Snapshot runs work on one snapshot, which holds up no writer and lasts as
	// long as work does.
	Snapshot(ctx context.Context, work func(Scanner) error) error
	// Insert adds rows, in the order given, in one durable transaction.
	Insert(ctx context.Context, batch []Rows) error
	// Freeze keeps all writers out while work runs, or fails. It returns [ErrBusy]
	// after a short wait for one that is under way. Reads go on.
	Freeze(ctx context.Context, work func() error) error
	// Claim runs work, or returns [ErrBusy] if another Claim is running. It needs
	// no table, and ends with its process.
	Claim(ctx context.Context, work func() error) error
	// Analyze tells the engine's planner of newly filled tables.
	Analyze(ctx context.Context) error
}

// FileUse says how a database that is a file will be used.
type FileUse int

// The uses of a file.
const (
	LiveFile FileUse = iota
	// DraftFile is thrown away after any failure, so nothing flushes it.
	DraftFile
	// SealedFile never changes, and may lie where nothing can be written.
	SealedFile
)
