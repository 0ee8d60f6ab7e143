package system

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
)

// logModel is one pool's log. Its state is the head, whose running digest stands
// for every record and their order. An append is given a record's ID and returns
// its sequence; a pull is given nothing, and returns the head.
var logModel = porcupine.Model{
	Init: func() any { return ports.Cursor{} },
	Step: func(state, input, output any) (bool, any) {
		if record, isAppend := input.(ports.RecordID); isAppend {
			head := wire.Advance(state.(ports.Cursor), record)
			return output == head.Seq, head
		}
		return output == state, state
	},
}

// A logHistory is what devices asked of one pool, each time through any relay.
type logHistory struct {
	t      *testing.T
	relays [3]atomic.Pointer[relay]
	began  time.Time

	mu         sync.Mutex
	operations []porcupine.Operation
	accepted   []relaytest.Request
}

func (h *logHistory) anyRelay() string { return h.relays[rand.N(len(h.relays))].Load().URL }

// record repeats a call until it is answered, and notes all of that as one
// operation: a record that is sent again keeps its sequence.
func (h *logHistory) record(input any, call func() (any, error)) error {
	called := time.Since(h.began)
	output, err := call()
	for ; err != nil; output, err = call() {
		if isFinal(err) || h.t.Context().Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: input, Call: int64(called), Output: output, Return: int64(time.Since(h.began))})
	return nil
}

// isFinal is false for a lost connection, and for an answer that says to try again.
func isFinal(err error) bool {
	refusal, answered := errors.AsType[*ports.Error](err)
	return answered && !refusal.Kind.Retryable()
}

func (h *logHistory) append(device *relaytest.Device) error {
	sealed := device.Seal(h.t, "a record")[0]
	parsed, err := envelope.Parse(sealed)
	if err != nil {
		return err
	}
	return h.record(parsed.ID, func() (any, error) {
		request := device.At(h.anyRelay()).AppendRequest(sealed)
		response, err := request.Send(h.t.Context())
		if err != nil {
			return nil, err
		}
		h.mu.Lock()
		h.accepted = append(h.accepted, request)
		h.mu.Unlock()
		seqs, err := wire.ParseSeqs(response.Body, 1)
		if err != nil {
			return nil, err
		}
		return seqs[0], nil
	})
}

// pull reads on from a cursor, and checks that the records lead to the head.
func (h *logHistory) pull(device *relaytest.Device, cursor *ports.Cursor) error {
	var page ports.Page
	err := h.record(nil, func() (head any, err error) {
		page, err = device.At(h.anyRelay()).Pull(h.t.Context(), *cursor)
		return page.Heads.Log, err
	})
	if err != nil {
		return err
	}
	for _, raw := range page.Items {
		parsed, err := envelope.Parse(raw)
		if err != nil {
			return err
		}
		*cursor = wire.Advance(*cursor, parsed.ID)
	}
	if cursor.Seq == page.Heads.Log.Seq && *cursor != page.Heads.Log {
		return fmt.Errorf("the first %d records do not lead to the relay's digest", cursor.Seq)
	}
	return nil
}

// replay sends one of the last accepted requests again.
func (h *logHistory) replay() error {
	h.mu.Lock()
	recent := h.accepted[max(0, len(h.accepted)-200):]
	h.mu.Unlock()
	request := recent[rand.N(len(recent))]
	request.URL = h.anyRelay()
	if _, err := request.Send(h.t.Context()); err == nil {
		return errors.New("a request was accepted twice")
	} else if isFinal(err) && !errors.Is(err, wire.ErrReplayed) {
		return err
	}
	return nil
}

func TestLogIsLinearizableAcrossMovesAndKills(t *testing.T) {
	t.Parallel()
	o := newOperator(t, newestPostgres(t).URL(t))
	o.configure("two", databaseOn(t, ownServer(t)), ports.RolePool, ports.RoleReplay)
	o.run(nil, "shard", "register", "control", "two")
	h := &logHistory{t: t, began: time.Now()}
	for i := range h.relays {
		h.relays[i].Store(o.serve())
	}
	owner := o.founder(h.relays[0].Load(), "control")
	steps := []func() error{h.replay}
	var buckets string // a writer's among them, and more than are fenced at once
	for range 3 {
		writer := owner.Enroll(t, ports.Writer)
		first := nonce.BucketOf(writer.Key()) / 512 * 512
		buckets = fmt.Sprint(first, "-", first+511)
		steps = append(steps, func() error { return h.append(writer) })
	}
	for range 2 {
		var cursor ports.Cursor
		steps = append(steps, func() error { return h.pull(owner, &cursor) })
	}
	must(t, h.append(owner))
	stop := repeatedly(t, steps...)

	const rounds = 6
	at, other := "control", "two"
	usual := time.Duration(0) // what a move takes here, so that kills land all along one
	for round := 0; round < rounds && !t.Failed(); {
		began := time.Now()
		movers := []*exec.Cmd{o.begin("move", "pool", owner.Pool.String(), other), o.begin("move", "bucket", buckets, other)}
		if round%2 == 1 {
			for _, mover := range movers {
				time.Sleep(rand.N(usual / 2))
				_ = mover.Process.Kill()
			}
			replacement := o.serve()
			killNow(h.relays[rand.N(len(h.relays))].Swap(replacement).process)
		}
		for _, mover := range movers {
			// A mover may be killed, give up at a slow fence, or find the buckets there.
			if err := mover.Wait(); exitCode(err) > 0 && exitCode(err) != 75 && !printed(mover, "move_same_shard") {
				t.Fatalf("%s: %v\n%s", mover, err, mover.Stderr)
			}
			if round%2 == 0 && mover == movers[0] {
				usual = time.Since(began)
			}
		}
		if o.awaitMoves(); o.serves(other, owner.Pool) {
			at, other, round = other, at, round+1
		}
	}
	stop()

	if !t.Failed() {
		for cursor := (ports.Cursor{}); int(cursor.Seq) < len(h.accepted); {
			before := cursor
			if must(t, h.pull(owner, &cursor)); cursor == before {
				t.Errorf("%d records were acknowledged, and the log has %d", len(h.accepted), cursor.Seq)
				break
			}
		}
	}
	if result := porcupine.CheckOperationsTimeout(logModel, h.operations, time.Minute); result != porcupine.Ok {
		t.Errorf("the history of %d operations is not linearizable: %s", len(h.operations), result)
	}
	t.Logf("%d operations, %d of them appends", len(h.operations), len(h.accepted))
}
