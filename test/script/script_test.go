// Package script runs the transcripts in testdata against the real main.
//
// A transcript runs on SQLite, or on every engine if it has the line
// "# engines: all". It starts with TARN_HOME=$WORK/home, and $DRIVER is sqlite
// or postgres. Beside testscript's own commands, it has the conditions
// [sqlite] and [postgres], and:
//
//	tarn ARG...            run tarn, as does `exec tarn`
//	exits CODE CMD ARG...  run a program, and require this exit code
//	database VAR...        set each variable to a fresh database's URL
//	expand FILE            replace the $VARIABLES in a file
//	sql URL STATEMENT      run SQL behind tarn's back; rows go to stdout
//	await FILE TEXT        wait until a running process has written TEXT to FILE
//	hook FILE ARG...       run `tarn hook` on a payload, as if it had all the
//	                       time it needs, and wait for what it leaves running
//	field PATH VAR         set a variable from the JSON on the last stdout
//	[!] json PATH VALUE    require this value there
//	relay [ARG...]         start `tarn serve remote` on a free port, and set
//	                       $RELAY_URL; its output goes to $WORK/relay.out and
//	                       $WORK/relay.err
//	relay stop|kill        end the newest relay by SIGTERM or SIGKILL; the next
//	                       one takes its port
//
// A PATH is like results.0.id; 'results.#', in quotes, is a length.
package script

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tarnmem/tarn/app"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"tarn": func() { os.Exit(app.Main(os.Args[1:])) },
		// testscript has no other way to list a transcript's variables.
		"environ": func() { _ = json.NewEncoder(os.Stdout).Encode(os.Environ()) },
	})
}

var onAllEngines = regexp.MustCompile(`(?m)^# engines: all$`)

func TestScripts(t *testing.T) {
	transcripts, err := filepath.Glob("testdata/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	testdb.Each(t, func(t *testing.T, engine testdb.Engine) {
		var files []string
		for _, file := range transcripts {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if engine.Dialect == ports.SQLite || onAllEngines.Match(text) {
				files = append(files, file)
			}
		}
		testscript.Run(t, testscript.Params{
			Files: files,
			Setup: func(env *testscript.Env) error {
				env.Setenv("TARN_HOME", filepath.Join(env.WorkDir, "home"))
				env.Setenv("DRIVER", string(engine.Dialect))
				env.Values[sessionKey{}] = &session{t: env.T().(testing.TB), engine: engine}
				return nil
			},
			Condition: func(name string) (bool, error) {
				if dialect := ports.Dialect(name); dialect == ports.SQLite || dialect == ports.Postgres {
					return dialect == engine.Dialect, nil
				}
				return false, fmt.Errorf("unknown condition %q", name)
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"exits": exits, "database": database, "sql": runSQL, "field": field, "json": expectJSON, "relay": relay, "expand": expand,
				"await": await, "hook": hook,
			},
		})
	})
}

// session is the state of one transcript's run.
type session struct {
	t            testing.TB
	engine       testdb.Engine
	relays       []*relayProcess
	freedAddress string
}

type sessionKey struct{}

func sessionOf(ts *testscript.TestScript) *session { return ts.Value(sessionKey{}).(*session) }
