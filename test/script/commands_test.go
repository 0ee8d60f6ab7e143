package script

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/testdb"
)

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE CMD ARG...")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func database(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: database VAR...")
	}
	session := sessionOf(ts)
	for _, variable := range args {
		ts.Setenv(variable, session.engine.URL(session.t).Reveal())
	}
}

func expand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: expand FILE")
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

func await(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: await FILE TEXT")
	}
	for deadline := time.Now().Add(relayPatience); !strings.Contains(ts.ReadFile(args[0]), args[1]); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("%s holds only:\n%s", args[0], ts.ReadFile(args[0]))
		}
	}
}

// hook undoes a call for which the machine was too busy, and repeats it.
func hook(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: hook FILE ARG...")
	}
	home, saved := ts.Getenv("TARN_HOME"), filepath.Join(sessionOf(ts).t.TempDir(), "home")
	ts.Check(os.MkdirAll(home, 0o700))
	ts.Check(exec.Command("cp", "-Rp", home, saved).Run())
	for deadline := time.Now().Add(relayPatience); ; {
		// A detached process inherits the third descriptor, and so keeps stderr's pipe open.
		ts.Check(ts.Exec("sh", append([]string{"-c", `exec tarn hook "$@" <"$0" 3>&2`}, args...)...))
		if exec.Command("grep", "-rqE", "hook_timeout|capture_behind", filepath.Join(home, "hooks")).Run() != nil {
			return
		} else if time.Now().After(deadline) {
			ts.Fatalf("each hook runs out of time")
		}
		ts.Check(os.RemoveAll(home))
		ts.Check(exec.Command("cp", "-Rp", saved, home).Run())
	}
}

func runSQL(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: sql URL STATEMENT")
	}
	db := testdb.Raw(sessionOf(ts).t, ports.NewDatabaseURL(args[0]))
	defer func() { ts.Check(db.Close()) }()
	rows, err := db.Query(args[1])
	ts.Check(err)
	defer func() { ts.Check(rows.Close()) }()
	columns, err := rows.Columns()
	ts.Check(err)
	out := ts.Stdout()
	for rows.Next() {
		targets, cells := make([]any, len(columns)), make([]string, len(columns))
		for i := range targets {
			targets[i] = &sql.NullString{}
		}
		ts.Check(rows.Scan(targets...))
		for i, target := range targets {
			cells[i] = target.(*sql.NullString).String
		}
		_, _ = fmt.Fprintln(out, strings.Join(cells, " "))
	}
	ts.Check(rows.Err())
}

func field(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: field PATH VAR")
	}
	ts.Setenv(args[1], lookUp(ts, args[0]))
}

func expectJSON(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: json PATH VALUE")
	}
	if got := lookUp(ts, args[0]); (got == args[1]) == negated {
		ts.Fatalf("%s is %q", args[0], got)
	}
}

// lookUp returns a string's text, and any other value's JSON. Stdout must be
// exactly one value.
func lookUp(ts *testscript.TestScript, path string) string {
	var value json.RawMessage
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for step := range strings.SplitSeq(path, ".") {
		children := map[string]json.RawMessage{}
		if value[0] == '[' {
			var items []json.RawMessage
			ts.Check(json.Unmarshal(value, &items))
			children["#"] = json.RawMessage(strconv.Itoa(len(items)))
			for i, item := range items {
				children[strconv.Itoa(i)] = item
			}
		} else {
			ts.Check(json.Unmarshal(value, &children))
		}
		if value = children[step]; value == nil {
			ts.Fatalf("the output has no %q of %s", step, path)
		}
	}
	text := string(value)
	if value[0] == '"' {
		ts.Check(json.Unmarshal(value, &text))
	}
	return text
}
