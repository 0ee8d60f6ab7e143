package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var errNoDial = errors.New("the connection was given up")

// session is what the driver keeps beside one connection.
type session struct {
	sockets *sockets
	host    *host
	probing bool                   // it is the watch's own
	server  atomic.Pointer[server] // nil until it is set up
	number  int64                  // in the order of setting up
	used    bool
	// mute refuses every further dial. The only one that follows the handshake
	// is the cancel request that pgx sends after any failed read.
	mute    atomic.Bool
	severed atomic.Bool
	warning *pgconn.Notice // the latest
}

const sessionKey = "tarn"

func sessionOf(conn *pgx.Conn) *session {
	return conn.PgConn().CustomData()[sessionKey].(*session)
}

// sever closes the session's sockets, which ends whatever waits on them.
func (s *session) sever() {
	s.severed.Store(true)
	s.sockets.sever(func(other *session) bool { return other == s })
}

// sockets are those of one database, open or being dialled.
type sockets struct {
	mu   sync.Mutex
	open map[*socket]struct{}
}

type socket struct {
	net.Conn
	session *session
	abort   func() // guarded by the lock of sockets
}

func (s *socket) Close() error {
	s.session.sockets.forget(s)
	return s.Conn.Close()
}

// attach makes s the session of the one connection that config is about to make.
func (all *sockets) attach(config *pgconn.Config, s *session) {
	s.sockets = all
	s.host.aim(config)
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		opened := &socket{session: s}
		if s.mute.Load() || !all.track(opened, cancel) {
			return nil, errNoDial
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			all.forget(opened)
			return nil, err
		}
		if opened.Conn = conn; !all.track(opened, func() { _ = conn.Close() }) {
			return nil, errors.Join(errNoDial, opened.Close())
		}
		return opened, nil
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.SeverityUnlocalized == "WARNING" {
			s.warning = notice
		}
	}
	config.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[sessionKey] = s
		return nil
	}
}

// track reports false if the socket's session is severed.
func (all *sockets) track(s *socket, abort func()) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.session.severed.Load() {
		return false
	}
	s.abort, all.open[s] = abort, struct{}{}
	return true
}

func (all *sockets) forget(s *socket) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.open, s)
}

func (all *sockets) sever(doomed func(*session) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for s := range all.open {
		if doomed(s.session) {
			s.session.severed.Store(true)
			s.abort()
			delete(all.open, s)
		}
	}
}
