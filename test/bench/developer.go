package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarnmem/tarn/ports"
)

// A developer is one person's tarn, in a clone of a project.
type developer struct {
	binary, dir string
	folder      string            // to work in
	database    ports.DatabaseURL // if not the default
}

func (h *harness) newDeveloper(ctx context.Context, notes []note) (developer, error) {
	dev, err := h.emptyDeveloper(ctx)
	if err != nil {
		return dev, err
	}
	return dev, dev.store(ctx, notes)
}

func (h *harness) emptyDeveloper(ctx context.Context) (dev developer, err error) {
	dev.binary, err = filepath.Abs(h.Binary)
	if err != nil {
		return dev, err
	}
	if dev.dir, err = os.MkdirTemp(h.work, "developer-"); err != nil {
		return dev, err
	}
	for _, args := range [][]string{{"init", "-q"}, {"remote", "add", "origin", "https://example.com/acme/shop"}} {
		if _, err := output(exec.CommandContext(ctx, "git", append([]string{"-C", dev.dir}, args...)...)); err != nil {
			return dev, err
		}
	}
	dev.folder = dev.dir
	return dev, nil
}

func (dev developer) command(ctx context.Context, stdin []byte, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, dev.binary, args...)
	command.Dir, command.Stdin = dev.folder, bytes.NewReader(stdin)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dev.dir, "TARN_HOME=" + filepath.Join(dev.dir, "home"), "TARN_DATABASE_URL=" + dev.database.Reveal()}
	return command
}

// ask runs a command and reads its JSON.
func (dev developer) ask(ctx context.Context, answer any, stdin []byte, args ...string) error {
	text, err := output(dev.command(ctx, stdin, append([]string{"--json"}, args...)...))
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), answer)
}

func (dev developer) store(ctx context.Context, notes []note) error {
	var counts struct{ Imported int }
	if err := dev.ask(ctx, &counts, jsonLines(notes...), "import", "-"); err != nil || counts.Imported == len(notes) {
		return err
	}
	return fmt.Errorf("%d of %d notes were imported", counts.Imported, len(notes))
}

func jsonLines[T any](values ...T) []byte {
	var lines bytes.Buffer
	for _, value := range values {
		_ = json.NewEncoder(&lines).Encode(value) // plain data
	}
	return lines.Bytes()
}

func readLines[T any](path string) (values []T, err error) {
	content, err := os.ReadFile(path)
	for decoder := json.NewDecoder(bytes.NewReader(content)); err == nil; {
		var value T
		if err = decoder.Decode(&value); err == nil {
			values = append(values, value)
		}
	}
	if errors.Is(err, io.EOF) {
		return values, nil
	}
	return nil, err
}

// recalled sums, over the questions, the share of the evidence in the first ten results.
func (dev developer) recalled(ctx context.Context, questions []question, flags ...string) (sum float64, err error) {
	for _, q := range questions {
		var page struct{ Results []struct{ Ref string } }
		if err := dev.ask(ctx, &page, nil, slices.Concat([]string{"recall", "search"}, flags, []string{"--", q.Question})...); err != nil {
			return 0, err
		}
		for _, result := range page.Results {
			if slices.Contains(q.Evidence, result.Ref) {
				sum += 1 / float64(len(q.Evidence))
			}
		}
	}
	return sum, nil
}

// A searcher answers a query with ten texts, or fails.
type searcher func(ctx context.Context, query string) error

func (dev developer) connect(ctx context.Context) (*mcp.ClientSession, *exec.Cmd, error) {
	command := dev.command(ctx, nil, "mcp")
	command.Stdin = nil
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: command}, nil)
	return session, command, err
}

// serveMCP starts the developer's server, which ends with the harness.
func (h *harness) serveMCP(ctx context.Context, dev developer) (searcher, error) {
	session, _, err := dev.connect(ctx)
	if err != nil {
		return nil, err
	}
	h.onClose(session.Close)
	return func(ctx context.Context, query string) error {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "memory_search", Arguments: map[string]string{"query": query}})
		if err != nil {
			return err
		}
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, "mem_") {
			return fmt.Errorf("the search for %q answers: %s", query, text)
		}
		return nil
	}, nil
}
