package script

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tarnmem/tarn/test/relaytest"
)

const relayPatience = time.Minute

type relayProcess struct {
	command *exec.Cmd
	address string
	exited  chan struct{}
}

func relay(ts *testscript.TestScript, negated bool, args []string) {
	switch {
	case negated:
		ts.Fatalf("usage: relay [ARG...|stop|kill]")
	case slices.Equal(args, []string{"stop"}):
		if code := endRelay(ts, syscall.SIGTERM); code != 0 {
			ts.Fatalf("the relay exited with %d:\n%s", code, ts.ReadFile(ts.Getenv("WORK")+"/relay.err"))
		}
	case slices.Equal(args, []string{"kill"}):
		endRelay(ts, syscall.SIGKILL)
	default:
		startRelay(ts, args)
	}
}

func startRelay(ts *testscript.TestScript, args []string) {
	session := sessionOf(ts)
	listen := session.freedAddress
	if session.freedAddress = ""; listen == "" {
		listen = relaytest.ReserveAddress(session.t)
	}
	command := exec.Command("tarn", append([]string{"serve", "remote", "--listen", listen}, args...)...)
	command.Dir = ts.MkAbs(".")
	ts.Check(ts.Exec("environ"))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &command.Env))

	stdout, stderr := createInWork(ts, "relay.out"), createInWork(ts, "relay.err")
	banner := &bannerWatcher{file: stdout, address: make(chan string, 1)}
	command.Stdout, command.Stderr = banner, stderr
	ts.Check(command.Start())
	process := &relayProcess{command: command, address: listen, exited: make(chan struct{})}
	go func() {
		_ = command.Wait()
		close(process.exited)
	}()
	ts.Defer(func() {
		_ = command.Process.Kill()
		<-process.exited
	})
	select {
	case address := <-banner.address:
		ts.Setenv("RELAY_URL", address)
		session.relays = append(session.relays, process)
	case <-process.exited:
		ts.Fatalf("the relay ended at once:\n%s", ts.ReadFile(stderr.Name()))
	case <-time.After(relayPatience):
		ts.Fatalf("the relay printed no address:\n%s", ts.ReadFile(stderr.Name()))
	}
}

func createInWork(ts *testscript.TestScript, name string) *os.File {
	path := ts.Getenv("WORK") + "/" + name
	ts.Check(os.RemoveAll(path)) // or an earlier relay that still runs would write over the new one's lines
	file, err := os.Create(path)
	ts.Check(err)
	ts.Defer(func() { _ = file.Close() })
	return file
}

func endRelay(ts *testscript.TestScript, signal os.Signal) (exitCode int) {
	session := sessionOf(ts)
	newest := len(session.relays) - 1
	if newest < 0 {
		ts.Fatalf("no relay is running")
	}
	process := session.relays[newest]
	session.relays, session.freedAddress = session.relays[:newest], process.address
	ts.Check(process.command.Process.Signal(signal))
	select {
	case <-process.exited:
	case <-time.After(relayPatience):
		ts.Fatalf("the relay did not end")
	}
	return process.command.ProcessState.ExitCode()
}

var relayAddress = regexp.MustCompile(`https?://127\.0\.0\.1:\d+`)

// bannerWatcher copies a relay's output to a file, and sends the address once
// the line that holds it is there.
type bannerWatcher struct {
	file    *os.File
	seen    []byte
	once    sync.Once
	address chan string
}

func (w *bannerWatcher) Write(output []byte) (int, error) {
	n, err := w.file.Write(output)
	w.seen = append(w.seen, output...)
	lines := w.seen[:bytes.LastIndexByte(w.seen, '\n')+1]
	if match := relayAddress.FindString(string(lines)); match != "" {
		w.once.Do(func() { w.address <- match })
	}
	return n, err
}
