// Package agents runs the real Claude Code and Codex against a scripted model,
// with homes of their own and no network but loopback.
package agents

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tarnmem/tarn/test/external"
)

func TestMain(m *testing.M) {
	if err := external.Prepare(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// A user has both clients, and tarn.
type user struct {
	*testing.T
	model
	home, packages string
	env            []string
}

func newUser(t *testing.T) *user {
	external.System(t)
	cache, err := os.UserCacheDir()
	must(t, err)
	cache = filepath.Join(cache, "tarn-test", "agents")
	home, err := os.MkdirTemp(cache, "home-") //nolint:usetesting // the clients do not see /tmp
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	u := &user{T: t, home: home, packages: filepath.Join(cache, "node_modules")}
	server := httptest.NewServer(&u.model)
	t.Cleanup(server.Close)
	u.env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TARN_HOME=" + filepath.Join(home, "memory"),
		"ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_API_KEY=none", "SCRIPTED_KEY=none",
		"DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}
	u.write(".claude/settings.json", "{}\n")
	u.write(".codex/config.toml", `model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "`+server.URL+`/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
`)
	u.run("", "cp", external.Binary(), "tarn")
	return u
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (u *user) path(name string) string { return filepath.Join(u.home, name) }

func (u *user) read(name string) string {
	text, err := os.ReadFile(u.path(name))
	must(u.T, err)
	return string(text)
}

func (u *user) write(name, text string) {
	must(u.T, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	must(u.T, os.WriteFile(u.path(name), []byte(text), 0o600))
}

func (u *user) run(folder, program string, args ...string) string {
	u.Helper()
	ctx, cancel := context.WithTimeout(u.Context(), 3*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stderr, command.WaitDelay = u.path(folder), u.env, &stderr, time.Second
	output, err := command.Output()
	if err != nil {
		u.Fatalf("%s: %v\n%s\n%s", command, err, output, &stderr)
	}
	return string(output)
}

func (u *user) tarn(folder string, args ...string) gjson.Result {
	u.Helper()
	return gjson.Parse(u.run(folder, u.path("tarn"), append(args, "--json")...))
}

// agent runs a client, whose scratch files go to a /tmp of its own unless the
// home is there.
func (u *user) agent(folder, script string, args ...string) {
	u.Helper()
	const hideTmp = `case $HOME in /tmp/*) ;; *) mount -t tmpfs scratch /tmp || exit ;; esac; exec node "$@"`
	u.run(folder, "unshare", append([]string{"--mount", "sh", "-c", hideTmp, "sh", filepath.Join(u.packages, script)}, args...)...)
}

func (u *user) claude(folder, prompt string, script ...turn) []string {
	u.Helper()
	u.play(prompt[:20], script...)
	u.agent(folder, "@anthropic-ai/claude-code/cli-wrapper.cjs", "-p", prompt, "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
	return u.heard()
}

func (u *user) codex(folder, prompt string, script ...turn) []string {
	u.Helper()
	u.play(prompt[:20], script...)
	u.agent(folder, "@openai/codex/bin/codex.js", "exec", "-s", "read-only", prompt)
	return u.heard()
}

// approveHooks writes what Codex does when its user accepts the hooks.
func (u *user) approveHooks() {
	config := bytes.NewBufferString(u.read(".codex/config.toml"))
	for event, groups := range gjson.Get(u.read(".codex/hooks.json"), "hooks").Map() {
		event = strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(event, "_$0"))
		hook := groups.Get("0.hooks.0").Value().(object)
		hook["async"] = false
		fmt.Fprintf(config, "\n[hooks.state.%q]\ntrusted_hash = \"sha256:%x\"\n",
			u.path(".codex/hooks.json")+":"+event+":0:0", sha256.Sum256([]byte(encode(object{"event_name": event, "hooks": []object{hook}}))))
	}
	u.write(".codex/config.toml", config.String())
}
