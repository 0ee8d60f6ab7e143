package ports

// MemoryViews reads memories and their search index.
type MemoryViews interface{}

// MemoryWriters writes memories and their search index.
type MemoryWriters interface{}
