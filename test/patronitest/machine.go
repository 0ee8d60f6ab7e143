package patronitest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Program names a machine's processes, as ps does.
type Program string

// The programs of a node.
const (
	Etcd     Program = "etcd"
	Patroni  Program = "patroni"
	Postgres Program = "postgres"
)

// asNobody are the flags of unshare for a user that PostgreSQL accepts, who has
// the caller's files and commands the new namespaces.
var asNobody = []string{"--map-user=65534", "--map-group=65534", "--keep-caps"}

// shellScript first hides the host's watchdog, which a frozen Patroni would have
// reset the host.
const shellScript = `[ ! -e /dev/watchdog ] || mount --bind /dev/null /dev/watchdog || exit
echo; while read -r line; do eval "$line"; done`

// A machine is a process namespace under a shell. The shell ends when its input
// does, at the latest with this process, and the kernel then kills the rest.
type machine struct {
	// Dir is the working folder of its programs, and holds their logs.
	Dir        string
	unshare    *exec.Cmd
	input      io.WriteCloser
	ownNetwork bool
}

func (m *machine) boot(ownNetwork bool) (err error) {
	flags := append([]string{"--pid", "--fork", "--mount-proc", "--kill-child"}, asNobody...)
	if m.ownNetwork = ownNetwork; ownNetwork {
		flags = append(flags, "--net")
	}
	var complaints strings.Builder
	m.unshare = exec.Command("unshare", append(flags, "bash", "-c", shellScript)...)
	m.unshare.Dir, m.unshare.Stderr = m.Dir, &complaints
	m.unshare.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + m.Dir, "TARN_HOME=" + m.Dir}
	// Out of Ctrl-C's reach, and scheduled apart from the load that it serves.
	m.unshare.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if m.input, err = m.unshare.StdinPipe(); err != nil {
		return err
	}
	output, err := m.unshare.StdoutPipe()
	if err := errors.Join(err, m.unshare.Start()); err != nil {
		return err
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return fmt.Errorf("cannot make namespaces: %w: %s", m.halt(), &complaints)
	}
	return nil
}

func (m *machine) halt() error {
	if m.unshare == nil || m.unshare.Process == nil || m.unshare.ProcessState != nil {
		return nil
	}
	_ = m.input.Close()
	return m.unshare.Wait()
}

// Spawn starts a program, which logs to a file of its name.
func (m *machine) Spawn(program string, args ...string) error {
	var line strings.Builder
	for _, word := range append([]string{program}, args...) {
		line.WriteString("'" + strings.ReplaceAll(word, "'", `'\''`) + "' ")
	}
	_, err := fmt.Fprintf(m.input, "%s</dev/null >>%s.log 2>&1 &\n", &line, filepath.Base(program))
	return err
}

// Log returns the end of what a program has logged.
func (m *machine) Log(program Program) string {
	log, _ := os.ReadFile(filepath.Join(m.Dir, string(program)+".log"))
	return string(log[max(len(log)-3000, 0):])
}

type process struct {
	id, parent int
	program    Program
	title      string
}

// processes lists the machine's, but for its shell, parents first.
func (m *machine) processes() ([]process, error) {
	listing, err := exec.Command("ps", "-e", "-ww", "-o", "pid=,ppid=,comm=,args=").Output()
	children := map[int][]process{}
	for line := range strings.Lines(string(listing)) {
		p := process{title: line}
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.program); err == nil {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	found := children[m.unshare.Process.Pid]
	if err != nil || len(found) == 0 {
		return nil, errors.Join(errors.New("the machine has no shell"), err)
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].id]...)
	}
	return found[1:], nil
}

// ProcessID finds a program's first process, and fails if it has none.
func (m *machine) ProcessID(program Program) (int, error) {
	all, err := m.processes()
	if i := slices.IndexFunc(all, running([]Program{program})); i >= 0 {
		return all[i].id, nil
	}
	return 0, errors.Join(fmt.Errorf("%s is not running", program), err)
}

// A choice picks among a machine's processes.
type choice func(process) bool

// running picks the processes of some programs, or all.
func running(programs []Program) choice {
	return func(p process) bool { return len(programs) == 0 || slices.Contains(programs, p.program) }
}

func (m *machine) signal(signal syscall.Signal, chosen choice) (count int, err error) {
	all, err := m.processes()
	for _, p := range all {
		if chosen(p) && syscall.Kill(p.id, signal) == nil { // it may have ended by itself
			count++
		}
	}
	return count, err
}

// Freeze makes programs silent, with their sockets open. With none, it takes all.
func (m *machine) Freeze(programs ...Program) error { return m.freeze(running(programs)) }

// FreezeSenders keeps the server's WAL from its standbys, which stay connected.
func (m *machine) FreezeSenders() error {
	return m.freeze(func(p process) bool { return strings.Contains(p.title, "walsender") })
}

func (m *machine) freeze(chosen choice) error {
	count, err := m.signal(syscall.SIGSTOP, chosen)
	if count == 0 {
		return errors.Join(errors.New("there is nothing to freeze"), err)
	}
	_, err = m.signal(syscall.SIGSTOP, chosen) // those born meanwhile
	return err
}

// Thaw ends every freeze.
func (m *machine) Thaw() error {
	_, err := m.signal(syscall.SIGCONT, running(nil))
	return err
}

// Kill ends programs as a crash would. With none, it takes all.
func (m *machine) Kill(programs ...Program) error {
	err := m.Freeze(programs...)
	if err != nil {
		return err
	}
	all, err := m.processes()
	doomed := slices.DeleteFunc(all, func(p process) bool { return !running(programs)(p) })
	// Patroni may start another server at once, which is not to be killed.
	isDoomed := func(p process) bool { return slices.ContainsFunc(doomed, func(d process) bool { return d.id == p.id }) }
	for left := len(doomed); left > 0 && err == nil; time.Sleep(pollEvery) {
		left, err = m.signal(syscall.SIGKILL, isDoomed)
	}
	return err
}
