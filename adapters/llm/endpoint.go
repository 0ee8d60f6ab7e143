package llm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// An endpoint serves OpenAI's chat completions.
type endpoint ports.ModelConfig

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func (e endpoint) ask(ctx context.Context, request ports.ModelRequest) ([]byte, error) {
	body, err := json.Marshal(struct {
		Model    string          `json:"model"`
		Messages []message       `json:"messages"`
		Format   json.RawMessage `json:"response_format"`
	}{
		e.Name,
		[]message{{"system", request.Instructions}, {"user", request.Data}},
		json.RawMessage(`{"type":"json_schema","json_schema":{"name":"answer","strict":true,"schema":` + request.Schema + `}}`),
	})
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(e.URL, "/")+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	if e.APIKeyEnv != "" {
		key := strings.TrimSpace(os.Getenv(e.APIKeyEnv))
		if key == "" {
			return nil, errors.New("the variable that api_key_env names is not set")
		}
		post.Header.Set("Authorization", "Bearer "+key)
	}
	// The conversation goes to the configured address, and to no other.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(post)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", e.URL, response.Status)
	}
	var completion struct{ Choices []struct{ Message message } }
	if json.NewDecoder(io.LimitReader(response.Body, longestAnswer)).Decode(&completion) != nil || len(completion.Choices) == 0 {
		return nil, fmt.Errorf("%s answered with no chat completion", e.URL)
	}
	return []byte(completion.Choices[0].Message.Content), nil
}
