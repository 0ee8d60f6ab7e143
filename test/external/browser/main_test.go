// Package browser drives both consoles in a real Chromium, with no network but
// loopback. If TARN_TEST_SCREENSHOTS names a folder, the tests save pictures of
// the pages there.
package browser

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/tarnmem/tarn/test/external"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	if err := external.Prepare(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tab is the one page of a browser with a fresh profile. Each of its steps waits
// for what it needs, and fails the test otherwise. So does a script's exception,
// or anything that the content security policy blocks.
type tab struct {
	*testing.T
	page *rod.Page
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"google-chrome", "chromium", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("no Chromium is on the PATH: run test/external/browser/install")
	return ""
}

func newTab(t *testing.T) *tab {
	external.System(t)
	chromium := launcher.New().Bin(findChromium(t)).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update").Set("disable-background-networking").Set("hide-scrollbars").
		Set("allow-pre-commit-input") // or what is typed before a page's first paint is dropped
	address, err := chromium.Launch()
	must(t, err)
	t.Cleanup(func() {
		chromium.Kill()
		chromium.Cleanup()
	})
	browser := rod.New().ControlURL(address).NoDefaultDevice()
	must(t, browser.Connect())
	page, err := browser.Page(proto.TargetCreateTarget{})
	must(t, err)
	must(t, page.Timeout(patience).WaitLoad()) // so that the blank page's load is not taken for the next one's

	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(page.Context(t.Context()).EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			t.Errorf("a script failed: %s", e.ExceptionDetails.Exception.Description)
		},
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				t.Errorf("the browser objects: %s", e.Entry.Text)
			}
		},
	))
	b := &tab{t, page}
	b.emulate(desktop)
	return b
}

// check fails the test, with what the page says.
func (b *tab) check(step string, err error) {
	b.Helper()
	if err != nil {
		text, _ := b.page.Timeout(patience).Eval(`() => location.href + "\n" + document.body.innerText`)
		b.Fatalf("%s: %v\n%v", step, err, text)
	}
}

func (b *tab) open(url string) {
	b.Helper()
	b.navigate("open "+url, func() error { return b.page.Timeout(patience).Navigate(url) })
}

func (b *tab) navigate(step string, start func() error) {
	b.Helper()
	loaded := b.page.Timeout(patience).WaitEvent(&proto.PageLoadEventFired{})
	b.check(step, start())
	loaded()
}

func (b *tab) find(selector string) *rod.Element {
	b.Helper()
	element, err := b.page.Timeout(patience).Element(selector)
	b.check("find "+selector, err)
	return element
}

// control finds the first visible link, button or summary whose text holds label,
// and prefers one that says no more.
func (b *tab) control(label string) *rod.Element {
	b.Helper()
	element, err := b.page.Timeout(patience).ElementByJS(rod.Eval(`label => {
		const all = [...document.querySelectorAll("a, button, summary")].filter(e => e.checkVisibility());
		return all.find(e => e.innerText.trim() === label) ?? all.find(e => e.innerText.includes(label)) ?? null;
	}`, label))
	b.check("find "+label, err)
	return element
}

// click presses a link or button, and waits for the page that follows.
func (b *tab) click(label string) {
	b.Helper()
	b.control(label)
	// From here on, no refresh may replace or move it.
	_, err := b.page.Eval(`() => { if (window.refreshLater) { update = () => {}; loading?.abort(); } }`)
	b.check("end the refreshes", err)
	control := b.control(label)
	b.navigate("click "+label, func() error { return control.Click(proto.InputMouseButtonLeft, 1) })
}

// unfold opens a <details>.
func (b *tab) unfold(label string) {
	b.Helper()
	b.check("unfold "+label, b.control(label).Click(proto.InputMouseButtonLeft, 1))
}

// fill replaces a field's text.
func (b *tab) fill(selector, text string) {
	b.Helper()
	field := b.find(selector)
	b.check("select "+selector, field.SelectAllText())
	b.check("fill "+selector, field.Input(text))
}

// choose picks the option of a <select> by its text.
func (b *tab) choose(selector, option string) {
	b.Helper()
	b.check("choose "+option, b.find(selector).Select([]string{option}, true, rod.SelectorTypeText))
}

func (b *tab) text(selector string) string {
	b.Helper()
	text, err := b.find(selector).Text()
	b.check("read "+selector, err)
	return strings.TrimSpace(text)
}

// sees waits until the page says text.
func (b *tab) sees(text string) {
	b.Helper()
	b.check("see "+text, b.page.Timeout(patience).Wait(rod.Eval(`text => document.body.innerText.includes(text)`, text)))
}

// misses waits until the page does not say text.
func (b *tab) misses(text string) {
	b.Helper()
	b.check("miss "+text, b.page.Timeout(patience).Wait(rod.Eval(`text => !document.body.innerText.includes(text)`, text)))
}

type screen struct {
	name, scheme  string
	width, height int
}

var (
	desktop = screen{"light", "light", 1280, 800}
	night   = screen{"dark", "dark", 1280, 800}
	phone   = screen{"phone", "light", 390, 800}
)

func (b *tab) emulate(s screen) {
	b.Helper()
	b.check("resize", b.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: s.width, Height: s.height, DeviceScaleFactor: 1}))
	scheme := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}}
	b.check("set the colours", proto.EmulationSetEmulatedMedia{Features: scheme}.Call(b.page))
	b.check("await the size", b.page.Timeout(patience).Wait(rod.Eval(`width => innerWidth === width`, s.width)))
}

// inspect checks that the page fits each screen, and saves its pictures if asked to.
func (b *tab) inspect(name string) {
	b.Helper()
	for _, s := range []screen{phone, night, desktop} {
		b.emulate(s)
		width, err := b.page.Eval(`() => document.documentElement.scrollWidth`)
		b.check("measure", err)
		if width.Value.Int() > s.width {
			b.Errorf("%s is %d pixels wide on a screen of %d", name, width.Value.Int(), s.width)
		}
		if folder := os.Getenv("TARN_TEST_SCREENSHOTS"); folder != "" {
			picture, err := b.page.Screenshot(true, nil)
			b.check("photograph", err)
			must(b.T, os.MkdirAll(folder, 0o755))
			must(b.T, os.WriteFile(filepath.Join(folder, name+"-"+s.name+".png"), picture, 0o644))
		}
	}
}
