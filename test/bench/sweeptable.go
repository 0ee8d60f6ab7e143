package main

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

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const sweepQuestion = "Why does the type check fail when we change the size of a register?"

// each makes an operation of each line. One that begins with * has the whole world for its job.
func each(of func(line string) operation, lines ...string) []operation {
	return ports.Map(lines, func(line string) operation {
		line, whole := strings.CutPrefix(line, "*")
		o := of(line)
		o.whole = whole
		return o
	})
}

func commandOperations() []operation {
	return append(each(command,
		"version", "config", "completion bash", "migrate status --local", "migrate verify --local", "*status",
		"remember Note {n}", "remember Note {n} --pool pool2", "recall get {id}", "resolve {id}", "reopen {id}", "share {id} --pool pool3",
		"recall search function", "recall search returns error value", `recall search "the"`, `recall search "returns_the"`, "recall search con*",
		"recall search funxtion", "recall search "+sweepQuestion, "recall search function --all-projects", "recall search zebras --state superseded",
		"recall search function --author ada", "recall search function --pool pool1", "*recall search function --exhaustive",
		"recall search function --prompts", "*recall search function --prompts --all-projects",
		"recall timeline", "recall timeline {id}", "recall timeline --all-projects", "recall timeline --all-projects --state resolved",
		"recall timeline --author ada", "recall timeline --pool pool1", "recall compare report",
		"*pool list", "pool members pool0", "pool invite pool4 --no-wait", "pool rotate pool5", "*sync",
		"*export --all-projects", "*capture {dir}/transcripts", "*backup local {dir}/local{n}", "*repair"),
		operation{name: "import 100 lines", run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			var lines strings.Builder
			for range 100 {
				lines.WriteString(w.spell(`{"text": "The function returns error {n}"}` + "\n"))
			}
			return finished(w.dev.command(ctx, []byte(lines.String()), "import", "-"))
		}},
		operation{name: "forget", run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			var saved struct{ ID string }
			if err := w.dev.ask(ctx, &saved, nil, "remember", w.spell("A secret {n}")); err != nil {
				return nil, err
			}
			return finished(w.dev.command(ctx, nil, "forget", saved.ID))
		}})
}

// command takes an underscore for a space within an argument.
func command(line string) operation {
	return operation{name: fmt.Sprintf("%.50s", line), run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
		args := ports.Map(strings.Fields(line), func(arg string) string { return w.spell(strings.ReplaceAll(arg, "_", " ")) })
		return finished(w.dev.command(ctx, nil, args...))
	}}
}

func finished(command *exec.Cmd) (*exec.Cmd, error) {
	_, err := output(command)
	return command, err
}

func hookOperations() []operation {
	return each(func(event string) operation {
		return operation{name: "hook " + event, run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			session := w.spell("hooked{n}")
			transcript := filepath.Join(w.relay.dir, session+".jsonl")
			if err := os.WriteFile(transcript, turn(session, 0, w.dev.dir, sweepQuestion, time.Now().AddDate(0, 0, -20)), 0o600); err != nil {
				return nil, err
			}
			payload := map[string]string{"hook_event_name": event, "session_id": session, "cwd": w.dev.dir, "transcript_path": transcript, "prompt": sweepQuestion}
			return finished(w.dev.command(ctx, jsonLines(payload), "hook", "claude-code"))
		}}
	}, "SessionStart", "UserPromptSubmit", "Stop")
}

func relayOperations() []operation {
	operations := each(func(line string) operation {
		return operation{name: line, run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			return finished(w.relay.tarn(ctx, strings.Fields(w.spell(line))...))
		}}
	}, "grant issue", "*grant list", "shard status", "*shard pools control", "shard rebalance --dry-run", "*move status", "*job list",
		"cluster status", "migrate status --relay")

	operations = append(operations, each(func(path string) operation {
		return operation{name: "relay /ui/" + path, run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			_, err := w.operator.get(ctx, consolePage{path: w.spell(path)})
			return nil, err
		}}
	}, "", "teams", "teams?q=team+42.", "*teams/{team}", "grants", "shards", "moves", "nodes", "jobs", "../readyz")...)

	request := func(name string, target func(*pool) wire.Target) operation {
		return operation{name: "relay " + name, run: func(_ context.Context, w *world) (*exec.Cmd, error) {
			owner, err := dialDevice(w.relay.address, w.relay.pool.owner.Signer, w.relay.incarnation)
			if err != nil {
				return nil, err
			}
			_, err = owner.call(target(w.relay.pool), wire.TypeBinary, nil)
			return nil, errors.Join(err, owner.Close())
		}}
	}
	return append(operations,
		request("chain", func(p *pool) wire.Target { return wire.ChainTarget(p.id, int64(len(p.writers))) }),
		request("pull", func(p *pool) wire.Target { return wire.PullTarget(p.id, ports.Cursor{}) }),
		request("claims", func(p *pool) wire.Target { return wire.ClaimsTarget(p.id) }),
		request("offer", func(p *pool) wire.Target {
			return wire.OfferTarget(p.id, membership.NewInvitation("", p.id).Offer().Locator)
		}),
		request("suspension", func(p *pool) wire.Target { return wire.SuspendTarget(p.id, wire.PublicKey(p.writers[1].signer), false) }),
		operation{name: "relay append", run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			supply, err := w.relay.pool.seal(shape{clients: 1, batch: 1}, 1)
			if err != nil {
				return nil, err
			}
			return nil, (&ledger{log: w.relay}).sendAll(ctx, supply)
		}})
}

func servedOperations() []operation {
	tools := each(func(line string) operation {
		tool, arguments, _ := strings.Cut(line, " ")
		return operation{name: fmt.Sprintf("%.50s", line), served: true, run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			result, err := w.agent.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(w.spell(arguments))})
			if err == nil && result.IsError {
				err = errors.New(result.Content[0].(*mcp.TextContent).Text)
			}
			return nil, err
		}}
	}, `memory_search {"query":"function"}`, `memory_search {"query":"`+sweepQuestion+`"}`, `memory_get {"ids":["{id}"]}`,
		`memory_timeline {}`, `memory_save {"text":"Note {n}"}`, `memory_resolve {"id":"{id}"}`)

	return append(tools, each(func(path string) operation {
		return operation{name: "console /" + path, served: true, run: func(ctx context.Context, w *world) (*exec.Cmd, error) {
			_, err := w.console.get(ctx, consolePage{path: w.spell(path)})
			return nil, err
		}}
	}, "", "?q=function", "?q=returns+error+value", "?q=a*", "?q=%22the%22", "timeline?events=1", "timeline?events=1&project=example.com/acme/shop",
		"timeline?state=resolved", "memories/{id}", "new", "briefing?project=example.com/acme/shop", "*pools", "*health", "database", "comparison")...)
}

func (w *world) startServers(ctx context.Context) (err error) {
	var agent *exec.Cmd
	if w.agent, agent, err = w.dev.connect(ctx); err != nil {
		return err
	}
	if w.console, w.local, err = w.relay.harness.serveLocal(ctx, w.dev); err == nil {
		w.servers = []int{agent.Process.Pid, w.local.command.Process.Pid}
	}
	return err
}

func (w *world) stopServers() (err error) {
	if w.agent != nil {
		err = w.agent.Close()
	}
	if w.local != nil {
		err = errors.Join(err, w.local.remove())
	}
	w.agent, w.local, w.servers = nil, nil, nil
	return err
}
