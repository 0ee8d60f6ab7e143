package cli

import "context"

// Diagnosis is the context of a command that only reports. Its reads, and those
// that prepare it, are [ports.Diagnosing].
type Diagnosis context.Context
