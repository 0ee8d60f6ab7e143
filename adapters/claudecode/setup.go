package claudecode

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

const (
	serverPath = "mcpServers.tarn"
	allowPath  = "permissions.allow"
)

// Claude Code asks before every MCP call that is not listed, even a read.
var readingTools = []string{"mcp__tarn__memory_search", "mcp__tarn__memory_get", "mcp__tarn__memory_timeline"}

// Client describes the Claude Code of the user with this home, and how it comes
// to run program.
func Client(home, program string) setup.Client {
	moved := os.Getenv("CLAUDE_CONFIG_DIR")
	folder := cmp.Or(moved, filepath.Join(home, ".claude"))
	hooks := setup.Hooks{Client: ports.ClaudeCode, Program: program}
	return setup.Client{
		Hooks: hooks, Title: "Claude Code", Command: "claude", Folder: folder,
		History:    []string{filepath.Join(folder, "projects")},
		Activation: "start a new conversation in Claude Code",
		Settings: []setup.Settings{
			setup.JSONSettings(filepath.Join(folder, "settings.json"),
				func(d *setup.Document) { hooks.Add(d); allow(d) },
				func(d *setup.Document) { disallow(d); hooks.Remove(d) }),
			setup.JSONSettings(filepath.Join(cmp.Or(moved, home), ".claude.json"),
				func(d *setup.Document) { addServer(d, program) },
				func(d *setup.Document) { d.Remove(serverPath) }),
		},
	}
}

func addServer(d *setup.Document, program string) {
	if command := d.Get(serverPath + ".command"); !command.Exists() {
		d.Set(serverPath, `{"type":"stdio","command":`+setup.Quote(program)+`,"args":["mcp"]}`)
	} else if command.Str != program {
		d.Set(serverPath+".command", setup.Quote(program))
	}
}

func allow(d *setup.Document) {
	for _, tool := range readingTools {
		if allowedAt(d, tool) < 0 {
			d.Append(allowPath, setup.Quote(tool))
		}
	}
}

func disallow(d *setup.Document) {
	for _, tool := range readingTools {
		if i := allowedAt(d, tool); i >= 0 {
			d.Remove(allowPath + "." + strconv.Itoa(i))
		}
	}
}

func allowedAt(d *setup.Document, tool string) int {
	return slices.IndexFunc(d.Get(allowPath).Array(), func(rule gjson.Result) bool { return rule.Str == tool })
}
