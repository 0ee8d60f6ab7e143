package ports

// Connections counts one process's pooled connections to one database.
type Connections struct {
	Open  int // in use or idle
	InUse int
	Max   int
	// Waits is how often, so far, a caller has found no idle connection.
	Waits int64
}
