package cli

import (
	"context"
	"io"
)

// An AgentServer speaks the Model Context Protocol until its input or ctx ends.
type AgentServer interface {
	Serve(ctx context.Context, in io.Reader, out io.Writer) error
}

type mcpCommand struct{}

func (mcpCommand) Run(ctx context.Context, terminal *Terminal, server AgentServer) error {
	if isTerminal(terminal.Stdin) {
		terminal.notef("This waits for an agent's MCP messages; Ctrl-C ends it. `tarn setup` has your agents start it.")
	}
	return server.Serve(ctx, terminal.Stdin, terminal.Stdout)
}
