package setup

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// Codex asks for a hook's approval again when its definition changes, so the
// command and the timeout must outlast upgrades.
const hookTimeoutSeconds = 3

var hookEvents = []string{"SessionStart", "UserPromptSubmit", "Stop", "SubagentStop", "PreCompact", "SessionEnd"}

// Hooks are tarn's entries in the "hooks" object that both clients read.
type Hooks struct {
	Client  ports.AgentClient
	Program string // tarn's absolute path
}

// Add appends the hooks that are missing, so that other hooks keep their
// indexes, and points the rest at the program.
func (h Hooks) Add(d *Document) {
	command := shellWord(h.Program) + " hook " + string(h.Client)
	for _, event := range hookEvents {
		switch group, handler, program := h.find(d, event); program {
		case "":
			d.Append("hooks."+event, fmt.Sprintf(`{"hooks":[{"type":"command","command":%s,"timeout":%d}]}`, Quote(command), hookTimeoutSeconds))
		case h.Program:
		default:
			d.Set(group+handler+".command", Quote(command))
		}
	}
}

// Remove takes out tarn's hooks, wherever its program was.
func (h Hooks) Remove(d *Document) {
	for _, event := range hookEvents {
		for group, handler, program := h.find(d, event); program != ""; group, handler, program = h.find(d, event) {
			if d.Get(group+".hooks.#").Int() == 1 {
				handler = ""
			}
			d.Remove(group + handler)
		}
	}
}

// Programs returns the program of each event's hook, or "" where it has none.
func (h Hooks) Programs(d *Document) []string {
	return ports.Map(hookEvents, func(event string) string {
		_, _, program := h.find(d, event)
		return program
	})
}

// find returns the path of tarn's hook in two parts.
func (h Hooks) find(d *Document, event string) (group, handler, program string) {
	for i := range d.Get("hooks." + event + ".#").Int() {
		group = fmt.Sprintf("hooks.%s.%d", event, i)
		for j := range d.Get(group + ".hooks.#").Int() {
			handler = fmt.Sprintf(".hooks.%d", j)
			word, isHook := strings.CutSuffix(d.Get(group+handler+".command").Str, " hook "+string(h.Client))
			program = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(word, "'"), "'"), `'\''`, "'")
			if isHook && shellWord(program) == word && (program == h.Program || strings.TrimSuffix(path.Base(program), ".exe") == "tarn") {
				return group, handler, program
			}
		}
	}
	return "", "", ""
}

var plainWord = regexp.MustCompile(`^[\w/.+@:-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
