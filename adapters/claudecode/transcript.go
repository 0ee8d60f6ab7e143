// Package claudecode knows Claude Code's transcripts and settings.
package claudecode

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/ports"
)

// bookkeeping lists the types of line that repeat others, or are not part of the
// conversation. Context from hooks is an attachment.
var bookkeeping = []string{
	"agent-name", "ai-title", "api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch",
	"attachment", "call-started", "cost-state", "custom-title", "file-history-snapshot", "last-prompt", "mode",
	"permission-mode", "pr-link", "progress", "queue-operation", "summary", "system", "tag", "tools-used",
}

// notTyped lists how the user's lines start that the client wrote itself.
var notTyped = []string{
	"<command-name>", "<command-message>", "<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>",
	"<task-notification>", "<user-prompt-submit-hook>", "<session-start-hook>", "<ide_opened_file>", "<ide_selection>",
	"[Request interrupted", "Caveat: The messages below", "Stop hook feedback:",
}

// Format implements [capture.Format].
type Format struct{}

// Client implements [capture.Format].
func (Format) Client() ports.AgentClient { return ports.ClaudeCode }

// Recognises implements [capture.Format].
func (Format) Recognises(line string) bool {
	kind := gjson.Get(line, "type").Str
	return kind != "" && gjson.Get(line, "sessionId").Exists() || slices.Contains(bookkeeping, kind)
}

// Parse implements [capture.Format].
func (Format) Parse(line string, scene *capture.Scene) (steps []capture.Step, known bool) {
	role := gjson.Get(line, "type").Str
	if role != "user" && role != "assistant" {
		return nil, slices.Contains(bookkeeping, role)
	}
	fields := gjson.Parse(line).Map()
	uuid, content := fields["uuid"].Str, fields["message"].Get("content")
	if uuid == "" || !content.Exists() {
		return nil, false
	}
	scene.Session, scene.Folder = cmp.Or(fields["sessionId"].Str, scene.Session), cmp.Or(fields["cwd"].Str, scene.Folder)
	scene.SetTime(fields["timestamp"].Str)
	if scene.Agent = ""; fields["isSidechain"].Bool() {
		scene.Agent = cmp.Or(fields["agentId"].Str, "sidechain")
	}
	if fields["isMeta"].Bool() || fields["isApiErrorMessage"].Bool() {
		return nil, true
	}
	kind := ports.EventReply
	if fields["isCompactSummary"].Bool() {
		kind = ports.EventCompaction
	} else if role == "user" {
		kind = ports.EventPrompt
	}

	var said []string
	for i, block := range content.Array() {
		switch block.Get("type").Str {
		case "tool_use":
			steps = append(steps, call(uuid+"/"+strconv.Itoa(i), block))
		case "tool_result":
			steps = append(steps, result(block))
		default:
			if text := textOf(block); text != "" && (kind != ports.EventPrompt || isTyped(text)) {
				said = append(said, text)
			}
		}
	}
	if len(said) == 0 {
		return steps, true
	}
	message := capture.Message(uuid, kind, strings.Join(said, "\n"))
	if role == "user" {
		return append(steps, message), true
	}
	return slices.Insert(steps, 0, message), true
}

// textOf reads a string, or a block of text.
func textOf(block gjson.Result) string {
	if block.IsObject() {
		return block.Get("text").Str
	}
	return block.Str
}

func isTyped(text string) bool {
	text = strings.TrimSpace(text)
	return !slices.ContainsFunc(notTyped, func(start string) bool { return strings.HasPrefix(text, start) })
}

func call(key string, block gjson.Result) capture.Step {
	input := block.Get("input")
	body := ports.EventBody{Tool: block.Get("name").Str, Action: ports.ToolOther}
	if file := cmp.Or(input.Get("file_path").Str, input.Get("notebook_path").Str, input.Get("path").Str); file != "" {
		body.Files = []string{file}
	}
	switch body.Tool {
	case "TodoWrite":
		todos := ports.Map(input.Get("todos").Array(), func(todo gjson.Result) ports.TodoItem {
			return ports.TodoItem{Text: todo.Get("content").Str, Done: todo.Get("status").Str == "completed"}
		})
		return capture.Step{Key: key, Kind: ports.EventTodos, EventBody: ports.EventBody{Todos: todos}}
	case "Bash", "PowerShell":
		body.Action, body.Command = ports.ToolRun, input.Get("command").Str
	case "Edit", "Write", "NotebookEdit":
		body.Action, body.Text = ports.ToolEdit, change(input)
	case "MultiEdit":
		body.Action, body.Text = ports.ToolEdit, strings.Join(ports.Map(input.Get("edits").Array(), change), "")
	case "Read", "NotebookRead", "Grep", "Glob", "LS":
		body.Action = ports.ToolRead
	}
	return capture.Step{Key: key, Kind: ports.EventTool, Awaits: "#" + block.Get("id").Str, EventBody: body}
}

func change(edit gjson.Result) string {
	added := cmp.Or(edit.Get("new_string").Str, edit.Get("content").Str, edit.Get("new_source").Str)
	return capture.Signed("-", edit.Get("old_string").Str) + capture.Signed("+", added)
}

func result(block gjson.Result) capture.Step {
	step := capture.Step{Answers: "#" + block.Get("tool_use_id").Str}
	step.Output = strings.Join(ports.Map(block.Get("content").Array(), textOf), "\n")
	if block.Get("is_error").Bool() {
		step.Exit = 1
		first, rest, _ := strings.Cut(step.Output, "\n")
		if _, err := fmt.Sscanf(first, "Exit code %d", &step.Exit); err == nil {
			step.Output = rest
		}
	}
	return step
}
