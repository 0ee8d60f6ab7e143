package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// A line may spell each byte of a full memory as an escape of six.
	maxLineBytes = 4 << 20
	// With maxCalls under way, the input waits for their answers.
	maxCalls = 32
	// lastAnswers is how long it waits, then as at its end.
	lastAnswers = 15 * time.Second
	notAMessage = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is not a JSON-RPC message"}}`
	tooLong     = `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"the line is longer than 4 MiB"}}`
)

// A stream carries one message a line. Unlike the SDK's, it outlives a bad line,
// and answers the calls that came before the end of its input: a save is not lost
// because a script closed the pipe behind it.
type stream struct {
	in       io.Reader
	messages chan jsonrpc.Message
	failure  error // set before messages is closed
	closed   chan struct{}
	closing  sync.Once

	mu         sync.Mutex
	out        io.Writer
	unanswered map[jsonrpc.ID]chan struct{}
}

func newStream(in io.Reader, out io.Writer) *stream {
	return &stream{in: in, out: out, messages: make(chan jsonrpc.Message), closed: make(chan struct{}), unanswered: map[jsonrpc.ID]chan struct{}{}}
}

func (s *stream) Connect(context.Context) (mcp.Connection, error) {
	go s.receive()
	return s, nil
}

func (s *stream) receive() {
	defer close(s.messages)
	for lines := bufio.NewReader(s.in); s.failure == nil; {
		var line []byte
		if line, s.failure = readLine(lines); len(line) > maxLineBytes {
			_ = s.writeLine([]byte(tooLong))
			continue
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) == 0 {
			continue
		}
		message, err := jsonrpc.DecodeMessage(line)
		if err != nil {
			_ = s.writeLine([]byte(notAMessage)) // the next answer meets the same fault
			continue
		}
		if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() && call.Method != "subscriptions/listen" { // which lasts for good
			s.admit(call.ID)
		}
		select {
		case s.messages <- message:
		case <-s.closed:
			return
		}
	}
	s.awaitAnswers()
}

// readLine drops the end of a line that is too long, and keeps enough to show that.
func readLine(lines *bufio.Reader) (line []byte, _ error) {
	for {
		piece, err := lines.ReadSlice('\n')
		if len(line) <= maxLineBytes {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

func (s *stream) admit(call jsonrpc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unanswered) >= maxCalls {
		s.mu.Unlock()
		s.awaitAnswers()
		s.mu.Lock()
		clear(s.unanswered)
	}
	s.unanswered[call] = make(chan struct{})
}

func (s *stream) awaitAnswers() {
	s.mu.Lock()
	calls := slices.Collect(maps.Values(s.unanswered))
	s.mu.Unlock()
	late := time.After(lastAnswers)
	for _, answered := range calls {
		select {
		case <-answered:
		case <-late:
			return
		}
	}
}

func (s *stream) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, open := <-s.messages:
		if !open {
			return nil, s.failure
		}
		return message, nil
	case <-s.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *stream) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err == nil {
		err = s.writeLine(line)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer, ok := message.(*jsonrpc.Response); ok && s.unanswered[answer.ID] != nil {
		close(s.unanswered[answer.ID])
		delete(s.unanswered, answer.ID)
	}
	return err
}

func (s *stream) writeLine(line []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.out.Write(append(line, '\n'))
	return err
}

func (s *stream) Close() error {
	s.closing.Do(func() { close(s.closed) })
	return nil
}

func (*stream) SessionID() string { return "" }
