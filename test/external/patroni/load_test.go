package patroni

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

const (
	requestPause = 200 * time.Millisecond
	movePause    = time.Second
	// answerLimit is what a device gives a relay.
	answerLimit = 15 * time.Second
)

// A pool remembers all that relays have said of it.
type pool struct {
	owner, second *relaytest.Device

	mu      sync.Mutex
	records map[ports.Seq][]byte // acknowledged, or served to a reader
	spent   []answered
	refused sync.Once
}

// answered is a request that succeeded.
type answered struct {
	relaytest.Request
	sent time.Time
}

// load is a scene's devices and its mover.
type load struct {
	actors []*actor
	mover  *actor
	// moving is held during each round of moves.
	moving sync.Mutex
}

// An actor repeats one step, counts its successes, and keeps its latest failure.
type actor struct {
	name      string
	successes atomic.Int64
	latest    atomic.Pointer[error]
}

func (s *scene) startLoad() {
	var running sync.WaitGroup
	s.Cleanup(running.Wait)
	start := func(name string, pause time.Duration, step func() error) *actor {
		a := &actor{name: name}
		s.actors = append(s.actors, a)
		running.Go(func() {
			for (ports.SystemClock{}).Sleep(s.Context(), pause) == nil {
				if err := step(); err != nil {
					a.latest.Store(&err)
				} else {
					a.successes.Add(1)
				}
			}
		})
		return a
	}
	for name, p := range map[string]*pool{"steady": s.steady, "roving": s.roving} {
		start(name+" writer one", requestPause, s.writer(p, p.owner.At(s.relays[0].URL)))
		start(name+" writer two", requestPause, s.writer(p, p.second.At(s.relays[1].URL)))
		start(name+" reader", 2*requestPause, s.reader(p, p.owner.At(s.relays[1].URL)))
	}
	s.mover = start("mover", movePause, s.moveOnce)
}

// writer sends each record until it is acknowledged.
func (s *scene) writer(p *pool, device *relaytest.Device) func() error {
	var record [][]byte
	return func() error {
		if record == nil {
			record = device.Seal(s.T, rand.Text())
		}
		body, err := s.send(p, device.AppendRequest(record...))
		if err != nil {
			return err
		}
		seqs, err := wire.ParseSeqs(body, 1)
		if err == nil {
			s.witness(p, seqs[0], record[0])
			record = nil
		}
		return err
	}
}

func (s *scene) reader(p *pool, device *relaytest.Device) func() error {
	var cursor ports.Cursor
	return func() error {
		body, err := s.send(p, device.Sign(wire.PullTarget(device.Pool, cursor), nil))
		if err != nil {
			return err
		}
		page, err := wire.ParsePage(body)
		for _, raw := range page.Items {
			record, err := envelope.Parse(raw)
			if err != nil {
				return err
			}
			cursor = wire.Advance(cursor, record.ID)
			s.witness(p, cursor.Seq, raw)
		}
		return err
	}
}

// send fails the test for any refusal but "try again".
func (s *scene) send(p *pool, request relaytest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(s.Context(), answerLimit)
	defer cancel()
	sent := time.Now()
	response, err := request.Send(ctx)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.spent = append(p.spent, answered{request, sent})
	} else if response.Problem.Code != "" && !response.Problem.Kind.Retryable() && s.Context().Err() == nil {
		p.refused.Do(func() { s.Errorf("%s %s is refused for good: %v", request.Method, request.Path, err) })
	}
	return response.Body, err
}

func (s *scene) witness(p *pool, seq ports.Seq, record []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier, known := p.records[seq]; known && !bytes.Equal(earlier, record) {
		s.Errorf("sequence %d was given to two records", seq)
	}
	p.records[seq] = record
}

func (s *scene) moveOnce() error {
	s.moving.Lock()
	defer s.moving.Unlock()
	to, err := s.nextShard()
	if err != nil {
		return err
	}
	if err := s.try(nil, "move", "pool", s.roving.owner.Pool.String(), to); err != nil {
		return err
	}
	// It fails while the bucket is there already, or an earlier move is live.
	_ = s.try(nil, "move", "bucket", fmt.Sprint(nonce.BucketOf(s.roving.owner.Key())), either(to == near, far, near))
	return nil
}

func (s *scene) nextShard() (string, error) {
	current, err := s.shardOf(s.roving.owner.Pool)
	return either(current == near, far, near), err
}

// awaitProgress waits until every actor has taken a whole step that began after now.
func (s *scene) awaitProgress() {
	s.Helper()
	s.awaitSteps(s.actors, 2)
	s.notef("the writers, readers and mover go on")
}

func (s *scene) awaitSteps(actors []*actor, steps int64) {
	s.Helper()
	count := func(a *actor) int64 { return a.successes.Load() }
	for i, before := range ports.Map(actors, count) {
		s.await(func() error {
			if count(actors[i]) >= before+steps {
				return nil
			}
			stuck := fmt.Errorf("the %s is stuck", actors[i].name)
			if latest := actors[i].latest.Load(); latest != nil {
				return errors.Join(stuck, *latest)
			}
			return stuck
		})
	}
}

// refusesWrites requires that each relay tells a device to try again, time after
// time, when it sends one record to the pool on the cluster. Once the first try
// is over, it is a duplicate, which writes nothing.
func (s *scene) refusesWrites(relays ...*relay) {
	s.Helper()
	record := s.steady.owner.Seal(s.T, "never to be acknowledged")
	var trying sync.WaitGroup
	for _, r := range relays {
		trying.Go(func() {
			for range 2 {
				if _, err := s.send(s.steady, s.steady.owner.At(r.URL).AppendRequest(record...)); !errors.Is(err, wire.ErrUnavailable) {
					s.Errorf("relay %s answers a write with %v", r.name, err)
				}
			}
		})
	}
	trying.Wait()
}
