package codex

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/tarnmem/tarn/domain/setup"
	"github.com/tarnmem/tarn/ports"
)

// Codex hides its environment from MCP servers but not from hooks, and both must
// reach the same database.
const serverTable = `[mcp_servers.tarn]
command = %s
args = ["mcp"]
env_vars = ["TARN_HOME", "TARN_DATABASE_URL", "XDG_CONFIG_HOME", "XDG_DATA_HOME", ` +
	`"PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGOPTIONS", ` +
	`"PGSSLMODE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY", "PGSSLPASSWORD", "SSL_CERT_FILE"]
`

// Client describes the Codex of the user with this home, and how it comes to run
// program.
func Client(home, program string) setup.Client {
	folder := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	hooks := setup.Hooks{Client: ports.Codex, Program: program}
	return setup.Client{
		Hooks: hooks, Title: "Codex", Command: "codex", Folder: folder,
		History:    []string{filepath.Join(folder, "sessions"), filepath.Join(folder, "archived_sessions")},
		Activation: "start `codex` and approve tarn's hooks when it asks, or with /hooks; until then it skips them silently",
		Settings: []setup.Settings{
			setup.JSONSettings(filepath.Join(folder, "hooks.json"), hooks.Add, hooks.Remove),
			{
				Path:   filepath.Join(folder, "config.toml"),
				Add:    func(text string) (string, error) { return setServer(text, program) },
				Remove: func(text string) (string, error) { return setServer(text, "") },
			},
		},
	}
}

// setServer makes program tarn's MCP server, or removes the server if there is no
// program. No TOML library keeps comments, so it edits the text, and then checks
// that the file means nothing else than before.
func setServer(text, program string) (string, error) {
	others, current, err := readConfig(text)
	if err != nil || current == program {
		return text, err
	}
	edited := spliceServer(text, current, program)
	if after, command, err := readConfig(edited); err != nil || command != program || !reflect.DeepEqual(others, after) {
		return "", errors.New("its MCP servers are not written as tables such as [mcp_servers.tarn]")
	}
	return edited, nil
}

func spliceServer(text, current, program string) string {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	if current == "" {
		table := fmt.Sprintf(serverTable, setup.Quote(program))
		if text != "" {
			table = "\n" + table
		}
		return text + strings.ReplaceAll(table, "\n", newline)
	}
	// A table ends at its last key: the comments after that belong to the next.
	tables := regexp.MustCompile(`(?m)(\r?\n)?^[ \t]*\[mcp_servers\."?tarn"?(\.[^\]]*)?\].*\n?((\s*#.*\n)*\s*[^\s#\[].*\n?)*`)
	return tables.ReplaceAllStringFunc(text, func(table string) string {
		if program != "" {
			return regexp.MustCompile(`(?m)^[ \t]*command[ \t]*=[^\r\n]*`).ReplaceAllLiteralString(table, "command = "+setup.Quote(program))
		}
		if at := strings.Index(text, table); at > 0 && text[at-1] != '\n' && at+len(table) < len(text) {
			return newline // it also ended the line before
		}
		return ""
	})
}

// readConfig returns the command of tarn's server, and all else.
func readConfig(text string) (others map[string]any, command string, _ error) {
	others = map[string]any{}
	if err := toml.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &others); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			err = fmt.Errorf("line %d is not valid TOML in UTF-8", line)
		}
		return nil, "", err
	}
	if servers, ok := others["mcp_servers"].(map[string]any); ok {
		server, _ := servers["tarn"].(map[string]any)
		command, _ = server["command"].(string)
		if delete(servers, "tarn"); len(servers) == 0 {
			delete(others, "mcp_servers")
		}
	}
	return others, command, nil
}
