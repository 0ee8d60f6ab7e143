package testdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tarnmem/tarn/ports"
)

// Settings are PostgreSQL's, by name. They override defaults that give up
// durability for speed. With listen_addresses, the server is reached over TCP
// on a free port; without, over a Unix socket.
type Settings map[string]string

var defaultSettings = Settings{
	"listen_addresses": "", "port": "5432", "max_connections": "300", "shared_buffers": "64MB",
	"fsync": "off", "full_page_writes": "off", "jit": "off",
}

// Durable returns the settings under which a server keeps its promises.
func Durable() Settings {
	return Settings{"fsync": "on", "full_page_writes": "on", "shared_buffers": "128MB"}
}

// Server is a private PostgreSQL server. It ends, and its files go, at Close
// or when this process ends in any way.
type Server struct {
	installation Installation
	dir          string
	settings     Settings
	identity     *syscall.SysProcAttr
	postmaster   *os.Process
	exited       chan struct{}
	janitor      *exec.Cmd
	lifeline     io.Closer
}

// janitorScript waits for the end of its input, which comes at the latest with
// the end of the process that holds the pipe.
const janitorScript = `read -r _
if read -r pid < "$1/data/postmaster.pid" && kill -QUIT "$pid"; then
  kill -CONT "$pid"
  n=0; while [ -e "$1/data/postmaster.pid" ] && [ $((n += 1)) -lt 200 ]; do sleep 0.05; done
fi
rm -rf "$1"`

// StartServer starts the newest installation.
func StartServer(ctx context.Context, settings Settings) (*Server, error) {
	installations, err := Installations()
	if err != nil {
		return nil, err
	}
	return installations[len(installations)-1].Start(ctx, settings)
}

// Start creates a server in a temporary folder, and waits until it answers.
func (i Installation) Start(ctx context.Context, settings Settings) (*Server, error) {
	return i.start(ctx, settings, "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale")
}

// start has the command line fill make the server's data folder.
func (i Installation) start(ctx context.Context, settings Settings, fill ...string) (*Server, error) {
	dir, err := os.MkdirTemp("", "tarn-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{installation: i, dir: dir, settings: maps.Clone(defaultSettings)}
	s.janitor = exec.Command("/bin/sh", "-c", janitorScript, "janitor", dir)
	s.janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	if s.lifeline, err = s.janitor.StdinPipe(); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := s.create(ctx, settings, fill); err != nil {
		return nil, errors.Join(fmt.Errorf("start PostgreSQL %d: %w", i.Version, err), s.Close())
	}
	return s, nil
}

func (s *Server) create(ctx context.Context, settings Settings, fill []string) (err error) {
	if settings["listen_addresses"] != "" {
		if s.settings["port"], err = freePort(); err != nil {
			return err
		}
	}
	maps.Copy(s.settings, settings)
	if s.identity, err = unprivileged(s.installation.Bin, s.dir); err != nil {
		return err
	}
	if output, err := s.Command(fill[0], append(fill[1:], "-D", s.DataDir(), "--no-sync")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", fill[0], err, output)
	}
	return s.Resume(ctx)
}

// freePort keeps below the ports that systems hand out, one of which another
// test could be given before the server binds it, or while the server is down.
func freePort() (port string, err error) {
	for range 100 {
		port = strconv.Itoa(20000 + rand.N(12000))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", err
}

// Command prepares one of PostgreSQL's programs to run as the server's user.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.installation.Bin, program), args...)
	command.Dir, command.SysProcAttr = s.dir, s.identity
	return command
}

// DataDir is the folder that holds the server's files.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// Log returns what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

// URL reaches the server as its superuser.
func (s *Server) URL() string {
	if s.settings["listen_addresses"] != "" {
		return "postgres://postgres@127.0.0.1:" + s.settings["port"] + "/postgres?sslmode=disable"
	}
	return "postgres://postgres@/postgres?" + url.Values{"host": {s.dir}, "port": {s.settings["port"]}}.Encode()
}

// NewDatabase creates an empty database.
func (s *Server) NewDatabase(ctx context.Context) (ports.DatabaseURL, error) {
	address, _, err := createDatabase(ctx, s.URL())
	return address, err
}

// Resume starts the server again after Stop or Kill, at the same address.
func (s *Server) Resume(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := s.Command("postgres", "-D", s.DataDir(), "-k", s.dir)
	for name, value := range s.settings {
		command.Args = append(command.Args, "-c", name+"="+value)
	}
	// Each of the server's processes inherits this pipe, which so ends with the last.
	// While one is left, its shared memory keeps the next server from starting.
	anyAlive, inherited, err := os.Pipe()
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr, command.ExtraFiles = log, log, []*os.File{inherited}
	if err := errors.Join(command.Start(), inherited.Close()); err != nil {
		return errors.Join(err, anyAlive.Close())
	}
	exited := make(chan struct{})
	s.postmaster, s.exited = command.Process, exited
	go func() {
		_ = command.Wait()
		_, _ = io.Copy(io.Discard, anyAlive)
		_ = anyAlive.Close()
		close(exited)
		// An unreferenced pipe would be collected, and so call the janitor.
		runtime.KeepAlive(s)
	}()
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		select {
		case <-exited:
			return struct{}{}, backoff.Permanent(fmt.Errorf("the server ended:\n%s", s.Log()))
		default:
			return struct{}{}, administer(ctx, s.URL(), "SELECT")
		}
	}, backoff.WithBackOff(backoff.NewConstantBackOff(20*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// Stop shuts the server down cleanly, and keeps its files.
func (s *Server) Stop() error {
	if err := s.postmaster.Signal(syscall.SIGINT); err != nil {
		return err
	}
	<-s.exited
	return nil
}

// Kill ends all of the server's processes at once, as a crash would.
func (s *Server) Kill() error {
	if err := s.signalAll(syscall.SIGKILL); err != nil {
		return err
	}
	<-s.exited
	return os.Remove(filepath.Join(s.DataDir(), "postmaster.pid"))
}

// Freeze makes the server silent, with its connections left open.
func (s *Server) Freeze() error { return s.signalAll(syscall.SIGSTOP) }

// Thaw ends a Freeze.
func (s *Server) Thaw() error { return s.signalAll(syscall.SIGCONT) }

// signalAll holds the postmaster still, so that it gains no child meanwhile.
// Each child leads a process group of its own.
func (s *Server) signalAll(signal syscall.Signal) error {
	if err := s.postmaster.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	children, err := exec.Command("pgrep", "-P", strconv.Itoa(s.postmaster.Pid)).Output()
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, signal) // it may have ended by itself
		}
	}
	return errors.Join(err, s.postmaster.Signal(signal))
}

// Close ends the server and removes its files.
func (s *Server) Close() error {
	if s.postmaster != nil {
		_ = s.Thaw() // fails if it has ended already
	}
	return errors.Join(s.lifeline.Close(), s.janitor.Wait())
}
