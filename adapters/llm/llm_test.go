package llm_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/adapters/llm"
	"github.com/tarnmem/tarn/ports"
)

func ask(t *testing.T, config ports.ModelConfig) string {
	model := llm.New(ports.Config{Extraction: ports.ExtractionConfig{Model: config}})
	answer, err := model(t.Context(), ports.ModelRequest{Instructions: "ORDERS", Data: "DATA", Schema: `{"type":"object"}`})
	if err != nil {
		return "error: " + err.Error()
	}
	return string(answer)
}

func TestProgramsRunApart(t *testing.T) {
	// Each fake fails unless it is marked, and gets the data only on stdin.
	const guard = "#!/bin/sh\nread -r first; read -r _; read -r last\n[ \"$TARN_INTERNAL\" = 1 ] || exit 9\ncase \"$*\" in *DATA*) exit 8;; esac\n"
	for _, c := range []struct {
		provider     ports.ModelProvider
		script, want string
	}{
		{ports.ModelClaude, `case "$*" in --model=small*--no-session-persistence*ORDERS*) echo "{\"structured_output\":[\"$first\",\"$(echo *)\"]}";; esac`, `["DATA","*"]`},
		{ports.ModelClaude, `echo '{"is_error":true,"result":"log in"}'; exit 1`, "error: claude: log in"},
		{ports.ModelCodex, `case "$*" in exec*--ephemeral*) printf '%s ' "$first" "$last" *;; esac`, "ORDERS DATA schema.json "},
		{ports.ModelCodex, `echo "$last" >&2; echo no credit >&2; exit 3`, "error: codex: exit status 3: no credit"},
		{ports.ModelCodex, `echo "$last" >&2; exit 3`, "error: codex: exit status 3"},
	} {
		folder := t.TempDir()
		t.Setenv("PATH", folder)
		if err := os.WriteFile(filepath.Join(folder, string(c.provider)), []byte(guard+c.script), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := ask(t, ports.ModelConfig{Provider: c.provider, Name: "small"}); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestEndpoint(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer key" || !strings.Contains(string(body), `{"role":"user","content":"DATA"}`) {
			t.Errorf("got %v, %s", r.Header, body)
		}
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"{}"}}]}`)
	})
	mux.Handle("/moved/", http.RedirectHandler("/v1/chat/completions", http.StatusTemporaryRedirect))
	mux.HandleFunc("/blank/", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	defer server.Close()
	t.Setenv("TEST_MODEL_KEY", "key")
	for path, want := range map[string]string{"/v1/": "{}", "/moved": "307 Temporary Redirect", "/blank": "no chat completion"} {
		if got := ask(t, ports.ModelConfig{Provider: ports.ModelOpenAI, Name: "small", URL: server.URL + path, APIKeyEnv: "TEST_MODEL_KEY"}); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q", path, got)
		}
	}
}
