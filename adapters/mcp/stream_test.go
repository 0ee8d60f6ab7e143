package mcp

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func TestAStreamOutlivesALongLineAndPacesAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := bytes.NewBufferString(strings.Repeat("x", 2*maxLineBytes) + "\n")
		for id := range maxCalls + 1 {
			fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"ping"}`+"\n", id)
		}
		var out bytes.Buffer
		s := newStream(in, &out)
		go s.receive()
		var calls []jsonrpc.Message
		for range maxCalls {
			calls = append(calls, <-s.messages)
		}
		if synctest.Wait(); out.String() != tooLong+"\n" {
			t.Errorf("the long line got %.200q", out.String())
		}
		select {
		case <-s.messages:
			t.Fatal("one call too many is under way")
		default:
		}
		for _, call := range calls {
			_ = s.Write(t.Context(), &jsonrpc.Response{ID: call.(*jsonrpc.Request).ID, Result: []byte("{}")})
		}
		if last, after := <-s.messages, <-s.messages; last == nil || after != nil {
			t.Errorf("then came %v and %v", last, after)
		}
	})
}
