package app

import (
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestAModelIsReachedOnlySafely(t *testing.T) {
	for model, sound := range map[ports.ModelConfig]bool{
		{Provider: "codex"}: true,
		{Provider: "openai", Name: "m", URL: "https://example.com/v1"}: true,
		{Provider: "openai", Name: "m", URL: "http://[::1]:8080/v1"}:   true,
		{Provider: "openai", Name: "m", URL: "http://example.com/v1"}:  false,
		{Provider: "openai", URL: "https://example.com/v1"}:            false,
		{Provider: "claude", URL: "https://example.com/v1"}:            false,
		{Provider: "claude", DailyCalls: -1}:                           false,
		{Name: "m"}:                                                    false,
	} {
		if err := checkModel(model); (err == nil) != sound {
			t.Errorf("%+v: %v", model, err)
		}
	}
}
