package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/tidwall/gjson"

	"github.com/tarnmem/tarn/test/external"
	"github.com/tarnmem/tarn/test/relaytest"
)

// A workstation is a home, in a clone of a project.
type workstation struct {
	*testing.T
	dir string
}

func newWorkstation(t *testing.T) workstation {
	external.System(t)
	w := workstation{t, t.TempDir()}
	must(t, exec.Command("git", "init", "-q", w.dir).Run())
	must(t, exec.Command("git", "-C", w.dir, "remote", "add", "origin", "https://example.com/acme/shop").Run())
	return w
}

func (w workstation) command(args ...string) *exec.Cmd {
	command := exec.Command(external.Binary(), args...)
	command.Dir, command.Stderr = w.dir, w.Output()
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "TARN_HOME=" + filepath.Join(w.dir, "home")}
	return command
}

func (w workstation) feed(stdin string, args ...string) gjson.Result {
	w.Helper()
	command := w.command(args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s", command, err, output)
	}
	return gjson.ParseBytes(output)
}

func (w workstation) tarn(args ...string) gjson.Result {
	w.Helper()
	return w.feed("", append(args, "--json")...)
}

func (w workstation) await(what string, reached func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("there is no sign of", what)
		}
	}
}

// signIn starts `serve local`, and follows the link that `tarn console` gives.
func (w workstation) signIn() *tab {
	server := w.command("serve", "local", "--listen", "127.0.0.1:0", "--log-level", "warn")
	banner, err := server.StdoutPipe()
	must(w.T, err)
	must(w.T, server.Start())
	w.Cleanup(func() {
		must(w.T, server.Process.Signal(os.Interrupt))
		must(w.T, server.Wait())
	})
	_, err = bufio.NewReader(banner).ReadString('\n')
	must(w.T, err)
	b := newTab(w.T)
	b.open(w.tarn("console").Get("url").Str)
	b.sees("Sign out")
	return b
}

// fill stores the sample memories, and a conversation that yields another.
func (w workstation) fill() {
	content, err := os.ReadFile("testdata/memories.json")
	must(w.T, err)
	var memories []map[string]any
	must(w.T, json.Unmarshal(content, &memories))
	var lines strings.Builder
	for _, m := range memories {
		m["time"] = time.Now().Add(-time.Duration(m["hours_ago"].(float64) * float64(time.Hour)))
		must(w.T, json.NewEncoder(&lines).Encode(m))
	}
	w.feed(lines.String(), "import", "-")

	w.tarn("setup", "claude-code")
	transcript := filepath.Join(w.dir, "talk.jsonl")
	const turn = `{"type":%[1]q,"uuid":%[1]q,"sessionId":"7f3a9c","cwd":%q,"timestamp":%q,"message":{"content":[{"type":"text","text":%q}]}}` + "\n"
	then := time.Now().Add(-2 * time.Hour)
	must(w.T, os.WriteFile(transcript, fmt.Appendf(fmt.Appendf(nil, turn, "user", w.dir, then.Format(time.RFC3339), "Add a coupon field. Always use pnpm in this repository."),
		turn, "assistant", w.dir, then.Add(time.Minute).Format(time.RFC3339), "The coupon field is in the cart form, with a test."), 0o600))
	w.await("a hook that ends in time", func() bool {
		w.feed(fmt.Sprintf(`{"hook_event_name":"Stop","session_id":"7f3a9c","cwd":%q,"transcript_path":%q}`, w.dir, transcript), "hook", "claude-code")
		return w.tarn("status").Get("hooks.0.state").Str == "working"
	})
	w.tarn("capture", transcript)
}

func (w workstation) foundPool() {
	relay := relaytest.Start(w.T)
	w.tarn("pool", "create", "storefront", "--relay", relay.URL, "--grant", relay.Grant(w.T).Code(), "--name", "studio")
}

func TestAPersonAndATeamUseTheInstancesConsole(t *testing.T) {
	studio, laptop := newWorkstation(t), newWorkstation(t)
	studio.fill()
	studio.foundPool()
	b := studio.signIn()

	// An invitation that is revoked, and one that lets a teammate in.
	b.click("Pools")
	b.inspect("instance-pools")
	b.click("storefront")
	b.click("Invite a device")
	b.click("Revoke")
	b.sees("No invitation from this device is open")
	b.click("Invite a device")
	b.inspect("instance-invitation")
	laptop.tarn(append(strings.Fields(b.text(".notice .copy code"))[1:], "--name", "field-laptop")...)
	laptop.tarn("remember", "--pool", "storefront", "--kind", "fix", "A retried refund was paid twice. The refund's ID is now the idempotency key.")
	laptop.tarn("sync")
	studio.await("the teammate's memory", func() bool {
		return studio.tarn("recall", "search", "refund", "--author", "field-laptop").Get("results.0").Exists()
	})
	b.click("Health")
	b.sees("working")
	b.inspect("instance-health")

	// Search as one types.
	b.click("Search")
	b.sees("field-laptop")
	b.inspect("instance-newest")
	b.fill("[name=q]", "retr")
	b.misses("polylines")
	b.inspect("instance-search")
	b.choose("[name=project]", "example.com/acme/atlas")
	b.misses("Checkout retries")
	b.sees("file handles")
	b.click("Briefing")
	b.sees("polylines")
	b.choose("[name=project]", "example.com/acme/shop")
	b.sees("Run the linter")
	b.find("pre a")
	b.inspect("instance-briefing")
	b.click("Search")
	b.fill("[name=q]", "sandbxo")
	b.sees("so this is for sandbox")

	// Share, correct, resolve, reopen and forget.
	b.click("The payment sandbox")
	b.unfold("Share")
	b.click("Share with the pool")
	b.sees("Shared.")
	b.unfold("Correct")
	b.fill("[name=text]", "The payment sandbox declines any card that ends in 0002 or 0069.")
	b.click("Save the correction")
	b.sees("In place of: The payment sandbox declines any card that ends in 0002.")
	b.click("Resolve")
	b.click("Reopen")
	b.sees("Resolved by this device, in storefront")
	b.inspect("instance-memory")
	studio.tarn("sync")
	laptop.tarn("sync")
	if got := laptop.tarn("recall", "search", "sandbox").Get("results.#.text").Raw; got != `["The payment sandbox declines any card that ends in 0002 or 0069."]` {
		t.Errorf("the teammate has %s", got)
	}
	b.unfold("Forget")
	b.click("Forget for good")
	b.sees("The memory is forgotten.")
	if got := studio.tarn("recall", "search", "0069").Get("results.#").Int(); got != 0 {
		t.Error("the memory is still found")
	}

	// Where memories come from.
	b.click("A retried refund")
	b.sees("Stored by field-laptop, in storefront")
	b.click("Search")
	b.click("Always use pnpm")
	b.sees("Add a coupon field")
	b.unfold("Correct")
	b.inspect("instance-source")
	b.click("In the timeline")
	b.sees("The coupon field is in the cart form")
	b.inspect("instance-timeline")

	// An agent searches, and a person judges.
	b.click("Comparison")
	b.click("Turn it on")
	studio.feed(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"memory_search","arguments":{"query":"why do we retry payments"}}}
`, "mcp")
	b.click("Comparison")
	b.click("Judge a search")
	b.check("tick an answer", b.find("[name=useful]").Click(proto.InputMouseButtonLeft, 1))
	b.inspect("instance-ballot")
	b.click("Save the judgment")
	b.click("Compare the rankings")
	b.sees("1 of 1")
	b.inspect("instance-comparison")

	b.click("Pools")
	b.click("storefront")
	b.unfold("Change")
	b.inspect("instance-pool")
	b.click("Remove for good")
	b.sees("The device is removed")
	b.misses("field-laptop")
	b.click("Database")
	b.inspect("instance-database")
}

func TestANewInstanceWorksByKeyboardAndKeepsItsCookie(t *testing.T) {
	b := newWorkstation(t).signIn()
	root := b.page.MustInfo().URL
	b.sees("Nothing is remembered yet")
	b.inspect("instance-empty")
	for _, section := range []string{"Timeline", "Briefing", "Pools", "Health", "Comparison"} {
		b.click(section)
		b.find(".empty")
		b.inspect("instance-empty-" + strings.ToLower(section))
	}

	const hostile = `<img src=x onerror="document.title=1"> & <b>bold</b>`
	b.open(root + "new")
	b.inspect("instance-new")
	press := func(keys ...input.Key) { b.check("press a key", b.page.Keyboard.Type(keys...)) }
	press(input.Tab, input.Enter, input.Tab) // the skip link, then the first field
	b.check("type", b.page.InsertText("garden"))
	press(input.Tab)
	b.check("type", b.page.InsertText(hostile))
	b.navigate("send the form", func() error { return b.page.Keyboard.Type(input.Tab, input.Tab, input.Enter) })
	if got := b.text("blockquote"); got != hostile {
		t.Errorf("the memory reads %q", got)
	}

	// Another program on this machine gets no cookie, and cannot post a form.
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `<html>cookies: %d<form method="post" action="%ssign-out"><button>Win</button></form>`, len(r.Cookies()), root)
	}))
	defer neighbour.Close()
	b.open(neighbour.URL)
	b.sees("cookies: 0")
	b.click("Win")
	b.sees("answers only its own pages")

	b.check("turn scripts off", proto.EmulationSetScriptExecutionDisabled{Value: true}.Call(b.page))
	b.open(root)
	b.find("[name=q]:focus") // autofocus may come after the load
	b.check("type", b.page.InsertText("zebra"))
	b.navigate("search", func() error { return b.page.Keyboard.Type(input.Enter) })
	b.check("turn scripts on", proto.EmulationSetScriptExecutionDisabled{}.Call(b.page))
	b.sees("No memory matches")

	b.click("Sign out")
	b.open(root)
	b.sees("tarn console")
	b.inspect("instance-sign-in")
}
