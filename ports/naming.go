package ports

import "context"

// A Naming says that something was stored under a project's name, and what that
// project came to be called.
type Naming struct {
	Root   string // the work tree that had the name, or "" if a person said so
	Name   Project
	Became Project // "" while the name holds
}

// NamingViews reads the names that projects have had.
type NamingViews interface {
	Namings() NamingReader
}

// NamingWriters writes them.
type NamingWriters interface {
	NamingWriter() NamingWriter
}

// A NamingReader lists namings, in the order of the bytes of Root, Name and Became.
type NamingReader interface {
	// In returns those of one work tree.
	In(ctx context.Context, root string) ([]Naming, error)
	// Of returns those of one name.
	Of(ctx context.Context, name Project) ([]Naming, error)
	// Changed returns all that have a Became.
	Changed(ctx context.Context) ([]Naming, error)
}

// A NamingWriter writes namings. Neither method minds being repeated.
type NamingWriter interface {
	Add(ctx context.Context, naming Naming) error
	Delete(ctx context.Context, naming Naming) error
}
