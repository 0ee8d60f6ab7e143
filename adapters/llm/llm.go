// Package llm reaches the language model that a user has opted in to.
package llm

import "github.com/tarnmem/tarn/ports"

// longestAnswer bounds what is read from a model.
const longestAnswer = 1 << 20

// New returns the configured model, or nil if there is none.
func New(config ports.Config) ports.Model {
	switch model := config.Extraction.Model; model.Provider {
	case ports.ModelClaude:
		return program(model).askClaude
	case ports.ModelCodex:
		return program(model).askCodex
	case ports.ModelOpenAI:
		return endpoint(model).ask
	}
	return nil
}
