package ports

import (
	"context"
	"time"
)

// LastChanges tells when each of a work tree's files last changed, and leaves
// out those that are gone. A time before since may be inexact.
type LastChanges func(ctx context.Context, root string, files []string, since time.Time) map[string]time.Time

// AudienceID stands for one conversation of an agent.
type AudienceID [16]byte

// A Trial is a real search, with what is known of the memories that answer it.
type Trial struct {
	Number  int64
	Time    time.Time
	Project Project
	Query   string
	// Verdicts is JSON that only the comparison reads.
	Verdicts []byte
}

// RecallViews reads what recall keeps about its own use.
type RecallViews interface {
	Showings() ShowingReader
	Trials() TrialReader
}

// RecallWriters writes it.
type RecallWriters interface {
	ShowingWriter() ShowingWriter
	TrialWriter() TrialWriter
}

// A ShowingReader reads which memories were put into a conversation.
type ShowingReader interface {
	// To lists them in ascending order.
	To(ctx context.Context, audience AudienceID) ([]MemorySeq, error)
}

// A ShowingWriter writes that.
type ShowingWriter interface {
	// Add leaves alone what is on record.
	Add(ctx context.Context, audience AudienceID, memories []MemorySeq, at time.Time) error
	// Clear deletes an audience's showings, and anyone's from before a time.
	Clear(ctx context.Context, audience AudienceID, before time.Time) error
}

// A TrialReader reads the evidence of the recall comparison.
type TrialReader interface {
	Collecting(ctx context.Context) (bool, error)
	// Newest returns the trials with the highest numbers, the highest first.
	Newest(ctx context.Context, limit int) ([]Trial, error)
}

// A TrialWriter writes it.
type TrialWriter interface {
	SetCollecting(ctx context.Context, on bool) error
	// Put adds a trial, or replaces the verdicts of the one with its number.
	Put(ctx context.Context, trial Trial) error
	Delete(ctx context.Context, numbers []int64) error
}
