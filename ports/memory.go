package ports

import "context"

// MemoryViews reads memories and their search index.
type MemoryViews interface {
	Memories() MemoryReader
}

// MemoryWriters writes memories and their search index.
type MemoryWriters interface{}

// A MemoryReader reads memories.
type MemoryReader interface {
	// CountActive counts the active memories of all projects.
	CountActive(ctx context.Context) (int64, error)
}
