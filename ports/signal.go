package ports

import "context"

// Topic keeps apart the signals of a relay and an instance in one database.
type Topic string

// The topics.
const (
	TopicRelay Topic = "relay"
	TopicLocal Topic = "local"
)

// Signal is a short word of lower-case letters, digits and underscores.
type Signal string

// SignalAny says that anything may have happened.
const SignalAny Signal = "any"

// Signals pass hints between the processes that use one database. They belong
// to no transaction and need no table. Any may be lost or merged with its like.
type Signals interface {
	// Send reaches the topic's listeners, this process's included.
	Send(ctx context.Context, topic Topic, signals ...Signal) error
	// Listen calls ready once it would hear a signal, and then heard with each,
	// until ctx ends or it fails. It never returns nil.
	Listen(ctx context.Context, topic Topic, ready func(), heard func(Signal)) error
}

// Nudge puts a token in a channel with room for one, unless one is there.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
