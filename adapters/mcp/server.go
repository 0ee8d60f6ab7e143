// Package mcp serves memories to an agent over the Model Context Protocol.
package mcp

import (
	"context"
	"encoding/json"
	"io"
	"runtime/debug"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/recall"
	"github.com/tarnmem/tarn/ports"
)

// Both clients show an agent only this until it asks for a tool.
const instructions = "This project's memory, from earlier conversations and teammates. Call memory_search before debugging an error, " +
	"making a design choice, or asking the user what they may have said before. Call memory_save for what should outlast this conversation. " +
	briefing.Caution

const scopeProperties = `"all_projects":{"type":"boolean"},"kind":{"type":"string"},` +
	`"since":{"type":"string","description":"Date, or age like 7d"},"until":{"type":"string"},` +
	`"author":{"type":"string"},"pool":{"type":"string"},"state":{"enum":["active","resolved","superseded","all"]},` +
	`"limit":{"type":"integer","minimum":1,"maximum":50},"cursor":{"type":"string"}`

// A Server answers one client, about the project of its working folder.
type Server struct {
	Here       ports.Here
	Searcher   *recall.Searcher
	Comparison *recall.Comparison
	Reader     *memory.Reader
	Keeper     *memory.Keeper
	Briefer    *briefing.Briefer
	Clock      ports.Clock
}

// Serve returns when the client closes in, or ctx ends.
func (s Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	about := &mcp.Implementation{Name: "tarn"}
	if build, ok := debug.ReadBuildInfo(); ok {
		about.Version = build.Main.Version
	}
	server := mcp.NewServer(about, &mcp.ServerOptions{Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	// A write stays open-world: in a linked project it reaches teammates.
	writes := &mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(false)}
	add(server, s.search, "memory_search", reads,
		`Find memories by a question or words; also "phrase", OR, -word, prefix*. Gives short rows.`,
		`"query":{"type":"string"},"prompts":{"type":"boolean","description":"Search the user's past prompts instead"},`+scopeProperties, "query")
	add(server, s.get, "memory_get", reads, "Read memories in full.",
		`"ids":{"type":"array","items":{"type":"string"},"minItems":1,"maxItems":20},"offset":{"type":"integer","minimum":0}`, "ids")
	add(server, s.timeline, "memory_timeline", reads, "List memories and past agent activity in time order, around a point or else the latest.",
		`"around":{"type":"string","description":"A mem_ or evt_ ID, or a date"},`+scopeProperties)
	add(server, s.save, "memory_save", writes, "Remember one thing for later conversations. Make it stand alone, with its reason.",
		`"text":{"type":"string"},"kind":{"enum":["decision","fix","preference","fact","todo","summary"]},"files":{"type":"array","items":{"type":"string"}},`+
			`"supersedes":{"type":"string","description":"ID of the memory that this corrects"}`, "text")
	add(server, s.resolve, "memory_resolve", writes, "Mark a memory as done or no longer true.", `"id":{"type":"string"}`, "id")

	err := server.Run(ctx, newStream(in, out))
	if ctx.Err() != nil {
		return nil // a signal is how clients stop their servers
	}
	return err
}

// add registers a tool that answers in lines of text. Its schema is written out,
// since every byte of it is in the agent's context.
func add[In any](server *mcp.Server, run func(context.Context, In) ([]string, error), name string, hints *mcp.ToolAnnotations, description, properties string, required ...string) {
	schema := `{"type":"object","additionalProperties":false,"properties":{` + properties + `}`
	if len(required) > 0 {
		schema += `,"required":["` + strings.Join(required, `","`) + `"]`
	}
	tool := &mcp.Tool{Name: name, Description: description, Annotations: hints, InputSchema: json.RawMessage(schema + "}")}
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		lines, err := run(ctx, in)
		if err != nil {
			lines = []string{err.Error(), ports.Classify(err).Hint}
		}
		text := strings.TrimSpace(strings.Join(lines, "\n"))
		return &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	})
}
