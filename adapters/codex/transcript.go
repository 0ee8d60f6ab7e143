// Package codex knows Codex's transcripts and settings.
package codex

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

var bookkeeping = []string{"inter_agent_communication_metadata", "token_usage_record", "world_state", "reasoning"}

// notTyped lists how the user's messages start that the client wrote itself.
var notTyped = []string{"<environment_context>", "<user_instructions>", "<hook_prompt", "<turn_aborted>", "<user_shell_command>", "# AGENTS.md instructions"}

// Format implements [capture.Format].
type Format struct{}

// Client implements [capture.Format].
func (Format) Client() ports.AgentClient { return ports.Codex }

// Recognises implements [capture.Format].
func (Format) Recognises(line string) bool {
	fields := gjson.Parse(line).Map()
	return isBareHeader(fields) ||
		fields["payload"].IsObject() && slices.Contains([]string{"session_meta", "event_msg", "response_item", "turn_context"}, fields["type"].Str)
}

// The first versions wrote their header, and each item, without an envelope.
func isBareHeader(fields map[string]gjson.Result) bool {
	return !fields["type"].Exists() && fields["id"].Exists() && fields["timestamp"].Exists() && fields["instructions"].Exists()
}

// Parse implements [capture.Format].
func (Format) Parse(line string, scene *capture.Scene) (steps []capture.Step, known bool) {
	whole := gjson.Parse(line)
	fields := whole.Map()
	kind, payload := fields["type"].Str, fields["payload"]
	if ordinal := fields["ordinal"]; ordinal.Exists() && ordinal.Int() < scene.Inherited {
		return nil, true
	}
	scene.SetTime(fields["timestamp"].Str)
	switch kind {
	case "session_meta":
		begin(payload, scene)
	case "turn_context":
		scene.Folder = cmp.Or(payload.Get("cwd").Str, scene.Folder)
	case "event_msg":
		return event(payload, scene), true
	case "response_item":
		return toolItem(payload, scene), true
	case "compacted":
		return unnamed(ports.EventCompaction, payload.Get("message").Str, scene), true
	case "message":
		return bareMessage(whole, scene), true
	case "function_call", "function_call_output", "local_shell_call":
		return toolItem(whole, scene), true
	default:
		if !isBareHeader(fields) {
			return nil, slices.Contains(bookkeeping, kind) || fields["record_type"].Exists()
		}
		begin(whole, scene)
	}
	return nil, true
}

// begin reads a header. Any but the first heads the history that a fork copied.
func begin(meta gjson.Result, scene *capture.Scene) {
	id := meta.Get("id").Str
	if scene.Origin = id; scene.Session != "" {
		return
	}
	parent := cmp.Or(meta.Get("parent_thread_id").Str, meta.Get("source.subagent.thread_spawn.parent_thread_id").Str)
	if parent != "" || meta.Get("source.subagent").Exists() {
		scene.Agent = id
	}
	scene.Session, scene.Folder = cmp.Or(meta.Get("session_id").Str, parent, id), meta.Get("cwd").Str
	scene.Project, _ = memory.ProjectOfRemote(meta.Get("git.repository_url").Str)
	scene.Inherited = meta.Get("subagent_history_start_ordinal").Int()
	scene.Itemized = meta.Get("history_mode").Str == "paginated"
}

func event(payload gjson.Result, scene *capture.Scene) []capture.Step {
	switch payload.Get("type").Str {
	case "item_completed":
		item := payload.Get("item").Map()
		return completed(scene.Origin+"/"+payload.Get("turn_id").Str+"/"+item["id"].Str, item, scene)
	case "user_message":
		scene.Itemized = false
		return unnamed(ports.EventPrompt, payload.Get("message").Str, scene)
	case "agent_message":
		return unnamed(ports.EventReply, payload.Get("message").Str, scene)
	}
	return nil
}

func completed(key string, item map[string]gjson.Result, scene *capture.Scene) []capture.Step {
	var body ports.EventBody
	switch item["type"].Str {
	case "UserMessage":
		scene.Itemized = true
		return message(key, ports.EventPrompt, textOf(item["content"]))
	case "AgentMessage":
		return message(key, ports.EventReply, textOf(item["content"]))
	case "CommandExecution":
		body = ports.EventBody{
			Tool: "shell", Action: ports.ToolRun, Command: commandOf(item["command"]),
			Exit: int(item["exit_code"].Int()), Output: item["aggregated_output"].Str,
		}
	case "FileChange":
		body = ports.EventBody{Tool: patchTool, Action: ports.ToolEdit, Output: item["stderr"].Str}
		body.Files, body.Text = changes(item["changes"])
	case "McpToolCall":
		body = ports.EventBody{
			Tool: "mcp__" + item["server"].Str + "__" + item["tool"].Str, Action: ports.ToolOther, Output: textOf(item["result"].Get("content")),
		}
	default:
		return nil
	}
	if status := item["status"].Str; body.Exit == 0 && (status == "failed" || status == "declined") {
		body.Exit = 1
	}
	return []capture.Step{{Key: key, Kind: ports.EventTool, EventBody: body}}
}

func message(key string, kind ports.EventKind, text string) []capture.Step {
	if kind == ports.EventPrompt && slices.ContainsFunc(notTyped, func(start string) bool { return strings.HasPrefix(strings.TrimSpace(text), start) }) {
		return nil
	}
	return []capture.Step{capture.Message(key, kind, text)}
}

// unnamed keys a message by its place and text, which a fork's copy shares.
func unnamed(kind ports.EventKind, text string, scene *capture.Scene) []capture.Step {
	scene.Messages++
	return message(scene.Origin+"/"+strconv.FormatInt(scene.Messages, 10)+"/"+text, kind, text)
}

func bareMessage(item gjson.Result, scene *capture.Scene) []capture.Step {
	text := textOf(item.Get("content"))
	if strings.HasPrefix(text, "<environment_context>") {
		scene.Folder = cmp.Or(between(text, "<cwd>", "</cwd>"), between(text, "Current working directory: ", "\n"), scene.Folder)
	}
	switch item.Get("role").Str {
	case "user":
		return unnamed(ports.EventPrompt, text, scene)
	case "assistant":
		return unnamed(ports.EventReply, text, scene)
	}
	return nil
}

// textOf reads a string, or a list of blocks.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	return strings.Join(ports.Map(content.Array(), func(block gjson.Result) string { return block.Get("text").Str }), "\n")
}

func between(text, start, end string) string {
	_, rest, _ := strings.Cut(text, start)
	inside, _, _ := strings.Cut(rest, end)
	return inside
}
