package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A program is the user's own agent, run with their login.
type program ports.ModelConfig

func (p program) askClaude(ctx context.Context, request ports.ModelRequest) ([]byte, error) {
	return inEmptyFolder(func(folder string) ([]byte, error) {
		out, err := p.run(ctx, folder, request.Data, append(p.choice(),
			"-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence",
			"--system-prompt", request.Instructions, "--output-format", "json", "--json-schema", request.Schema)...)
		var result struct {
			IsError bool            `json:"is_error"`
			Result  string          `json:"result"`
			Output  json.RawMessage `json:"structured_output"`
		}
		if json.Unmarshal(out, &result) == nil && result.IsError {
			return nil, fmt.Errorf("claude: %.200s", result.Result)
		}
		return result.Output, err
	})
}

func (p program) askCodex(ctx context.Context, request ports.ModelRequest) ([]byte, error) {
	return inEmptyFolder(func(folder string) ([]byte, error) {
		const schema = "schema.json"
		if err := os.WriteFile(filepath.Join(folder, schema), []byte(request.Schema), 0o600); err != nil {
			return nil, err
		}
		// Codex refuses to switch off a server that has no command.
		return p.run(ctx, folder, request.Instructions+"\n\n"+request.Data, append(append([]string{"exec"}, p.choice()...),
			"--ephemeral", "--disable", "hooks", "--disable", "shell_tool", "-s", "read-only",
			"-c", `mcp_servers.tarn.command="tarn"`, "-c", "mcp_servers.tarn.enabled=false",
			"--skip-git-repo-check", "--output-schema", schema, "-")...)
	})
}

func (p program) choice() []string {
	if p.Name == "" {
		return nil
	}
	return []string{"--model=" + p.Name}
}

// inEmptyFolder keeps a project's instructions and settings from the program.
func inEmptyFolder(work func(folder string) ([]byte, error)) ([]byte, error) {
	folder, err := os.MkdirTemp("", "tarn-model-")
	if err != nil {
		return nil, err
	}
	answer, err := work(folder)
	return answer, errors.Join(err, os.RemoveAll(folder))
}

func (p program) run(ctx context.Context, folder, input string, args ...string) ([]byte, error) {
	var out, complaints tail
	command := exec.CommandContext(ctx, string(p.Provider), args...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = folder, strings.NewReader(input), &out, &complaints
	command.Env = append(command.Environ(), ports.InternalVariable+"=1")
	// An interrupt lets the launcher of a package end its own child.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = 2 * time.Second
	if err := command.Run(); err != nil {
		// Codex repeats its input there, and a fault outlives forgetting.
		last := strings.TrimSpace(string(complaints))
		if last = last[strings.LastIndexByte(last, '\n')+1:]; strings.Contains(input, last) {
			return out, fmt.Errorf("%s: %w", p.Provider, err)
		}
		return out, fmt.Errorf("%s: %w: %.200s", p.Provider, err, last)
	}
	return out, nil
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(more []byte) (int, error) {
	*t = append(*t, more...)
	*t = (*t)[max(0, len(*t)-longestAnswer):]
	return len(more), nil
}
