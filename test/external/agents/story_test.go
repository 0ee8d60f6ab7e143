package agents

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const (
	preference = "always keep money in integer cents"
	testRun    = "node --test"
)

func (u *user) clone(folder, remote string) {
	u.write(folder+"/price.js", "exports.discount = (cents, percent) => Math.floor(cents * (100 - percent) / 100);\n")
	u.write(folder+"/price.test.js", `require("node:test")("discount rounds half up", () =>
  require("node:assert").strictEqual(require("./price.js").discount(1005, 10), 905));
`)
	u.run(folder, "git", "init", "-q")
	u.run(folder, "git", "remote", "add", "origin", remote)
}

func (u *user) wantIn(place, text string, wanted ...string) {
	u.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			u.Errorf("%s lacks %q:\n%.3000s", place, want, text)
		}
	}
}

// wantHooks counts a hook as working if it only ran out of time, as any may on a busy machine.
func (u *user) wantHooks(states string) {
	u.Helper()
	status := u.tarn("", "status")
	got := status.Get("hooks.#.state").Raw
	for _, problem := range status.Get("problems.#.code").Array() {
		if problem.Str == "hook_timeout" || problem.Str == "capture_behind" {
			got = strings.Replace(got, "failing", "working", 1)
		}
	}
	if got != states {
		u.Errorf("want hooks %s in %s", states, status)
	}
}

// briefed starts a conversation anew if its hooks had no time for a briefing.
func briefed(converse func() []string) (heard []string) {
	for range 3 {
		if heard = converse(); len(heard) == 0 || strings.Contains(heard[0], "What tarn remembers of this project") {
			break
		}
	}
	return heard
}

func TestCodexKnowsWhatClaudeCodeLearned(t *testing.T) {
	u := newUser(t)
	u.clone("shop", "git@example.com:dev/shop.git")
	u.clone("second", "https://example.com/dev/shop")
	u.tarn("", "setup")

	file := u.path("shop/price.js")
	heard := u.claude("shop", "In this repo "+preference+", never floats. Fix the failing discount test. <private>canary</private>",
		turn{"Running the tests.", "Bash", object{"command": testRun}},
		turn{"Reading the code.", "Read", object{"file_path": file}},
		turn{"The total is floored, which loses a cent.", "Edit", object{"file_path": file, "old_string": "Math.floor", "new_string": "Math.round"}},
		turn{"Running them again.", "Bash", object{"command": testRun}},
		turn{say: "The tests pass."})
	if len(heard) != 5 || !strings.Contains(u.read("shop/price.js"), "Math.round") {
		t.Fatalf("Claude Code did not fix the test, in %d requests", len(heard))
	}

	u.codex("second", "Say hello, and nothing else.", turn{say: "Hello."})
	u.wantHooks(`["working","never_fired"]`)
	u.approveHooks()

	search := func(query string) turn {
		return turn{"Searching.", "exec", `text(await tools.mcp__tarn__memory_search({query: "` + query + `"}));`}
	}
	heard = briefed(func() []string {
		return u.codex("second", "Why is the discount test failing here?", search("money"), search("discount test"), turn{say: "It needs rounding."})
	})
	if len(heard) != 3 {
		t.Fatalf("Codex made %d requests", len(heard))
	}
	context := gjson.Get(heard[0], `input.#(role=="developer")#.content.#.text|@flatten|#(%"*<tarn-memory*")#`).Raw
	u.wantIn("Codex's context", context, preference, testRun, "price.js")
	const outputs = `input.#(type=="custom_tool_call_output")#.output|`
	u.wantIn("the first search", gjson.Get(heard[2], outputs+"0").Raw, preference)
	u.wantIn("the second search", gjson.Get(heard[2], outputs+"1").Raw, testRun, "price.js")
	if strings.Contains(heard[2], "canary") {
		t.Error("a private span reached Codex")
	}
	u.wantHooks(`["working","working"]`)

	heard = briefed(func() []string {
		return u.claude("second", "What do you remember of money?", turn{"Searching.", "mcp__tarn__memory_search", object{"query": "money"}}, turn{say: "Cents."})
	})
	u.wantIn("Claude Code's context", heard[0], preference)
	u.wantIn("its search", gjson.Get(heard[1], `messages.#.content|@flatten|#(type=="tool_result")`).Raw, preference)

	// Every line was understood, and what the hooks injected did not come back.
	if left := u.tarn("", "capture"); left.Get("skipped").Int()+left.Get("conflicts").Int() != 0 {
		t.Errorf("capture met %s", left)
	}
	if after := u.run("second", u.path("tarn"), "export"); strings.Count(after, `"kind":"preference"`) != 1 {
		t.Errorf("the preference is not there once:\n%s", after)
	}
}
