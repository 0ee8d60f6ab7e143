package codex

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/ports"
)

const patchTool = "apply_patch"

// toolItem reads a call or its output as the model saw it. Where finished calls
// have lines of their own, only the plan is not among them.
func toolItem(item gjson.Result, scene *capture.Scene) []capture.Step {
	kind := item.Get("type").Str
	isCall := slices.Contains([]string{"function_call", "custom_tool_call", "local_shell_call"}, kind)
	if !isCall && kind != "function_call_output" && kind != "custom_tool_call_output" {
		return nil
	}
	name, id := item.Get("name").Str, "#"+item.Get("call_id").Str
	arguments := gjson.Parse(item.Get("arguments").Str)
	switch {
	case name == "update_plan":
		todos := ports.Map(arguments.Get("plan").Array(), func(todo gjson.Result) ports.TodoItem {
			return ports.TodoItem{Text: todo.Get("step").Str, Done: todo.Get("status").Str == "completed"}
		})
		return []capture.Step{{Key: scene.Origin + id, Kind: ports.EventTodos, EventBody: ports.EventBody{Todos: todos}}}
	case scene.Itemized || name == "exec": // a script, whose calls cannot be told apart
		return nil
	case isCall:
		return []capture.Step{{Key: scene.Origin + id, Kind: ports.EventTool, Awaits: id, EventBody: call(item, arguments)}}
	}
	return []capture.Step{{Answers: id, EventBody: outcome(textOf(item.Get("output")))}}
}

func call(item, arguments gjson.Result) ports.EventBody {
	name := item.Get("name").Str
	if namespace := item.Get("namespace").Str; namespace != "" {
		name = strings.TrimSuffix(namespace, "__") + "__" + name
	} else if strings.Contains(name, "__") && !strings.HasPrefix(name, "mcp__") {
		name = "mcp__" + name
	}
	command := cmp.Or(arguments.Get("cmd").Str, commandOf(arguments.Get("command")), commandOf(item.Get("action.command")))
	switch {
	case strings.HasPrefix(name, "mcp__"):
	case name == patchTool || strings.HasPrefix(command, patchTool):
		return patch(cmp.Or(item.Get("input").Str, arguments.Get("input").Str, command))
	case command != "":
		return ports.EventBody{Tool: "shell", Action: ports.ToolRun, Command: command}
	}
	return ports.EventBody{Tool: name, Action: ports.ToolOther}
}

// outcome reads an output, which is JSON or has a few lines of header.
func outcome(output string) ports.EventBody {
	if strings.HasPrefix(output, `{"output":`) {
		return ports.EventBody{Exit: int(gjson.Get(output, "metadata.exit_code").Int()), Output: gjson.Get(output, "output").Str}
	}
	header, rest, headed := strings.Cut(output, "\nOutput:\n")
	if !headed {
		if strings.HasPrefix(output, patchTool+" verification failed") {
			return ports.EventBody{Exit: 1, Output: output}
		}
		return ports.EventBody{Output: output}
	}
	exit, _ := strconv.Atoi(cmp.Or(between(header, "Exit code: ", "\n"), between(header, "Process exited with code ", "\n")))
	return ports.EventBody{Exit: exit, Output: rest}
}

// commandOf returns a command as it was typed, without the shell that ran it.
func commandOf(command gjson.Result) string {
	words := ports.Map(command.Array(), func(word gjson.Result) string { return word.Str })
	if len(words) == 3 && strings.HasSuffix(words[0], "sh") && (words[1] == "-lc" || words[1] == "-c") {
		return words[2]
	}
	return strings.Join(words, " ")
}

func patch(text string) ports.EventBody {
	body := ports.EventBody{Tool: patchTool, Action: ports.ToolEdit, Text: changedLines(text)}
	for line := range strings.Lines(text) {
		if _, file, ok := strings.Cut(line, " File: "); ok && strings.HasPrefix(line, "*** ") {
			body.Files = append(body.Files, strings.TrimSpace(file))
		}
	}
	return body
}

// changes lists files by name, since their order in a line is left to chance.
func changes(byFile gjson.Result) (files []string, text string) {
	all := byFile.Map()
	files = slices.Sorted(maps.Keys(all))
	return files, strings.Join(ports.Map(files, func(file string) string {
		sign := "+"
		if all[file].Get("type").Str == "delete" {
			sign = "-"
		}
		return changedLines(all[file].Get("unified_diff").Str) + capture.Signed(sign, all[file].Get("content").Str)
	}), "")
}

func changedLines(diff string) string {
	var changed strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] == '+' || line[0] == '-' {
			changed.WriteString(line)
		}
	}
	return changed.String()
}
