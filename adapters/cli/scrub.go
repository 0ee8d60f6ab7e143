package cli

import "context"

// scrubCommand is what a hook leaves running, having no time for it.
type scrubCommand struct{}

// AutoScrub clears the database's files of what retention has erased.
type AutoScrub interface {
	// Start starts a process that calls Run, if a scrub is owed.
	Start(ctx context.Context) error
	Run(ctx context.Context) error
}

func (scrubCommand) Run(ctx context.Context, auto AutoScrub) error { return auto.Run(ctx) }
