package agents

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

type object = map[string]any

// A turn is one answer of the model: words, and perhaps a call. Claude Code's
// calls have an object as input, and Codex's a script.
type turn struct {
	say, tool string
	input     any
}

// A model speaks both clients' protocols, and plays a script to requests that
// hold its cue.
type model struct {
	mutex    sync.Mutex
	cue      string
	script   []turn
	requests []string
}

func (m *model) play(cue string, script ...turn) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.cue, m.script, m.requests = cue, script, nil
}

// heard returns the requests that the script answered.
func (m *model) heard() []string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.requests
}

func (m *model) next(request string) turn {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !strings.Contains(request, m.cue) || len(m.requests) == len(m.script) {
		return turn{say: "OK."}
	}
	m.requests = append(m.requests, request)
	return m.script[len(m.requests)-1]
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	send := func(kind string, event object) {
		event["type"] = kind
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(event))
	}
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/messages":
		answerClaude(m.next(string(request)), send)
	case "POST /v1/responses":
		answerCodex(m.next(string(request)), send)
	default:
		http.NotFound(w, r)
	}
}

func answerClaude(answer turn, send func(string, object)) {
	usage := object{"input_tokens": 100, "output_tokens": 10}
	send("message_start", object{"message": object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "content": []object{}, "usage": usage}})
	block := func(index int, start, delta object) {
		send("content_block_start", object{"index": index, "content_block": start})
		send("content_block_delta", object{"index": index, "delta": delta})
		send("content_block_stop", object{"index": index})
	}
	block(0, object{"type": "text", "text": ""}, object{"type": "text_delta", "text": answer.say})
	reason := "end_turn"
	if answer.tool != "" {
		reason = "tool_use"
		block(1, object{"type": reason, "id": "toolu_" + rand.Text(), "name": answer.tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": encode(answer.input)})
	}
	send("message_delta", object{"delta": object{"stop_reason": reason}, "usage": usage})
	send("message_stop", object{})
}

func answerCodex(answer turn, send func(string, object)) {
	response := object{"id": "resp_" + rand.Text(), "usage": object{"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}}
	send("response.created", object{"response": response})
	send("response.output_item.done", object{"item": object{
		"type": "message", "id": "msg_" + rand.Text(), "role": "assistant", "content": []object{{"type": "output_text", "text": answer.say}},
	}})
	if answer.tool != "" {
		send("response.output_item.done", object{"item": object{
			"type": "custom_tool_call", "call_id": "call_" + rand.Text(), "name": answer.tool, "input": answer.input,
		}})
	}
	send("response.completed", object{"response": response})
}

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
