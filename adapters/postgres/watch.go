package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tarnmem/tarn/ports"
)

const (
	// A host is silent once a probe has taken this long, and a new connection
	// has then failed too.
	probeTimeout = 2 * time.Second
	// Having found a primary, a new process waits this long for the other hosts,
	// one of which may be a newer primary or a rival.
	firstRoundGrace = 200 * time.Millisecond

	// The pauses between probes of one host.
	steadyPause = 200 * time.Millisecond // beside a primary
	searchPause = 25 * time.Millisecond  // without one
	redialPause = 100 * time.Millisecond // without one, if this host did not answer
	slowPause   = time.Second            // where nothing is gained by hurrying
)

// watch probes each of a database's hosts over a connection of its own, and
// closes the sockets to one that has stopped being the primary.
type watch struct {
	db      *database
	config  *pgx.ConnConfig
	hosts   []*host
	names   []ports.Host
	current atomic.Pointer[primary] // nil while there is none
	started sync.Once
	probers sync.WaitGroup

	mu       sync.Mutex
	reports  map[*host]report
	graceEnd *time.Timer
	settled  bool          // the first round is over
	changed  chan struct{} // closed when current changes
}

// report is a host's latest answer.
type report struct {
	server
	finding
	err error
}

type primary struct {
	*host
	server
	rival ports.Host
}

func newWatch(db *database, config *pgx.ConnConfig) *watch {
	w := &watch{db: db, config: config, hosts: hostsOf(&config.Config), reports: map[*host]report{}, changed: make(chan struct{})}
	w.names = ports.Map(w.hosts, func(h *host) ports.Host { return h.name })
	if w.lone() {
		w.current.Store(&primary{host: w.hosts[0]})
	} else {
		config.ValidateConnect = nil // target_session_attrs would hide the standbys
	}
	return w
}

// lone reports whether there is no choice of host. Requests then never wait for
// the watch, which only ends those that a vanished host has left hanging.
func (w *watch) lone() bool { return len(w.hosts) == 1 }

func (w *watch) start() {
	w.started.Do(func() {
		for _, h := range w.hosts {
			w.probers.Go(func() { w.follow(w.db.life, h) })
		}
	})
}

// wait returns when the probers have ended, with the database's life.
func (w *watch) wait() {
	w.started.Do(func() {})
	w.probers.Wait()
}

// target returns the host to dial, or why there is none.
func (w *watch) target() (*host, error) {
	if w.lone() {
		return w.hosts[0], nil
	}
	if current := w.current.Load(); current != nil {
		return current.host, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var reasons []string
	for _, h := range w.hosts {
		switch r, heard := w.reports[h]; {
		case !heard:
			reasons = append(reasons, string(h.name)+" does not answer")
		case r.err == nil:
			reasons = append(reasons, string(h.name)+" is read-only")
		case !w.settled && len(w.reports) == len(w.hosts) && !ports.Classify(r.err).Kind.Retryable():
			return nil, r.err // a mistake in the URL, which no failover mends
		default:
			reasons = append(reasons, string(h.name)+": "+innermost(r.err).Error())
		}
	}
	return nil, ports.ErrDatabase.Withf("%s has no primary (%s)", w.db.url, strings.Join(reasons, "; "))
}

func innermost(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return innermost(joined.Unwrap()[0])
	}
	if cause := errors.Unwrap(err); cause != nil {
		return innermost(cause)
	}
	return err
}

// pause waits for about d, so that processes do not move in step, or until the
// primary changes. It reports false once ctx has ended.
func (w *watch) pause(ctx context.Context, d time.Duration) bool {
	w.mu.Lock()
	changed := w.changed
	w.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(d*3/4 + rand.N(d/2)):
	}
	return ctx.Err() == nil
}

func (w *watch) follow(ctx context.Context, h *host) {
	if w.lone() && !w.pause(ctx, slowPause) { // most commands end sooner
		return
	}
	p := prober{watch: w, host: h}
	defer p.hangUp()
	for {
		older := w.db.sessions.Load()
		r := p.probe(ctx)
		if ctx.Err() != nil {
			return
		}
		switch current := w.record(h, r); {
		case current == nil && w.lone(): // it may have been back, and dialled, between two failed probes
			w.db.sockets.sever(func(s *session) bool { return !s.probing && s.server.Load() != nil && s.number <= older })
		case current != nil && current.host == h && r.err == nil && r.timeline != 0:
			_, _ = w.db.admit(h, r.server, r.finding) // so that even an idle process learns of a promotion
		}
		if !w.pause(ctx, w.interval(r)) {
			return
		}
	}
}

func (w *watch) interval(last report) time.Duration {
	searching := w.current.Load() == nil
	switch {
	case w.lone():
		return slowPause
	case last.err == nil && searching:
		return searchPause
	case last.err == nil:
		return steadyPause
	case searching && ports.Classify(last.err).Kind.Retryable():
		return redialPause
	}
	return slowPause
}

func (w *watch) record(h *host, r report) *primary {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A server that turns a new connection away still serves those that it has.
	refusal, refused := errors.AsType[*pgconn.PgError](r.err)
	if current := w.current.Load(); current != nil && current.host == h && refused && !strings.HasPrefix(refusal.Code, operatorActionsClass) {
		return current
	}
	w.reports[h] = r
	switch {
	case w.settled:
	case w.lone():
		w.settled = true
	case w.elect() == nil:
		return nil
	case len(w.reports) == len(w.hosts):
		w.settled = true
	default:
		if w.graceEnd == nil {
			w.graceEnd = time.AfterFunc(firstRoundGrace, w.settle)
		}
		return nil
	}
	return w.publish()
}

func (w *watch) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settled = true
	w.publish()
}

// elect picks the writable host with the highest timeline, and keeps to the
// present one among equals.
func (w *watch) elect() *primary {
	candidates := w.hosts
	if current := w.current.Load(); current != nil {
		candidates = append([]*host{current.host}, candidates...)
	}
	var best *primary
	var timeline uint32
	for _, h := range candidates {
		switch r, heard := w.reports[h]; {
		case !heard || r.err != nil || !r.writable() && !w.lone():
		case best == nil || r.system == best.system && r.timeline > timeline:
			best, timeline = &primary{host: h, server: r.server}, r.timeline
		}
	}
	for _, h := range w.hosts {
		r := w.reports[h]
		if best != nil && r.err == nil && r.writable() && r.server != best.server && (r.system != best.system || r.timeline == timeline) {
			best.rival = h.name
		}
	}
	return best
}

func (w *watch) publish() *primary {
	before, now := w.current.Load(), w.elect()
	if before == now || before != nil && now != nil && *before == *now {
		return before
	}
	w.current.Store(now)
	if before != nil {
		w.db.sockets.sever(func(s *session) bool {
			on := s.server.Load()
			return !s.probing && (now == nil || s.host != now.host || on != nil && *on == before.server && *on != now.server)
		})
	}
	close(w.changed)
	w.changed = make(chan struct{})
	return now
}

// prober is the connection over which one host is watched.
type prober struct {
	*watch
	host *host
	conn *pgx.Conn
}

// probe reports a failure only if a new connection fails too.
func (p *prober) probe(ctx context.Context) report {
	if p.conn != nil {
		if r := p.ask(ctx); r.err == nil {
			return r
		}
	}
	ctx, cancel := context.WithTimeout(ctx, p.config.ConnectTimeout)
	defer cancel()
	config := p.config.Copy()
	p.db.sockets.attach(&config.Config, &session{host: p.host, probing: true})
	conn, err := pgx.ConnectConfig(ctx, config)
	if err == nil {
		p.conn = conn
		err = p.db.prepareSession(ctx, conn)
	}
	if err != nil {
		p.hangUp()
		return report{err: p.db.translate(err)}
	}
	return p.ask(ctx)
}

func (p *prober) ask(ctx context.Context) report {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	r := report{server: *sessionOf(p.conn).server.Load()}
	if err := p.conn.QueryRow(ctx, probe).Scan(r.columns()...); err != nil {
		p.hangUp()
		return report{err: p.db.translate(err)}
	}
	return r
}

func (p *prober) hangUp() {
	if p.conn != nil {
		_ = hangUp(p.conn) // the host may be gone
		p.conn = nil
	}
}
