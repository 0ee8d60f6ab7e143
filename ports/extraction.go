package ports

import (
	"context"
	"time"
)

// An Extraction is what extraction keeps of a conversation between its steps.
type Extraction struct {
	Conversation ConversationID
	// State points at events and holds none of their content, which can be erased.
	State []byte
	// Modelled is the last event that the model is done with.
	Modelled     EventSeq
	Rules, Model Setback
}

// A Setback counts the failures in a row of one pass over a conversation.
type Setback struct {
	Attempts int64
	RetryAt  time.Time
	Fault    string
}

// An Origin says that a memory was extracted from an event.
type Origin struct {
	Memory MemoryID
	Event  EventSeq
}

// ExtractionViews reads the progress of extraction.
type ExtractionViews interface {
	Extractions() ExtractionReader
}

// ExtractionWriters writes it.
type ExtractionWriters interface {
	ExtractionWriter() ExtractionWriter
}

// An ExtractionReader reads extraction's jobs and what they found.
type ExtractionReader interface {
	// Get returns [ErrNoRow] for a conversation that extraction has not met.
	Get(ctx context.Context, conversation ConversationID) (Extraction, error)
	// Troubled returns some extractions that have a fault, in order of conversation.
	Troubled(ctx context.Context, limit int) ([]Extraction, error)
	// Unmodelled returns the most recently updated conversations that were last
	// updated by idleSince, have extracted events past Modelled, and whose model
	// may be tried at now.
	Unmodelled(ctx context.Context, idleSince, now time.Time, limit int) ([]ConversationID, error)
	// ModelCalls counts the calls of a day, which is written like 2026-03-01.
	ModelCalls(ctx context.Context, day string) (int64, error)
	// Origins lists those of these memories, in order of memory and event.
	Origins(ctx context.Context, memories []MemoryID) ([]Origin, error)
}

// An ExtractionWriter writes extraction's jobs and what they found.
type ExtractionWriter interface {
	Put(ctx context.Context, extraction Extraction) error
	// AddOrigins skips those that are known.
	AddOrigins(ctx context.Context, origins []Origin) error
	CountModelCall(ctx context.Context, day string) error
}

// ExtractionConfig holds the settings of extraction.
type ExtractionConfig struct {
	Model ModelConfig `json:"model,omitzero"`
}

// ModelProvider is a way to reach a language model.
type ModelProvider string

// The providers.
const (
	ModelClaude ModelProvider = "claude"
	ModelCodex  ModelProvider = "codex"
	ModelOpenAI ModelProvider = "openai"
)

// ModelConfig opts in to extraction by a model, if it has a provider.
type ModelConfig struct {
	Provider   ModelProvider `json:"provider"`
	Name       string        `json:"name,omitempty"`
	URL        string        `json:"url,omitempty"`
	APIKeyEnv  string        `json:"api_key_env,omitempty"`
	DailyCalls int64         `json:"daily_calls,omitempty"` // 0 is the default
}

// InternalVariable is set for the programs that tarn starts. A hook that
// inherits it does nothing.
const InternalVariable = "TARN_INTERNAL"

// A ModelRequest asks for JSON about some data.
type ModelRequest struct {
	Instructions string
	Data         string
	Schema       string // a JSON Schema of the answer
}

// A Model answers a request, with no tool and leaving no transcript. Nothing
// says that the answer fits the schema.
type Model func(ctx context.Context, request ModelRequest) ([]byte, error)
